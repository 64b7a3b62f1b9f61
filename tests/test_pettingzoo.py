"""RecycledParallelEnv gives what the PettingZoo env inside it gives."""

import contextlib
import functools
import os

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from leakfree_envs import Recycled
from tests.recycling.conftest import nothing_left_behind  # noqa: F401
from tests.recycling.envs import kill

pytest.importorskip("pettingzoo")

from pettingzoo.sisl.multiwalker import multiwalker
from pettingzoo.test import parallel_api_test

from leakfree_envs.pettingzoo import RecycledParallelEnv


def recycled(**options):
    def walkers():
        from pettingzoo.sisl.multiwalker import multiwalker

        env = multiwalker.parallel_env(max_cycles=12)
        env.process = os.getpid
        return env

    return contextlib.closing(RecycledParallelEnv(walkers, **options))


def assert_same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), (ours, theirs)


def test_multiwalker_passes_pettingzoos_own_test_while_it_is_recycled():
    with recycled(max_episodes=2) as env:
        parallel_api_test(env, num_cycles=30)
        assert env.stats.recycles == 1
        env.stats = "its own"
        assert (env.stats, env.recycling_stats.recycles) == ("its own", 1)


def test_episodes_are_the_same_through_recycling_and_kills():
    plain, chance = multiwalker.parallel_env(max_cycles=12), np.random.default_rng(0)
    with recycled(max_episodes=1, resume=True) as env:
        assert (env.possible_agents, env.state_space) == (plain.possible_agents, plain.state_space)
        for episode, seed in enumerate((3, None)):
            assert_same(env.reset(seed=seed), plain.reset(seed=seed))
            for step in range(12):
                if (episode, step) == (1, 5):
                    kill(env.process())
                actions = {agent: chance.uniform(-1, 1, 4).astype("f") for agent in env.agents}
                assert_same(env.step(actions), plain.step(actions))
                assert env.agents == plain.agents
            assert env.agents == []
        assert_same(env.state(), plain.state())
        assert (env.stats.recycles, env.stats.resumes) == (1, 1)


@pytest.mark.slow
def test_a_lost_episode_is_truncated_for_every_agent():
    with recycled() as env:
        env.reset(seed=0)
        agents = env.agents
        env.steps = 4  # the raw env's, under three wrappers that pass on reads only
        env.step({agent: np.zeros(4, "f") for agent in agents})
        assert env.steps == 7
        last, _ = env.reset()
        kill(env.process())
        observations, rewards, terminations, truncations, infos = env.step({})
        assert_same(observations, last)
        for values, expected in ((rewards, 0), (terminations, False), (truncations, True)):
            assert values == dict.fromkeys(agents, expected)
        assert all("SIGKILL" in infos[agent]["worker_failure"] for agent in agents)
        assert env.agents == []
        assert not data_equivalence(env.reset()[0], last)


@pytest.mark.slow
def test_supersuit_concatenates_copies_of_it():
    supersuit = pytest.importorskip("supersuit")

    def play(env):
        with contextlib.closing(env):
            vector = supersuit.pettingzoo_env_to_vec_env_v1(env)
            with contextlib.closing(supersuit.concat_vec_envs_v1(vector, 2)) as envs:
                actions = np.random.default_rng(0).uniform(-1, 1, (20, 6, 4)).astype("f")
                return [envs.reset(seed=0)[0], *(envs.step(each)[:4] for each in actions)]

    factory = functools.partial(multiwalker.parallel_env, max_cycles=5)
    assert_same(play(RecycledParallelEnv(factory, max_episodes=2)), play(factory()))


@pytest.mark.slow
def test_the_wrong_kind_of_env_is_explained():
    with pytest.raises(TypeError, match="needs a function that returns one"):
        RecycledParallelEnv(multiwalker.parallel_env())
    with pytest.raises(TypeError, match=r"not a pettingzoo.ParallelEnv.*parallel_env\(\)"):
        RecycledParallelEnv(multiwalker.env)
    with pytest.raises(TypeError, match=r"use leakfree_envs\.pettingzoo\.RecycledParallelEnv"):
        Recycled(multiwalker.parallel_env)
