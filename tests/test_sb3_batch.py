"""BatchVecEnv gives what Stable-Baselines3's own DummyVecEnv gives."""

import contextlib

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import NoAsyncCallError
from gymnasium.utils.env_checker import data_equivalence

sb3 = pytest.importorskip("stable_baselines3")

from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize  # noqa: E402

from leakfree_envs.sb3 import BatchVecEnv  # noqa: E402

LANDER = "LeakFreeBatch/LunarLander-v3"


@contextlib.contextmanager
def both(env_id, reference_id, count=3, **arguments):
    with (
        contextlib.closing(BatchVecEnv(env_id, count, **arguments)) as ours,
        contextlib.closing(
            DummyVecEnv([lambda: gym.make(reference_id, **arguments)] * count)
        ) as theirs,
    ):
        ours.seed(3)
        theirs.seed(3)
        yield ours, theirs


def assert_same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), (ours, theirs)


def play(ours, theirs, steps):
    """Compare each step, and return every info."""
    ours.action_space.seed(0)
    seen = []
    for _ in range(steps):
        actions = np.array([ours.action_space.sample() for _ in range(ours.num_envs)])
        *arrays, infos = ours.step(actions)
        *expected, expected_infos = theirs.step(actions)
        assert_same(arrays, expected)
        for info, expected_info in zip(infos, expected_infos, strict=True):
            assert_same(info, expected_info)
        seen += infos
    return seen


def test_crashes_and_time_limits_equal_those_of_stock_envs():
    with both(LANDER, "LunarLander-v3", max_episode_steps=90, enable_wind=True) as (ours, theirs):
        assert_same(ours.reset(), theirs.reset())
        ends = [info for info in play(ours, theirs, 300) if "terminal_observation" in info]
        assert {info["TimeLimit.truncated"] for info in ends} == {False, True}
        assert_same(ours.reset(), theirs.reset())  # a seed is used once
        assert_same(*(envs.env_method("reset", seed=1, indices=[2]) for envs in (ours, theirs)))
        play(ours, theirs, 5)


def test_images_and_the_last_info_of_a_lap_pass_through():
    arguments = {"lap_complete_percent": 0.001, "max_episode_steps": 6, "render_mode": "rgb_array"}
    with both("LeakFreeBatch/CarRacing-v3", "LeakFreeCarRacing-v0", 2, **arguments) as pair:
        assert_same(*(envs.reset() for envs in pair))
        for envs in pair:
            envs.get_attr("car", 1)[0].hull.position = (400, 0)
        assert False in [info.get("lap_finished") for info in play(*pair, 8)]
        assert_same(*(envs.render() for envs in pair))


def test_each_env_can_have_its_own_options_and_attributes():
    with both(LANDER, "LeakFreeLunarLander-v0") as (ours, theirs):
        for envs in (ours, theirs):
            envs.set_options([{}, {"physics": {"main_engine_power": 26.0}}, {}])
        assert_same(ours.reset(), theirs.reset())
        ours.set_attr("helipad_y", 5.0, indices=-1)
        theirs.envs[-1].unwrapped.helipad_y = 5.0
        play(ours, theirs, 20)
        assert ours.get_attr("helipad_y") == theirs.get_attr("helipad_y")
        assert ours.get_attr("spec")[0].id == LANDER
        assert not ours.has_attr("action_masks")

        [state] = ours.env_method("clone_state", indices=0)
        ours.env_method("restore_state", state)
        observations = ours.step(np.array([2, 2, 2]))[0]
        assert observations[0].tolist() == observations[1].tolist() == observations[2].tolist()


def test_a_new_one_resets_some_envs_and_plays_each_envs_level():
    with both(LANDER, "LeakFreeLunarLander-v0", max_episode_steps=7) as (ours, theirs):
        assert_same(*(envs.env_method("reset", seed=5, indices=[1]) for envs in (ours, theirs)))
        assert ours.get_attr("spec")[0].max_episode_steps == 7
        levels = [{"helipad": [x, 4.0]} for x in (4.0, 8.0, 60.0)]
        before = ours.get_attr("level")
        ours.set_options([{"level": level} for level in levels])
        with pytest.raises(ValueError, match=r"env 2: .*helipad's x"):
            ours.reset()
        assert ours.get_attr("level") == before
        for envs in (ours, theirs):
            envs.set_options([{"level": levels[0]}, {"level": levels[1]}, {}])
        assert_same(ours.reset(), theirs.reset())
        ours.set_autoreset_levels(levels[0], indices=-1)
        for _ in range(7):
            ours.step(np.zeros(3, int))
        assert ours.readings()["endings"]["time_limit"].all()
        assert ours.get_attr("level", 2)[0]["helipad"] == levels[0]["helipad"]


def test_misuse_is_a_clear_error():
    with pytest.raises(ValueError, match=r"one of .*LeakFreeBatch/LunarLander-v3.*not 'CartPole"):
        BatchVecEnv("CartPole-v1", 2)
    with contextlib.closing(BatchVecEnv(f"leakfree_envs:{LANDER}", 2)) as envs:
        envs.reset()
        with pytest.raises(NoAsyncCallError):
            envs.step_wait()
        with pytest.raises(ValueError, match="env 1"):
            envs.step(np.array([0, 9]))


@pytest.mark.slow
def test_ppo_learns_the_very_weights_that_it_learns_on_stock():
    weights = []
    with both(LANDER, "LunarLander-v3", 4) as pair:
        for envs in pair:
            model = sb3.PPO("MlpPolicy", VecNormalize(VecMonitor(envs)), n_steps=128, seed=0)
            weights.append(model.learn(1024).policy.parameters_to_vector().tolist())
            assert model.ep_info_buffer
    assert weights[0] == weights[1]
