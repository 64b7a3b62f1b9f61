"""CarRacing on both of our engines, beside Gymnasium's."""

import contextlib

import gymnasium as gym
import numpy as np
import pytest

from tests.envs.twins import motion

BOX2D, BATCH = ENGINES = ("LeakFreeCarRacing-v0", "LeakFreeBatch/CarRacing-v3")
both_engines = pytest.mark.parametrize("env_id", ENGINES)


class Choice(int):
    """Gymnasium 1.0 casts a discrete action to float and then refuses it. This one stays whole."""

    def astype(self, dtype):
        return self


@contextlib.contextmanager
def cars(physics=None, **arguments):
    """Ours on each engine, and stock."""
    with contextlib.ExitStack() as stack:
        ours = [gym.make(env_id, physics=physics, **arguments) for env_id in ENGINES]
        stock = gym.make("CarRacing-v3", **arguments)
        for env in (*ours, stock):
            stack.enter_context(env)
        yield ours, stock


def blind(stock):
    """Skip stock's drawing, which is nearly all of its time and none of its physics."""
    frame = np.zeros((96, 96, 3), np.uint8)
    stock.unwrapped._render = lambda mode: frame.copy()


def state(env):
    env = env.unwrapped
    wheels = [
        (motion(w), w.omega, w.phase, w.gas, w.brake, w.steer, w.joint.angle, len(w.tiles))
        for w in env.car.wheels
    ]
    return motion(env.car.hull), wheels, env.reward, env.tile_visited_count, env.t


def drive(ours, stock, seed, policy, steps=3000, meddle=lambda env, step: None, options=None):
    """Check an episode to the bit, and that our engines see the same. Gives its last outcome."""
    blind(stock)
    for env in (*ours, stock):
        env.reset(seed=seed, options=options)
    assert all(env.unwrapped.track == stock.unwrapped.track for env in ours)
    for step in range(steps):
        action = policy(stock)
        for env in (*ours, stock):
            meddle(env.unwrapped, step)
        _, *outcome = stock.step(action)
        (picture, *first), (same_picture, *second) = (env.step(action) for env in ours)
        assert first == second == outcome
        assert picture.tobytes() == same_picture.tobytes()
        if step % 8 == 0 or outcome[1] or outcome[2]:  # a difference never heals
            assert state(ours[0]) == state(ours[1]) == state(stock)
        if outcome[1] or outcome[2]:
            break
    assert state(ours[0]) == state(ours[1]) == state(stock)
    return outcome


def swerves(count, seed=0):
    """Actions that move the car fast enough to skid and to leave the road."""
    return np.random.default_rng(seed).uniform((-1, 0.4, -1), (1, 1, 0.1), (count, 3))
