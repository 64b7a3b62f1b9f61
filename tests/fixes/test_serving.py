"""`leakfree run --replace` serves the ids for which there is no env of Gymnasium's."""

import re
import shutil
from pathlib import Path

import gymnasium as gym
import pytest

from tests.fixes.test_replacing import REPLACED, notices, python

# Stored runs through Gymnasium's ids, in this process and in a spawned one.
PLAY = """
    import gymnasium as gym, numpy as np
    from tests.public.episodes import RUNS, play
    from tests.public.stock_episodes import stored, without_pixels

    for name, stocks in (stored("v3") | stored("v2")).items():
        if RUNS[name].version in {versions}:
            run = RUNS[name]
            assert without_pixels(play(run, gym.make, run.stock_id)) == stocks, name
            print(gym.spec(run.stock_id).to_json())

    env_id = "LunarLander-{versions[0]}"
    wrapped = gym.make_vec(env_id, 2, wrappers=[gym.wrappers.RecordEpisodeStatistics])
    spawned = gym.make_vec(env_id, 2, "async", dict(context="spawn"))
    assert np.array_equal(wrapped.reset(seed=0)[0], spawned.reset(seed=0)[0])
    spawned.close()
"""
LEFT_TO_RAISE = """
def _moved(**arguments):
    raise ImportError("the Box2D envs have moved")

register(id="LunarLander-v3", entry_point=_moved)
"""


def hide_box2d(folder):
    (folder / "Box2D.py").write_text("raise ModuleNotFoundError(\"No module named 'Box2D'\")")
    return str(folder)


@pytest.fixture(scope="module")
def dropped(tmp_path_factory):
    """A path with no Box2D, and a copy of Gymnasium from which those envs have been removed."""
    folder = tmp_path_factory.mktemp("dropped")
    ignore = shutil.ignore_patterns("box2d", "assets", "img")
    shutil.copytree(Path(gym.__file__).parent, folder / "gymnasium", ignore=ignore)
    ids = folder / "gymnasium/envs/__init__.py"
    source, count = re.subn(r"register\([^)]*envs\.box2d[^)]*\)", "", ids.read_text())
    assert count == 5
    ids.write_text(source + LEFT_TO_RAISE)
    return hide_box2d(folder)


def test_v2_ids_are_served_beside_stock_v3():
    finished = python("-c", PLAY.format(versions=["v2"]))
    assert [notice.partition(",")[0] for notice in notices(finished)] == [
        "CarRacing-v2 runs on our batch engine",
        "CarRacing-v2 runs on our env: the pixels of its observations are nearly Gymnasium's",
        "LunarLander-v2 runs on our batch engine",
        "LunarLander-v2 runs on our env: each episode is that of a newly made env.",
    ]


@pytest.mark.ci
def test_a_gymnasium_without_these_envs_gets_them_under_their_own_specs(dropped):
    finished = python("-c", PLAY.format(versions=["v3"]), PYTHONPATH=dropped)
    specs = set(finished.stdout.splitlines())
    assert specs == {s.to_json() for s in gym.registry.values() if "box2d" in str(s.entry_point)}
    assert sum("No module named 'gymnasium.envs.box2d'" in each for each in notices(finished)) == 3


def test_without_box2d_the_batch_engine_plays_unless_gymnasiums_env_is_not_the_known_one(tmp_path):
    shutil.copytree(Path(gym.__file__).parent, tmp_path / "gymnasium")
    with (tmp_path / "gymnasium/envs/box2d/bipedal_walker.py").open("a") as source:
        source.write("FRICTION = 0.1\n")
    script = """
        import gymnasium as gym
        print(gym.make("LunarLander-v3").reset(seed=0)[0].tolist())
        try:
            gym.make("BipedalWalker-v3")
        except gym.error.DependencyNotInstalled:
            print("refused")
    """
    finished = python("-c", script, PYTHONPATH=hide_box2d(tmp_path))
    first = gym.make("LunarLander-v3").reset(seed=0)[0].tolist()
    assert finished.stdout.splitlines() == [str(first), "refused"]
    served, refused = notices(finished)
    assert served.startswith("LunarLander runs on our batch engine")
    assert "bipedal_walker.py is not the file" in refused


def test_a_change_to_gymnasiums_module_is_an_error_where_no_stock_env_can_follow_it():
    script = """
        import gymnasium as gym
        from gymnasium.envs.box2d import lunar_lander
        gym.make("LunarLander-v2")
        lunar_lander.FPS = 25
        try:
            gym.make("LunarLander-v2")
        except gym.error.Error as error:
            print(error)
    """
    assert "change to lunar_lander.FPS" in python("-c", script).stdout


@pytest.mark.ci
def test_sb3_trains_on_a_served_id(dropped):
    script = """
        from stable_baselines3 import PPO
        from stable_baselines3.common.env_util import make_vec_env
        model = PPO("MlpPolicy", make_vec_env("LunarLander-v2", 2), n_steps=256, n_epochs=1, seed=0)
        print(len(model.learn(512).ep_info_buffer) > 0)
        print(make_vec_env("BipedalWalker-v3", 2).reset().shape)
    """
    assert python("-c", script, PYTHONPATH=dropped).stdout.splitlines() == ["True", "(2, 24)"]


@pytest.mark.parametrize("prefix", [[], REPLACED], ids=["alone", "replaced"])
def test_the_package_and_its_own_soak_need_none_of_those_envs(dropped, prefix):
    script = """
        import sys, warnings
        warnings.simplefilter("error")
        sys.modules["Box2D"] = None
        import leakfree_envs, gymnasium as gym
        from leakfree_envs.diagnosis.soak.bundled import bundled_targets
        for env_id, is_control in bundled_targets():
            gym.make(env_id).reset()
            print(env_id.partition("/")[0], is_control)
        print("CarRacing-v3" in gym.registry)
    """
    finished = python("-c", script, prefix=prefix, PYTHONPATH=dropped)
    assert finished.stdout.splitlines() == ["LeakFreeBatch False"] * 5 + [str(bool(prefix))]
