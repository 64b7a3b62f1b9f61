"""Gymnasium's contract, the options, and misuse."""

import gc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from leakfree_envs.engines import panda3d as engine
from tests.support import run_python

pytest.importorskip("panda3d")

ID = "LeakFreeTerrainDrive-v0"


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("observation", ["state", "camera"])
def test_it_passes_check_env(make, observation):
    env = make(observation=observation, render_mode="rgb_array")
    env.unwrapped.spec = None  # or the checker would open a window too; test_pictures does that
    with pytest.warns(UserWarning, match="alternative render modes"):
        check_env(env.unwrapped)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_it_works_under_make_vec(make, mode):
    options = {"observation": "camera", "image_size": (32, 24), "time_limit": 0.1}
    expected, _ = make(**options).reset(seed=6)
    envs = gym.make_vec(ID, 2, vectorization_mode=mode, **options)
    try:
        observations, _ = envs.reset(seed=5)
        assert (observations["image"][1] == expected["image"]).all()
        steps = [envs.step(np.ones((2, 2), np.float32)) for _ in range(4)]
    finally:
        envs.close()
    assert [truncated.all() for *_, truncated, _ in steps] == [False, True, False, False]
    assert steps[1][-1]["reason"].tolist() == ["time_limit"] * 2


@pytest.mark.slow
def test_egl_under_make_vec_asks_for_spawn_only_after_the_parent_drew(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(f"""
import gymnasium as gym, leakfree_envs

def attempt(context):
    envs = gym.make_vec("{ID}", 1, "async", {{"context": context}}, **options)
    try:
        print(envs.reset(seed=0)[0]["image"].any())
    except RuntimeError as error:
        print("spawn" if "spawn" in str(error) else error)
    envs.close(terminate=True)

if __name__ == "__main__":
    options = dict(observation="camera", pipe="egl")
    attempt("fork")
    gym.make("{ID}", **options).reset()
    attempt("fork")
    attempt("spawn")
""")
    printed = run_python(f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')")
    assert printed.split() == ["True", "spawn", "True"]


def test_the_state_observation_touches_no_renderer():
    code = f"""
        import sys, gymnasium as gym, psutil, leakfree_envs
        with gym.make("{ID}") as env:
            env.reset()
            env.step([0, 1])
        libraries = " ".join(mapping.path for mapping in psutil.Process().memory_maps())
        print(*(name in libraries for name in ("pandabullet", "tinydisplay", "libGL", "libEGL")))
        print("pyglet" in sys.modules, "direct" in sys.modules)
    """
    assert run_python(code).split() == ["True"] + ["False"] * 5


def test_resets_draw_from_the_chosen_scenarios(make):
    env = make(num_scenarios=3, start_scenario=10)
    env.reset(seed=0)
    assert {env.reset()[1]["scenario"] for _ in range(40)} == {10, 11, 12}


def test_a_scenario_is_the_same_map_under_any_seed(make):
    env = make()
    (first, info), (second, _) = (env.reset(seed=seed, options={"scenario": 7}) for seed in (0, 1))
    assert info == {"scenario": 7}
    assert first[11] == second[11]  # as far from the goal
    assert first[9] != second[9]  # facing another way


@pytest.mark.parametrize(
    ("options", "seeds", "kept"),
    [({}, [None] * 3, 0), ({}, [1, 2, 3], 3), ({"num_scenarios": 1}, [None] * 3, 1)],
)
def test_only_maps_that_can_come_up_again_are_cached(make, options, seeds, kept):
    engine.shutdown()
    before = engine.terrain_cache_stats().entries
    with make(**options) as env:
        for seed in seeds:
            env.reset(seed=seed)
    assert engine.terrain_cache_stats().entries - before == kept


def test_envs_with_different_maps_do_not_share_terrain(make):
    variants = [{}, {"terrain_size": 80}, {"roughness": 0.5}, {"num_rocks": 20}]
    images = {make(observation="camera", **v).reset(seed=0)[0]["image"].tobytes() for v in variants}
    assert len(images) == len(variants)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("observation", ["pixels", None, ["state"]]),
        ("image_size", [0, 5000, 84.5, (84,), "84x84"]),
        ("terrain_size", [39, 501, float("nan"), "100", None]),
        ("roughness", [-0.1, 2.1, float("inf"), True]),
        ("num_rocks", [-1, 133, 1.5]),
        ("num_scenarios", [0, 2**31 + 1, 2.0]),
        ("start_scenario", [-1, 2**31, None]),
        ("time_limit", [0, -1, float("nan")]),
        ("pipe", ["gpu", None]),
        ("render_mode", ["ansi"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_a_bad_option_is_named(make, name, values):
    for value in values:
        with pytest.raises(ValueError, match=f"{name} must be"):
            make(**{name: value})


def test_every_size_has_room_for_its_default_rocks(make):
    for size in range(48, 501, 8):  # the most rocks for their plots, just short of a new row
        make(terrain_size=size - 0.01)


def test_numpy_numbers_are_good_options(make):
    env = make(terrain_size=np.float32(64), num_rocks=np.int64(3), image_size=np.array([8, 6]))
    assert env.reset(options={"scenario": np.int32(4)})[1] == {"scenario": 4}


def test_a_bad_action_or_reset_leaves_the_episode_as_it_was(make):
    env, twin = make().unwrapped, make()
    env.reset(seed=0)
    twin.reset(seed=0)
    for action in ([np.nan, 0], [0, np.inf], [1], [[0, 1]], None, "go"):
        with pytest.raises(ValueError, match="the action must"):
            env.step(action)
    for options in ({"scenario": -1}, {"scenario": "7"}, {"senario": 7}, [7]):
        with pytest.raises(ValueError, match="scenario"):
            env.reset(options=options)
    assert (env.step([1, 1])[0] == twin.step([1, 1])[0]).all()


def test_step_and_render_need_an_episode_and_reset_reopens(make):
    env = make(render_mode="rgb_array", time_limit=0.05).unwrapped
    for _ in range(2):  # before the first reset, then after close
        for call in (lambda: env.step([0, 0]), env.render):
            with pytest.raises(gym.error.ResetNeeded, match="call reset"):
                call()
        env.reset()
        env.step([0, 0])
        assert env.render().any()
        with pytest.raises(gym.error.ResetNeeded, match=r"has ended \(time_limit\)"):
            env.step([0, 0])
        env.close()
        env.close()


def test_an_env_dropped_without_close_lets_go_of_its_terrain():
    gc.collect()
    in_use = engine.terrain_cache_stats().in_use
    env = gym.make(ID, observation="camera")
    env.reset()
    assert engine.terrain_cache_stats().in_use == in_use + 2
    with pytest.warns(ResourceWarning, match="TerrainDrive was dropped"):
        del env
    assert engine.terrain_cache_stats().in_use == in_use
