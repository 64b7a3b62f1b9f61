"""RecycledVectorEnv gives what Gymnasium's own vector env gives."""

import contextlib
import functools
import itertools
import os

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import SyncVectorEnv

from leakfree_envs import RecycledVectorEnv
from tests.processes import wait_for
from tests.recycling.envs import MB, Bonus, Echo, Walk, episodes

HAS_MODES = hasattr(gym.vector, "AutoresetMode")  # since Gymnasium 1.1
MODES = ["NextStep", "SameStep", "Disabled"]


def recycled(*args, **kwargs):
    return contextlib.closing(RecycledVectorEnv(*args, **kwargs))


def assert_same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), (ours, theirs)


@pytest.mark.ci
@pytest.mark.parametrize("mode", MODES if HAS_MODES else MODES[:1])
def test_every_result_equals_sync_vector_envs(mode):
    factories = [functools.partial(Walk, render_mode="rgb_array")] * 3
    options = {"autoreset_mode": gym.vector.AutoresetMode(mode)} if HAS_MODES else {}
    theirs = SyncVectorEnv(factories, **options)
    with recycled(factories, max_episodes=3, **options) as ours:
        for name in ("observation_space", "action_space", "render_mode", "num_envs"):
            assert getattr(ours, name) == getattr(theirs, name)
        assert ours.metadata.items() >= theirs.metadata.items()
        ours.action_space.seed(0)
        first_workers = set(ours.get_attr("pid"))
        for seed in (7, [3, None, 1]):
            assert_same(ours.reset(seed=seed), theirs.reset(seed=seed))
            for _ in range(30):
                actions = ours.action_space.sample()
                step = ours.step(actions)
                assert_same(step, theirs.step(actions))
                ended = step[2] | step[3]
                if mode == "Disabled" and ended.any():
                    masked = (envs.reset(options={"reset_mask": ended}) for envs in (ours, theirs))
                    assert_same(*masked)
        assert_same(ours.render(), theirs.render())
        assert ours.np_random_seed == theirs.np_random_seed
        assert len(first_workers) == 3
        assert first_workers.isdisjoint(ours.get_attr("pid"))


@pytest.mark.parametrize("mode", MODES)
def test_a_lost_worker_truncates_only_its_own_episode(mode):
    twin = Walk()
    twin.reset(seed=1)
    with recycled([Walk] * 2, autoreset_mode=mode) as envs:
        last, _ = envs.reset(seed=0)
        envs.set_attr("stride", [2.0, 1.0])
        os.kill(envs.get_attr("pid")[0], 9)
        observations, rewards, terminations, truncations, infos = envs.step([1, 1])
        assert (rewards.tolist(), terminations.any()) == ([0, twin.step(1)[1]], False)
        assert truncations.tolist() == [True, False]
        if mode == "SameStep":
            assert not np.array_equal(observations[0], last[0])
            observations, infos = infos["final_obs"], infos["final_info"]
        assert np.array_equal(observations[0], last[0])
        assert infos["_worker_failure"].tolist() == [True, False]
        assert "SIGKILL" in infos["worker_failure"][0]
        if mode == "Disabled":
            with pytest.raises(ResetNeeded, match="env 0 has ended"):
                envs.step([1, 1])
            envs.reset(options={"reset_mask": truncations})
        assert envs.step([1, 1])[1][1] == twin.step(1)[1]
        assert envs.get_attr("stride") == (2.0, 1.0)


def test_envs_start_and_step_at_the_same_time(tmp_path):
    def meet(occasion):
        (tmp_path / f"{occasion}-{os.getpid()}").touch()
        wait_for(lambda: len(list(tmp_path.glob(f"{occasion}-*"))) >= 3, seconds=30)

    class Sociable(Walk):
        def __init__(self):
            super().__init__()
            meet("start")

        def step(self, action):
            meet("step")
            return super().step(action)

    with recycled([Sociable] * 3, prewarm=False) as envs:
        envs.reset(seed=0)
        assert envs.step([0, 0, 0])[4]["_left"].all()


@pytest.mark.parametrize("budget", [{"max_episodes": 8}, {"max_memory": "80MB"}])
@pytest.mark.slow
def test_workers_with_the_same_leak_are_replaced_one_at_a_time(budget):
    with recycled([lambda: Walk(leak_per_reset=4 * MB)] * 4, **budget) as envs:
        history = [envs.reset() and envs.get_attr("pid") for _ in range(40)]
    replaced = [len(set(after) - set(before)) for before, after in itertools.pairwise(history)]
    assert sum(replaced) >= 7
    assert max(replaced[:8]) == 1
    assert max(replaced) <= 2


def test_nested_spaces_are_batched_and_batches_belong_to_the_caller():
    space = spaces.Dict(
        image=spaces.Box(0, 255, (64, 64, 3), np.uint8),
        rest=spaces.Tuple([spaces.Discrete(3), spaces.Text(4)]),
    )
    with recycled([lambda: Echo(space)] * 2) as envs:
        envs.reset(seed=0)
        actions = [envs.action_space.sample() for _ in range(3)]
        assert_same([envs.step(each)[0] for each in actions], actions)


def test_an_exception_in_one_env_leaves_all_of_them_usable():
    with recycled([Walk] * 2) as envs:
        envs.reset(seed=0)
        envs.set_attr("fault_in_step", ["raise", None])
        with pytest.raises(ZeroDivisionError):
            envs.step([0, 0])
        with pytest.raises(StopIteration):
            envs.call("run", lambda core: next(iter([])))
        assert envs.reset(seed=5)[0][0].tolist() == episodes(Walk(), 1)[0][0][0]
        assert envs.call("run", lambda core, x: core.stride + x, 1) == (2.0, 2.0)


def test_gymnasiums_vector_wrappers_accept_it():
    with recycled(["CartPole-v1"] * 2, max_episodes=1) as envs:
        wrapped = gym.wrappers.vector.RecordEpisodeStatistics(envs)
        wrapped.reset(seed=0)
        for _ in range(60):
            wrapped.step(np.zeros(2, int))
        assert len(wrapped.return_queue) >= 8
        assert list(wrapped.return_queue) == list(wrapped.length_queue)


@pytest.mark.xfail(not HAS_MODES, reason="Gymnasium 1.0's wrappers know no reset_mask")
def test_a_wrapper_still_sees_the_reset_mask():
    """SyncVectorEnv takes it out of the options, so that the wrapper restarts every count."""
    factories = [functools.partial(gym.make, "Pendulum-v1", max_episode_steps=n) for n in (2, 5)]
    with recycled(factories, autoreset_mode="Disabled", prewarm=False) as envs:
        wrapped = gym.wrappers.vector.RecordEpisodeStatistics(envs)
        wrapped.reset(seed=0)
        for _ in range(5):
            if (ended := wrapped.step(np.zeros((2, 1), np.float32))[3]).any():
                wrapped.reset(options={"reset_mask": ended})
        assert list(wrapped.length_queue) == [2, 2, 5]


def test_misuse_is_explained():
    with pytest.raises(TypeError, match=r"'copy' is not an option.*max_episodes"):
        RecycledVectorEnv([Walk], copy=False)
    with pytest.raises(TypeError, match="one factory for each env"):
        RecycledVectorEnv("CartPole-v1")
    with pytest.raises(ValueError, match="at least one"):
        RecycledVectorEnv([])
    with pytest.raises(ValueError, match="autoreset_mode must be one of"):
        RecycledVectorEnv([Walk], autoreset_mode="sometimes")
    with pytest.raises(ValueError, match="same observation_space, but env 0"):
        RecycledVectorEnv([Walk, "CartPole-v1"])
    with recycled([Walk] * 2) as envs:
        with pytest.raises(ResetNeeded):
            envs.step([0, 0])
        with pytest.raises(ResetNeeded):
            envs.reset(options={"reset_mask": np.array([True, False])})
        with pytest.raises(ValueError, match="must hold 2 booleans"):
            envs.reset(options={"reset_mask": np.array([0, 1])})
        with pytest.raises(ValueError, match="3 seeds for 2 envs"):
            envs.reset(seed=[1, 2, 3])
        with pytest.raises(ValueError, match="1 actions for 2 envs"):
            envs.step([0])
        with pytest.raises(ValueError, match="3 values"):
            envs.set_attr("stride", [1, 2, 3])
        with pytest.raises(ValueError, match="own step"):
            envs.call("step", 0)
    with pytest.raises(ClosedEnvironmentError):
        envs.reset()


def test_a_new_attribute_lands_where_gymnasium_puts_it_in_every_worker():
    factories = [lambda: Bonus(Walk())]
    theirs = SyncVectorEnv(factories)
    with recycled(factories, max_episodes=1) as ours:
        for envs in (ours, theirs):
            envs.set_attr("bonus", 5)
        for _ in range(2):
            assert_same(*(envs.reset(seed=0) and envs.step([0]) for envs in (ours, theirs)))
