import copy
import pickle
import random
import weakref

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from leakfree_envs import MemoryMonitor
from tests.diagnosis.monitor.runs import Env
from tests.support import FLAT, heap_per_op, run_python

FIGURES = {f"memory/{name}" for name in ("rss", "reset", "step", "render", "outside")}


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Blackjack-v1", "LeakFreeLunarLander-v0"])
def test_episodes_are_unchanged_but_for_their_last_info(env_id):
    with gym.make(env_id) as bare, MemoryMonitor(gym.make(env_id)) as monitored:
        for seed in range(3):
            assert data_equivalence(monitored.reset(seed=seed), bare.reset(seed=seed), exact=True)
            ended = False
            while not ended:
                *expected, expected_info = bare.step(1)
                *found, info = monitored.step(1)
                ended = found[2] or found[3]
                assert data_equivalence(found, expected, exact=True)
                assert info.keys() - expected_info.keys() == (FIGURES if ended else set())
        assert all(type(info[name]) is int and info[name] >= 0 for name in FIGURES)


def test_it_returns_the_envs_own_objects_and_keeps_none():
    with MemoryMonitor(Env("holds its state")) as env:
        env.reset()
        observation = env.step(0)[0]
        assert observation is env.unwrapped.frames[-1]
        dropped = weakref.ref(observation)
        del observation
        env.step(0)
        assert dropped() is None


class Sparse:
    """As PyTorch's sparse tensors are."""

    __dlpack__, device = None, "cpu"

    @property
    def nbytes(self):
        raise RuntimeError("nbytes is not defined for sparse tensors")


@pytest.mark.parametrize("make", [Sparse, lambda: weakref.proxy(Sparse())], ids=["sparse", "dead"])
def test_a_result_that_raises_when_inspected_passes_through(make):
    class Informative(Env):
        def step(self, action):
            return *super().step(action)[:4], {"contacts": make()}

    with MemoryMonitor(Informative()) as env:
        env.reset()
        assert "contacts" in env.step(0)[4]


def test_it_leaves_the_global_generators_alone():
    states = random.getstate(), np.random.get_state()[1].tolist()
    with MemoryMonitor(Env()) as env:
        env.reset()
        for _ in range(100):
            env.step(0)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == states


def test_an_error_in_the_env_passes_through_and_the_monitor_goes_on():
    with MemoryMonitor(gym.make("CartPole-v1")) as env:
        with pytest.raises(gym.error.ResetNeeded):
            env.step(0)
        env.reset()
        assert len(env.step(0)) == 5
        assert env.memory_growth.keys() == {"reset", "step", "render", "outside"}


@pytest.mark.parametrize("from_the_start", [True, False])
def test_running_out_of_descriptors_does_not_raise_into_the_loop(from_the_start):
    code = f"""
        import resource
        from tests.diagnosis.monitor.runs import Env, MemoryMonitor

        env, limits = MemoryMonitor(Env()), resource.getrlimit(resource.RLIMIT_NOFILE)
        if not {from_the_start}:
            env.reset()
        for soft in (3, limits[0]):
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, limits[1]))
            env.reset()
            infos = [env.step(0)[4] for _ in range(50)]
            print(env.unwrapped.steps, len(env.memory_growth), "memory/rss" in infos[-1])
    """
    assert run_python(code) == "50 4 False\n100 4 True\n"


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_starts_afresh(clone):
    with MemoryMonitor(Env()) as env:
        env.reset()
        env.step(0)
        with clone(env) as other:
            assert not any(other.memory_growth.values())
            assert other.step(0)[1] == env.step(0)[1]


def test_its_spec_makes_it_again():
    with MemoryMonitor(gym.make("CartPole-v1"), "1GB") as env, gym.make(env.spec) as again:
        assert isinstance(again, MemoryMonitor)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_figures_reach_a_vector_envs_info(mode):
    envs = gym.make_vec("CartPole-v1", 2, mode, wrappers=[MemoryMonitor])
    envs.reset(seed=0)
    seen = set().union(*(envs.step(np.ones(2, int))[4] for _ in range(20)))
    envs.close()
    assert seen >= FIGURES


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="'lots' is not a size"):
        MemoryMonitor(Env(), warn_above="lots")
    with pytest.raises(TypeError, match="wrap each env inside it"):
        MemoryMonitor(gym.make_vec("CartPole-v1", 2))


@pytest.mark.parametrize(("habit", "leaks"), [("holds its state", False), ("leaks in step", True)])
def test_its_own_memory_is_flat(habit, leaks):
    with MemoryMonitor(Env(habit, size=100), warn_above=None) as env:
        env.reset()
        assert (heap_per_op(lambda: env.step(0), ops=2000) > FLAT) == leaks
