"""What release 0.1.0 played and saved. Never record these files again: add new ones."""

import json
import pickle
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec

import leakfree_envs
from leakfree_envs.recycling import WorkerError
from leakfree_envs.testing import SoakResult
from tests.public.episodes import RUNS, hashes

STORED = Path(__file__).with_name("stored")
EPISODES = json.loads((STORED / "episodes.json").read_text())
SAVED = json.loads((STORED / "saved.json").read_text())


def unpickle(text):
    return pickle.loads(text.encode("latin-1"))


def first_steps(env):
    with env:
        env.action_space.seed(0)
        steps = [env.reset(seed=3), *(env.step(env.action_space.sample()) for _ in range(5))]
        return env.render_mode, [(step[0].tolist(), step[1]) for step in steps]


@pytest.mark.parametrize("name", EPISODES)
def test_seeded_episodes_are_those_of_the_first_release(name):
    if RUNS[name].task == "TerrainDrive":
        pytest.importorskip("panda3d")
    assert hashes(RUNS[name]) == EPISODES[name]


def test_the_hashes_notice_a_change_of_one_part_in_a_million():
    run = RUNS["lander, crashes"]._replace(arguments={"gravity": -10.00001})
    assert hashes(run)["state"] != EPISODES["lander, crashes"]["state"]


@pytest.mark.parametrize("env_id", SAVED["envs"])
def test_a_saved_spec_and_a_pickle_give_the_env_that_was_saved(env_id):
    if "TerrainDrive" in env_id:
        pytest.importorskip("panda3d")
    saved = SAVED["envs"][env_id]
    expected = first_steps(gym.make(env_id, **saved["arguments"]))
    assert first_steps(gym.make(EnvSpec.from_json(saved["spec"]))) == expected
    assert first_steps(unpickle(saved["pickle"])) == expected


def test_a_saved_monitor_opens():
    expected = first_steps(gym.make("LeakFreeLunarLander-v0"))
    saved = SAVED["monitor"]
    for env in (gym.make(EnvSpec.from_json(saved["spec"])), unpickle(saved["pickle"])):
        assert isinstance(env, leakfree_envs.MemoryMonitor)
        assert first_steps(env) == expected
        assert set(env.memory_growth) == {"reset", "step", "render", "outside"}


def test_pickled_results_and_errors_open():
    opened = {name: unpickle(text) for name, text in SAVED["pickles"].items()}
    result = SoakResult("Arm-v0", "reset", "leak", "heap", 1600.0, None, "It grows.")
    assert opened["SoakResult"] == result
    assert str(opened["SoakResult"]) == str(result)
    assert opened["PoolStats"] == leakfree_envs.PoolStats(5, 4, 3, 2, 0)
    assert isinstance(opened["PoolError"], leakfree_envs.PoolError)
    assert isinstance(opened["WorkerError"], WorkerError)


def test_pickled_pools_and_scopes_work():
    pool, scope, env = (
        unpickle(SAVED["pickles"][name]) for name in ("ResourcePool", "Scope", "PooledEnv")
    )
    with scope, env:
        assert scope.acquire(pool) == env.episode_scope.acquire(pool) == []
    assert pool.stats == leakfree_envs.PoolStats(created=2, idle=1, destroyed=1)
