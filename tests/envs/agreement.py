"""A batch and the Box2D-backed envs, played side by side by good and bad players.

benchmarks/exactness.py runs this for millions of steps, so it adds little to the steps' own cost.
"""

import contextlib
from collections import Counter
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
from gymnasium.envs.box2d.bipedal_walker import BipedalWalkerHeuristics

from leakfree_envs.registration import STOCK_TWINS
from tests.envs import drivers
from tests.envs.vectors import vector

LAPSES = [1, 0, 0.1, 0, 0.3]  # how often each env's player in turn acts at random


class Pilots:
    """Lands every lander at once, leaning towards the pad and sinking as it gets near."""

    def __init__(self, pairs):
        self.continuous = pairs[0][1].continuous

    def begin(self, index):
        pass

    def act(self, observations, actions, attentive):
        x, y, vx, vy, angle, spin, left, right = observations.T
        down = left + right > 0
        turn = np.where(down, 0, (np.clip(x / 2 + vx, -0.4, 0.4) - angle) / 2 - spin)
        lift = np.where(down, 0, (0.55 * np.abs(x) - y) / 2) - vy / 2
        if self.continuous:
            wanted = np.clip(np.stack([20 * lift - 1, -20 * turn], 1), -1, 1)
        else:
            sideways = np.where(np.abs(turn) > 0.05, 2 - np.sign(turn), 0)
            wanted = np.where((lift > np.abs(turn)) & (lift > 0.05), 2, sideways)
        actions[attentive] = wanted[attentive]


class Hikers:
    """Gymnasium's own gait falls at the first obstacle, so one walker in four is towed instead."""

    def __init__(self, pairs):
        self.pairs, self.gaits, self.tows = pairs, {}, {}

    def begin(self, index):
        if index % 4 != 3:
            self.gaits[index] = BipedalWalkerHeuristics()
            self.gaits[index].a = np.zeros(4)  # or all would share the class's
            return
        env = self.pairs[index][1]
        heights, spacing = np.pad(env.terrain_y, 6, mode="edge"), env.terrain_x[1]
        peaks = np.lib.stride_tricks.sliding_window_view(heights, 13).max(1).tolist()
        hulls = [each.hull for each in self.pairs[index]]
        self.tows[index] = hulls, lambda x: peaks[min(max(int(x / spacing), 0), len(peaks) - 1)]

    def act(self, observations, actions, attentive):
        for hulls, ground in self.tows.values():
            for hull in hulls:
                drivers.tow(hull, ground)
        for index, gait in self.gaits.items():
            if attentive[index]:
                actions[index] = gait.step_heuristic(observations[index].tolist())


class Racers:
    """Each holds its controls for three steps, as choosing them costs as much as a step."""

    def __init__(self, pairs):
        self.pairs, self.seen, self.held = pairs, {}, {}

    def begin(self, index):
        env = self.pairs[index][0]
        parts = SimpleNamespace(car=env.car, track=np.array(env.track))
        self.seen[index] = SimpleNamespace(unwrapped=parts)
        self.held[index] = []

    def act(self, observations, actions, attentive):
        for index in np.flatnonzero(attentive).tolist():
            self.held[index] = self.held[index] or [drivers.race(self.seen[index])] * 3
            actions[index] = self.held[index].pop()


PLAYERS = {"Lunar": Pilots, "Biped": Hikers, "CarRa": Racers}


def random_actions(space, dice, shape):
    if isinstance(space, gym.spaces.Discrete):
        return dice.integers(space.n, size=shape)
    return dice.uniform(space.low, space.high, (*shape, *space.shape)).astype(space.dtype)


def compare(stock_id, seed, count, steps, time_limit=None, **arguments):
    """Count the steps and the kinds of ending, or raise at the first bit that differs.

    A step that only resets its env is compared too, and is not counted.
    """
    dice, tally = np.random.default_rng(seed), Counter()
    time_limit = time_limit or gym.spec(STOCK_TWINS[stock_id]).max_episode_steps
    with contextlib.ExitStack() as stack:
        batch = stack.enter_context(
            vector(stock_id, count, max_episode_steps=time_limit, **arguments)
        )
        on_box2d = [
            stack.enter_context(gym.make(STOCK_TWINS[stock_id], **arguments)).unwrapped
            for _ in range(count)
        ]
        pairs = list(zip(batch.get_attr("unwrapped"), on_box2d, strict=True))
        players, ages = PLAYERS[stock_id[:5]](pairs), [0] * count
        observations = batch.reset(seed=seed)[0]
        for i, env in enumerate(on_box2d):
            assert env.reset(seed=seed + i)[0].tobytes() == observations[i].tobytes(), seed + i
            players.begin(i)

        attention = dice.random((steps, count)) >= np.resize(LAPSES, count)
        for step, actions in enumerate(
            random_actions(batch.single_action_space, dice, (steps, count))
        ):
            players.act(observations, actions, attention[step])
            observations, *outcomes, _ = batch.step(actions)
            outcomes = zip(*(column.tolist() for column in outcomes), strict=True)
            for i, (env, outcome) in enumerate(zip(on_box2d, outcomes, strict=True)):
                if ages[i] is None:
                    expected, reward, terminated, ages[i] = env.reset()[0], 0, False, 0
                    players.begin(i)
                else:
                    expected, reward, terminated, _, _ = env.step(actions[i])
                    ages[i] += 1
                late = ages[i] >= time_limit
                same = outcome == (float(reward), terminated, late)
                assert same and expected.tobytes() == observations[i].tobytes(), (seed + i, step)
                if terminated or late:
                    tally["steps"] += ages[i]
                    tally[ending(reward, terminated)] += 1
                    ages[i] = None
    tally["steps"] += sum(filter(None, ages))
    return tally


def ending(reward, terminated):
    if not terminated:
        return "out of time"
    return "failed" if reward == -100 else "finished"
