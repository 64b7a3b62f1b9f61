"""LeakFreeMetaDrive-v0, on the real simulator."""

import gc
import weakref

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from leakfree_envs import unpatch
from tests.metadrive_offline import go_offline
from tests.support import run_python

ID = "LeakFreeMetaDrive-v0"
real = pytest.mark.metadrive


@pytest.fixture
def config():
    yield {**go_offline(), "map": "S", "traffic_density": 0, "start_seed": 10, "num_scenarios": 5}
    unpatch("metadrive")


def scenario(env, **kwargs):
    return env.reset(**kwargs)[1]["env_seed"]


def test_a_missing_metadrive_says_what_to_install():
    code = f"""
        import sys
        sys.modules["metadrive"] = None
        import gymnasium as gym, leakfree_envs
        try:
            gym.make({ID!r})
        except gym.error.DependencyNotInstalled as error:
            print(error)
    """
    assert "pip install metadrive-simulator==0.4.3" in run_python(code)


@real
def test_it_is_metadrive_with_the_fix_on(config):
    from metadrive import MetaDriveEnv

    def drive(env):
        record = [env.reset(seed=12)[0].tobytes()]
        for _ in range(30):
            observation, *outcome, _ = env.step(np.array([0.1, 1], np.float32))
            record.append((observation.tobytes(), *outcome))
        world = weakref.ref(env.unwrapped.engine.physics_world)
        env.close()
        gc.collect()
        return record, world() is not None

    config.update(traffic_density=0.2, horizon=20, speed_reward=3.0)
    stock, stock_world_survives = drive(MetaDriveEnv(config))
    env = gym.make(ID, config=config)
    assert isinstance(env.unwrapped, MetaDriveEnv)
    assert stock_world_survives
    assert drive(env) == (stock, False)


@real
@pytest.mark.filterwarnings("ignore:.*`seed` function is dropped")
def test_check_env(config):
    # MetaDrive's reused vehicles differ in the last digits. The skipped checks need two envs.
    with gym.make(ID, config={**config, "force_destroy": True}) as env:
        check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)


@real
def test_seeds_and_options_choose_the_scenario(config):
    with gym.make(ID, config=config) as env:
        seeds = [10, 14, 15, 0, 2**63 + 2]
        assert [scenario(env, seed=seed) for seed in seeds] == [10, 14, 10, 10, 10]
        assert scenario(env, seed=11, options={"scenario": np.int64(13)}) == 13
        assert scenario(env, seed=11, options={}) == 11

        def draws(seed):
            env.reset(seed=seed)
            return [scenario(env) for _ in range(8)]

        assert draws(1) == draws(1) != draws(6)
        assert {*draws(1), *draws(6)} == {10, 11, 12, 13, 14}

        env.reset(seed=12)
        env.unwrapped.next_seed_reset()
        assert env.unwrapped.current_seed == 13


@real
def test_bad_arguments_are_named(config):
    with pytest.raises(TypeError, match="config must be a dict"):
        gym.make(ID, config="S")
    with pytest.raises(KeyError, match="trafic"):
        gym.make(ID, config={"trafic": 1})
    with pytest.raises(ValueError, match="contradicts use_render"):
        gym.make(ID, config={"use_render": False}, render_mode="human")
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="render_mode is"):
        gym.make(ID, render_mode="ansi")
    with gym.make(ID, config=config).unwrapped as env:
        with pytest.raises(ValueError, match="unknown reset option 'map'"):
            env.reset(options={"map": 3})
        with pytest.raises(TypeError, match="options must be a dict"):
            env.reset(options=["scenario"])
        for bad in (9, 15, 11.0, "11"):
            with pytest.raises(ValueError, match="from 10 to 14"):
                env.reset(options={"scenario": bad})
        with pytest.raises(gym.error.Error, match="greater or equal to zero"):
            env.reset(seed=-1)


@real
def test_a_closed_env_keeps_its_spaces_and_can_be_reset(config):
    env = gym.make(ID, config=config, render_mode="rgb_array")
    first, _ = env.reset(seed=10)
    env.close()
    env.close()
    assert first in env.observation_space
    with pytest.raises(gym.error.ResetNeeded):
        env.step(env.action_space.sample())
    with pytest.raises(gym.error.ResetNeeded):
        env.render()
    with env:
        assert np.array_equal(env.reset(seed=10)[0], first)
        frame = env.render()
    assert (frame.shape, frame.dtype) == ((800, 800, 3), np.uint8)
    assert len(np.unique(frame.reshape(-1, 3), axis=0)) > 3


@real
def test_a_second_live_env_is_refused_and_harms_nothing(config):
    first = gym.make(ID, config=config)
    second = gym.make(ID, config={**config, "map_region_size": 64})
    with first:
        first.reset(seed=10)
        assert first.unwrapped.engine.terrain._heightmap_size == 1024
        with pytest.raises(RuntimeError, match="one env in a process"):
            second.reset()
        with pytest.raises(RuntimeError, match="one env in a process"):
            gym.make(ID, config=config)
        second.close()
        assert first.step(np.array([0, 1], np.float32))[4]["velocity"] > 0
    with second:
        assert scenario(second, seed=11) == 11


@real
def test_the_error_says_how_to_close_an_env_that_was_lost(config):
    from metadrive.engine.engine_utils import close_engine

    gym.make(ID, config=config).reset()
    try:
        with pytest.raises(RuntimeError, match=r"engine_utils\.close_engine\(\)"):
            gym.make(ID, config=config)
    finally:
        close_engine()
    with gym.make(ID, config=config) as env:
        assert scenario(env, seed=11) == 11


@real
def test_async_vector(config):
    # Forked workers inherit the switched-off download.
    options = {"vectorization_mode": "async", "vector_kwargs": {"context": "fork"}}
    envs = gym.make_vec(ID, 2, config={**config, "horizon": 2}, **options)
    try:
        assert list(envs.reset(seed=11)[1]["env_seed"]) == [11, 12]
        truncations = [envs.step(np.zeros((2, 2), np.float32))[3].all() for _ in range(4)]
        assert truncations == [False, True, False, False]
    finally:
        envs.close()


@real
def test_human_mode_opens_the_window(display):
    code = f"""
        import gymnasium as gym, leakfree_envs
        from tests.metadrive_offline import go_offline

        config = {{**go_offline("window"), "map": "S", "traffic_density": 0, "show_terrain": False}}
        del config["use_render"]
        with gym.make({ID!r}, config=config, render_mode="human") as env:
            env.reset(seed=0)
            print(env.render(), env.unwrapped.engine.win.get_properties().open)
    """
    assert run_python(code, env={"DISPLAY": display}).split() == ["None", "True"]


@real
def test_a_nan_action_is_refused_and_the_episode_goes_on(config):
    def drive(interrupted):
        with gym.make(ID, config=config) as env:
            env.reset(seed=10)
            for action in ([np.nan, 1], np.float32([0, np.nan]), {"action": (np.nan, 0)}):
                if interrupted:
                    with pytest.raises(ValueError, match="the action has a NaN"):
                        env.step(action)
                observation = env.step([0.1, 1])[0]
            return observation

    assert np.array_equal(drive(interrupted=True), drive(interrupted=False))
