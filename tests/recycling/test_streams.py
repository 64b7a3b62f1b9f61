"""Random streams: new episodes after a failure, repeatable runs, and none shared in a vector."""

import contextlib
import ctypes
import os
import random

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs import Recycled, RecycledVectorEnv
from tests.recycling.envs import kill, strike

MODULES_GENERATOR = np.random.default_rng(0)


class Simulator:
    def __init__(self):
        self.generator = np.random.RandomState(0)


class Lottery(gym.Env):
    """Observes a draw from each kind of generator, and is seeded as factories do it."""

    observation_space = gym.spaces.Box(0, 1, (8,), np.float64)

    def __init__(self, draws_in_reset=True):
        super().reset(seed=0)
        np.random.seed(0)
        random.seed(0)
        self.action_space = gym.spaces.Box(0, 1, (), np.float64, seed=0)
        self.own, self.simulator = random.Random(0), Simulator()
        self.alias = self.np_random
        self.draws_in_reset = draws_in_reset

    def reset(self, *, seed=None, options=None):
        sources = (self.np_random, self.alias, np.random, random, self.own, MODULES_GENERATOR)
        self.sources = (*sources, self.simulator.generator)
        return self.draw() if self.draws_in_reset else np.zeros(8), {}

    def step(self, action):
        strike("kill" if action == "die" else None)
        return self.draw(), 0.0, action == "end", False, {}

    def draw(self):
        return np.array([source.random() for source in self.sources] + [self.action_space.sample()])


@pytest.mark.parametrize("draws_in_reset", [True, False])
def test_after_a_crash_every_generator_goes_on_to_new_draws(draws_in_reset):
    draws = []
    with Recycled(lambda: Lottery(draws_in_reset)) as env:
        for _ in range(4):
            first, second = env.reset()[0], env.step("go on")[0]
            draws.append(first if draws_in_reset else second)
            assert "worker_failure" in env.step("die")[4]
    assert [len(set(column)) for column in np.transpose(draws)] == [4] * 8


def test_a_new_worker_takes_every_generator_up_where_it_was():
    def draws(**budget):
        with Recycled(Lottery, **budget) as env:
            return [(env.reset()[0].tolist(), env.step("end")[0].tolist()) for _ in range(3)]

    assert draws(max_episodes=1) == draws(prewarm=False)


@pytest.mark.slow
def test_a_normal_draw_in_store_is_used_once():
    class Normal(Lottery):
        process = os.getpid

        def draw(self):
            return np.full(8, np.random.normal())

    with Recycled(Normal) as env:
        draws = []
        for _ in range(2):
            draws += [env.reset()[0][0], env.step("end")[0][0]]
            kill(env.process())
    assert draws == np.random.RandomState(0).normal(size=4).tolist()


@pytest.mark.slow
def test_the_generator_of_c_goes_on_too():
    class Native(Lottery):
        def reset(self, **kwargs):
            return np.full(8, ctypes.CDLL(None).rand() / 2**31), {}

    scenes = set()
    with Recycled(Native) as env:
        for _ in range(3):
            scenes.add(env.reset()[0][0])
            env.step("die")
    assert len(scenes) == 3


@pytest.mark.slow
def test_torchs_generator_is_carried_and_goes_on():
    pytest.importorskip("torch")

    class Learned(Lottery):
        def __init__(self):
            import torch

            super().__init__()
            torch.manual_seed(0)
            self.draw = lambda: torch.rand(8, dtype=torch.float64).numpy()

    with Recycled(Learned, max_episodes=2, prewarm=False) as env:
        scenes = [env.reset()[0][0] for _ in range(3)]
        env.step("die")
        scenes.append(env.reset()[0][0])
    assert len(set(scenes)) == 4


class Scenes(gym.Env):
    observation_space = action_space = gym.spaces.Box(0, 1, (2,), np.float64)

    def reset(self, *, seed=None, options=None):
        return np.array([np.random.random(), random.random()]), {}


def seed_the_trainer():
    np.random.seed(0)
    random.seed(0)


def test_a_lone_env_repeats_under_the_trainers_seed_and_only_then():
    def scenes(env):
        return [env.reset()[0].tolist() for _ in range(2)]

    seed_the_trainer()
    with Recycled(Scenes, prewarm=False) as env:
        first = scenes(env)
    with Recycled(Scenes, max_episodes=1) as env:
        assert not np.isin(scenes(env), first).any()
    with Recycled(Scenes, max_episodes=1) as env:
        seed_the_trainer()  # after the env is made, as Stable-Baselines3 does
        assert scenes(env) == first
        seeded = []
        for _ in range(2):
            seed_the_trainer()
            seeded.append(env.reset(seed=1)[0].tolist())
        assert seeded[0] == seeded[1] != env.reset(seed=1)[0].tolist()


@pytest.mark.slow
def test_an_env_that_uses_no_global_generator_leaves_the_trainers_alone():
    seed_the_trainer()
    with Recycled("CartPole-v1", max_episodes=1) as env:
        for seed in (0, None):
            env.reset(seed=seed)
    assert np.random.random() == np.random.RandomState(0).random()
    assert random.random() == random.Random(0).random()


def seeded_scenes(numpys):
    np.random.seed(numpys)
    random.seed(0)
    return Scenes()


def test_the_workers_of_a_vector_share_no_stream_and_keep_seeds_that_differ():
    factories = [Scenes, Scenes, *(lambda seed=seed: seeded_scenes(seed) for seed in (0, 0, 1))]
    seed_the_trainer()
    with contextlib.closing(RecycledVectorEnv(factories, prewarm=False)) as envs:
        scenes = envs.reset(seed=[0] * 5)[0]
    assert [len(set(column)) for column in scenes.T] == [5, 5]
    assert scenes[[2, 4], 0].tolist() == [np.random.RandomState(seed).random() for seed in (0, 1)]


@pytest.mark.slow
def test_lone_envs_side_by_side_share_no_stream():
    class Noisy(Scenes):
        def reset(self, **kwargs):
            return np.zeros(2), {}

        def step(self, action):
            return super().reset()[0], 0.0, False, False, {}

    with Recycled(Noisy, prewarm=False) as one, Recycled(Noisy, prewarm=False) as other:
        noise = [env.reset() and env.step(0)[0] for env in (one, other)]
    assert not np.isin(noise[0], [*noise[1], np.random.random(), random.random()]).any()
