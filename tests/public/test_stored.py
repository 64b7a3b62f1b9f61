"""What earlier releases played and saved. Never record these files again: add new ones."""

import io
import json
import pickle
import pkgutil
from pathlib import Path

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec

import leakfree_envs
from leakfree_envs.recycling import WorkerError
from leakfree_envs.stored_names import OLD_NAMES
from leakfree_envs.testing import SoakResult
from tests.public import samples
from tests.public.episodes import RUNS, hashes
from tests.public.test_names import MODULES
from tests.support import run_python

STORED = Path(__file__).with_name("stored")
EPISODES = json.loads((STORED / "episodes.json").read_text())
SAVED = json.loads((STORED / "saved-1.json").read_text())
SAMPLES = json.loads((STORED / "saved-2.json").read_text())
LATER = json.loads((STORED / "saved-3.json").read_text())  # with snapshots of format 2
ADDED = json.loads((STORED / "saved-4.json").read_text())  # only what was new then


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


@pytest.mark.parametrize(
    ("name", "sample"),
    [
        pytest.param(name, sample, id=f"{name}-{release}")
        for release, stored in enumerate((SAMPLES, LATER, ADDED), 2)
        for name, sample in stored.items()
        if "next" in sample
    ],
)
def test_an_env_of_a_later_release_goes_on_as_it_did_there(name, sample):
    if name == "TerrainDrive":
        pytest.importorskip("panda3d")
    envs = [pickle.loads(samples.pickle_of(sample))]
    envs += [gym.make(EnvSpec.from_json(sample["spec"]))] if "spec" in sample else []
    for env in envs:
        assert name in repr(env) or name.startswith(type(env).__name__)
        if name == "BatchLunarLander":
            assert env.unwrapped.start == env.unwrapped.lander.position
        assert samples.play(env, 10, sample.get("seed")) == sample["next"]
        env.close()


@pytest.mark.parametrize("stored", ["by the second release", "now"])
def test_values_come_back_whole(stored):
    for name, value in samples.values().items():
        now = stored == "now"
        opened = pickle.loads(pickle.dumps(value) if now else samples.pickle_of(SAMPLES[name]))
        assert type(opened) is type(value)
        if name == "PooledEnv":
            assert opened.mine is opened.episode_scope is not opened.lifetime_scope
        elif name != "Scope":
            assert repr(opened) == repr(value)


def test_a_soaks_results_open_with_their_samples():
    results = pickle.loads(samples.pickle_of(ADDED["SoakResults"]))
    assert results[0].verdict == "leak" and "<img" in results._repr_html_()
    assert results[0].samples["heap"][-1] > results[0].samples["heap"][0]


def our_names_in(pickled):
    names = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}:{name}")
            return super().find_class(module, name)

    getattr(Noting(io.BytesIO(pickled)).load(), "close", list)()
    return {name for name in names if name.startswith("leakfree_envs")}


def our_names_stored(recorded):
    names = set()
    for sample in recorded.values():
        names |= our_names_in(samples.pickle_of(sample))
        wrappers = json.loads(sample.get("spec", "{}")).get("additional_wrappers", ())
        names |= {wrapper["entry_point"] for wrapper in wrappers}
    return names


def test_what_is_stored_now_names_only_public_paths():
    specs = gym.registry.values()
    public = {point for spec in specs for point in (spec.entry_point, spec.vector_entry_point)}
    for module in {*MODULES} - {
        "leakfree_envs.sb3",
        "leakfree_envs.pettingzoo",
        "leakfree_envs.jax",
    }:
        public.update(f"{module}:{name}" for name in pkgutil.resolve_name(module).__all__)
    stored = our_names_stored(samples.record())
    assert len(stored) >= 20
    assert stored - public == set()


def test_the_table_has_the_private_names_that_were_stored():
    pytest.importorskip("panda3d")
    stored = our_names_stored(SAMPLES)
    first = [saved["pickle"] for saved in (*SAVED["envs"].values(), SAVED["monitor"])]
    for text in [*first, *SAVED["pickles"].values()]:
        stored |= our_names_in(text.encode("latin-1"))
    assert {name.removeprefix("leakfree_envs") for name in stored} <= OLD_NAMES.keys()
    for old, now in OLD_NAMES.items():
        resolved = [pkgutil.resolve_name(f"leakfree_envs{name}") for name in (old, now)]
        assert resolved[0] is resolved[1]


def test_a_module_that_has_gone_opens_in_a_process_that_has_imported_nothing():
    pickled = SAVED["pickles"]["SoakResult"].encode("latin-1")
    printed = run_python(f"import pickle; print(type(pickle.loads({pickled!r})))")
    assert printed == "<class 'leakfree_envs.testing.SoakResult'>\n"
    with pytest.raises(ModuleNotFoundError):
        __import__("leakfree_envs.soaking.runner")
