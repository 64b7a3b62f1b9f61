"""RecycledVecEnv gives what Stable-Baselines3's own DummyVecEnv gives."""

import contextlib
import functools
import os

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import AlreadyPendingCallError, NoAsyncCallError
from gymnasium.utils.env_checker import data_equivalence

from leakfree_envs import MemoryMonitor, Recycled
from tests.recycling.conftest import nothing_left_behind  # noqa: F401
from tests.recycling.envs import Bonus, Echo, Walk, kill
from tests.support import run_python

sb3 = pytest.importorskip("stable_baselines3")

from stable_baselines3.common.monitor import Monitor  # noqa: E402
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor  # noqa: E402

from leakfree_envs.sb3 import MemoryCallback, RecycledVecEnv  # noqa: E402


def recycled(*args, **kwargs):
    return contextlib.closing(RecycledVecEnv(*args, **kwargs))


def assert_same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), (ours, theirs)


def test_every_result_equals_dummy_vec_envs():
    # With this limit, some episodes are terminated and truncated by the same step.
    factories = [lambda: gym.wrappers.TimeLimit(Walk(render_mode="rgb_array"), 4)] * 3
    theirs, endings = DummyVecEnv(factories), set()
    with recycled(factories, max_episodes=4) as ours:
        for envs in (ours, theirs):
            envs.seed(3)
        assert_same(ours.reset(), theirs.reset())
        for actions in np.random.default_rng(0).integers(3, size=(40, 3)):
            step = ours.step(actions)
            assert_same(step, theirs.step(actions))
            assert ours.reset_infos == theirs.reset_infos
            endings |= {(d, i["TimeLimit.truncated"]) for d, i in zip(*step[2:], strict=True)}
        assert_same(ours.render(), theirs.render())
        assert_same(ours.reset(), theirs.reset())  # a seed is used once
        assert_same(*(envs.env_method("reset", seed=1, indices=[2]) for envs in (ours, theirs)))
    assert endings == {(False, False), (True, False), (True, True)}


def test_a_lost_episode_ends_like_a_time_limit():
    with recycled([Walk] * 2) as envs:
        monitored = VecMonitor(envs)
        envs.seed(0)
        last = monitored.reset()
        os.kill(envs.get_attr("pid", 1)[0], 9)
        observations, rewards, dones, infos = monitored.step(np.array([1, 1]))
    assert (dones.tolist(), rewards[1]) == ([False, True], 0)
    assert np.array_equal(infos[1]["terminal_observation"], last[1])
    assert not np.array_equal(observations[1], last[1])
    assert infos[1]["TimeLimit.truncated"] is True
    assert "SIGKILL" in infos[1]["worker_failure"]
    assert infos[1]["episode"]["l"] == 1


def test_attributes_methods_options_and_misuse():
    with recycled([lambda: gym.wrappers.TimeLimit(Walk(), 9), Walk], max_episodes=1) as envs:
        envs.set_attr("stride", 4.0, indices=1)
        envs.reset()
        envs.reset()
        assert envs.get_attr("stride", [1, 0, 1]) == [4.0, 1.0, 4.0]
        assert envs.env_method("run", lambda core, x: core.stride * x, 2) == [2.0, 8.0]
        assert envs.get_attr("run")[1](lambda core: core.stride) == 4.0
        assert envs.has_attr("run")
        assert not envs.has_attr("absent")
        assert envs.env_is_wrapped(gym.wrappers.TimeLimit) == [True, False]
        assert envs.env_is_wrapped(Monitor) == [False, False]
        envs.set_options([{}, {"fault": "raise"}])
        with pytest.raises(ZeroDivisionError):
            envs.reset()
        envs.set_options()
        envs.reset()

        with pytest.raises(NoAsyncCallError):
            envs.step_wait()
        with pytest.raises(ValueError, match="1 actions for 2 envs"):
            envs.step(np.array([0]))
        envs.step_async(np.array([0, 0]))
        with pytest.raises(AlreadyPendingCallError):
            envs.get_attr("stride")


def test_new_attributes_and_steps_by_method_survive_a_kill():
    factories = [lambda: Bonus(Walk())]
    theirs = DummyVecEnv(factories)
    with recycled(factories, resume=True) as ours:
        both = (ours, theirs)
        for envs in both:
            envs.set_attr("bonus", 5)
        assert_same(*(envs.env_method("reset", seed=0) for envs in both))
        (step,) = ours.env_method("step", 2)
        assert_same([step], theirs.env_method("step", 2))
        step[0][:] = 0  # the caller's to change
        kill(ours.get_attr("pid")[0])
        assert_same(*(envs.step(np.array([1])) for envs in both))
        assert ours.stats.resumes == 1


@pytest.mark.slow
@pytest.mark.parametrize("vector", ["RecycledVecEnv", "DummyVecEnv"])
def test_the_callback_logs_to_tensorboard(tmp_path, vector):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")

    def monitored():
        env = MemoryMonitor(gym.make("CartPole-v1"))
        env.stats = "the env's own, which must not be taken for ours"
        return env

    if vector == "RecycledVecEnv":
        envs = RecycledVecEnv([monitored] * 2, max_episodes=3)
    else:
        envs = DummyVecEnv([lambda: Recycled(monitored, max_episodes=3)] * 2)
    with contextlib.closing(VecMonitor(envs)) as wrapped:
        model = sb3.PPO("MlpPolicy", wrapped, n_steps=128, n_epochs=1, tensorboard_log=tmp_path)
        model.learn(256, callback=MemoryCallback())
        recycles = (
            sum(s.recycles for s in envs.get_attr("recycling_stats"))
            if "Dummy" in vector
            else envs.stats.recycles
        )
        model.logger.close()
    logged = events.EventAccumulator(str(tmp_path / "PPO_1")).Reload()
    assert logged.Scalars("recycling/recycles")[-1].value == recycles > 0
    assert logged.Scalars("recycling/memory")[-1].value > 1e6
    assert logged.Scalars("memory/rss")[-1].value > 1e6


def test_dict_observations():
    space = gym.spaces.Dict(a=gym.spaces.Box(0, 1, (2,)), b=gym.spaces.Discrete(3))
    factories = [functools.partial(Echo, space)] * 2
    theirs = DummyVecEnv(factories)
    with recycled(factories) as ours:
        for envs in (ours, theirs):
            envs.seed(0)
        assert_same(dict(ours.reset()), dict(theirs.reset()))


@pytest.mark.slow
def test_ppo_learns_the_same_weights_with_and_without_recycling(caplog):
    def weights(envs):
        with contextlib.closing(VecMonitor(envs)) as monitored:
            model = sb3.PPO("MlpPolicy", monitored, n_steps=128, n_epochs=2, seed=0).learn(512)
        return model.policy.parameters_to_vector()

    caplog.set_level("INFO", "leakfree_envs")
    factories = [lambda: gym.make("CartPole-v1")] * 2
    ours = weights(RecycledVecEnv(factories, max_episodes=3))
    assert np.array_equal(ours, weights(DummyVecEnv(factories)))
    assert caplog.text.count("replacing the worker") >= 4


@pytest.mark.parametrize(
    "observation", [np.array([1, 2]), [0.5, 1.0], np.zeros(3, np.uint8)], ids=str
)
def test_an_observation_that_is_not_of_its_space(observation):
    class Careless(gym.Env):
        observation_space = action_space = gym.spaces.Box(0, 255, (2,), np.uint8)

        def reset(self, *, seed=None, options=None):
            return observation, {}

    with recycled([Careless] * 2) as envs:
        assert_same(envs.reset(), np.stack([observation] * 2))  # as SubprocVecEnv does


def test_set_attr_reaches_the_object_that_sb3s_own_reaches():
    def where(envs):
        envs.set_attr("stride", 4.0)
        return envs.get_attr("stride"), envs.env_method("run", lambda core: core.stride)

    factories = [lambda: gym.wrappers.TimeLimit(Walk(), 9), Walk]
    with recycled(factories) as ours:
        assert where(ours) == where(DummyVecEnv(factories))


@pytest.mark.slow
def test_a_monitor_that_allows_no_early_reset_outlives_a_lost_episode():
    with Recycled(lambda: Monitor(Walk(), allow_early_resets=False)) as env:
        env.reset(seed=0)
        kill(env.pid)
        assert env.step(0)[3]
        env.reset()
        assert "worker_failure" not in env.step(0)[4]


def test_only_this_module_imports_stable_baselines3():
    code = """
        import sys
        import leakfree_envs.recycling
        assert "stable_baselines3" not in sys.modules and "torch" not in sys.modules
    """
    assert run_python(code) == ""
