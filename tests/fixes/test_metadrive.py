"""The MetaDrive fix on the real simulator, physics only. Stock is the control throughout."""

import gc
import importlib
import weakref
from contextlib import closing

import numpy as np
import pytest

from leakfree_envs import patch, unpatch
from tests.metadrive_offline import go_offline
from tests.support import heap_per_op, run_python

pytestmark = pytest.mark.metadrive


@pytest.fixture
def make():
    """Makes stock MetaDrive envs, small ones by default. Each test starts and ends unpatched."""
    offline = go_offline()
    from metadrive import MetaDriveEnv

    def make(env_class=MetaDriveEnv, **config):
        small = {"map": "S", "traffic_density": 0} if env_class is MetaDriveEnv else {}
        return closing(env_class({**offline, **small, **config}))

    unpatch("metadrive")
    yield make
    unpatch("metadrive")


def drive(env, seeds, steps):
    """The bytes of every observation, reward and ending."""
    record = []
    for seed in seeds:
        record.append(env.reset(seed=seed)[0].tobytes())
        for _ in range(steps):
            observation, *outcome, _ = env.step([0.0, 0.8])
            record.append((observation.tobytes(), *outcome))
    return record


def visit(env, *seeds):
    """The seeds whose maps are stored after resets to these."""
    for seed in seeds:
        env.reset(seed=seed)
    return {seed for seed, stored in env.maps.items() if stored is not None}


def test_95_percent_of_the_growth_per_close_is_gone(make):
    def make_reset_close():
        with make(map=3, traffic_density=0.1) as env:
            env.reset()

    stock = heap_per_op(make_reset_close, ops=1, rounds=3, warmup=2)
    patch("metadrive")
    patched = heap_per_op(make_reset_close, ops=2, rounds=5, warmup=1)
    assert stock > 100_000
    assert patched < 0.05 * stock


def test_the_engine_dies_only_while_the_fix_is_in_force(make):
    def engine_survives():
        with make() as env:
            env.reset()
            engine = weakref.ref(env.engine)
            # ShowBase leaves a closure over the newest engine in `pstats`, so make another.
            env.close()
            env.reset()
        gc.collect()
        return engine() is not None

    assert patch("metadrive") == patch("metadrive") == ["metadrive"]
    assert not engine_survives()
    assert unpatch("metadrive") == ["metadrive"]
    assert engine_survives()
    with pytest.raises(KeyError, match="max_stored_maps"):
        make(max_stored_maps=4)


def test_an_env_made_before_the_fix_is_mended_and_a_held_engine_keeps_nothing(make):
    with make(num_scenarios=2) as env:
        env.reset(seed=0)
        patch("metadrive")
        assert visit(env, 1) == {0, 1}
        engine = env.engine
        world = weakref.ref(engine.physics_world)
    assert world() is None
    engine.close()


def test_the_programs_own_listeners_stay(make):
    from direct.controls.InputState import InputState
    from direct.showbase.MessengerGlobal import messenger

    patch("metadrive")
    with make() as env:
        env.reset()
        keys = InputState()
        token = keys.watch("horn", "x", "x-up")
    messenger.send("x")
    assert keys.isSet("horn")
    token.release()


def test_episodes_are_identical_across_closes_and_dropped_maps(make):
    busy = {"map": 2, "traffic_density": 0.2, "accident_prob": 0.8, "random_lane_width": True}

    def record(**config):
        runs = []
        for _ in range(2):
            with make(num_scenarios=3, **busy, **config) as env:
                runs.append(drive(env, seeds=[0, 1, 2, 0, 0], steps=40))
        return runs

    stock = record()
    patch("metadrive")
    assert record(max_stored_maps=2) == stock
    assert len(set(stock[0])) > 100


def test_the_least_recently_used_map_is_dropped_and_freed(make):
    patch("metadrive")
    with make(num_scenarios=9, max_stored_maps=3) as env:
        assert visit(env, 0, 1, 2, 0) == {0, 1, 2}
        dropped, kept = weakref.ref(env.maps[1]), env.maps[0]
        assert visit(env, 3) == {0, 2, 3}
        gc.collect()
        assert dropped() is None
        assert visit(env, 0, 1) == {0, 1, 3}
        assert env.maps[0] is kept
        env.engine.map_manager.clear_stored_maps()
        env.engine.map_manager.current_map = None
        assert visit(env, 4, 5, 6, 7) == {5, 6, 7}


@pytest.mark.parametrize(
    ("config", "stored"), [({}, 32), ({"max_stored_maps": None}, 34), ({"store_map": False}, 0)]
)
def test_how_many_maps_are_stored(make, config, stored):
    patch("metadrive")
    with make(num_scenarios=34, **config) as env:
        assert len(visit(env, *range(34))) == stored


def test_maps_loaded_from_a_file_are_never_dropped(make, tmp_path):
    patch("metadrive")
    with make(num_scenarios=3, map="C") as env:
        env.reset(seed=0)
        env.engine.map_manager.before_reset()
        env.engine.map_manager.dump_all_maps(tmp_path / "curves")
    with make(num_scenarios=3, max_stored_maps=1) as env:
        env.reset(seed=0)
        env.engine.map_manager.load_all_maps(tmp_path / "curves")
        assert visit(env, 1, 2, 0, 1) == {0, 1, 2}
        assert [stored.blocks[-1].ID for stored in env.maps.values()] == ["C"] * 3


def recordings(make, folder):
    """The arguments of `make` for an env that replays three recorded scenarios."""
    from metadrive import ScenarioEnv
    from metadrive.scenario.utils import save_dataset

    with make(num_scenarios=3) as env:
        scenarios, _ = env.export_scenarios(lambda _: [0, 1], [0, 1, 2], max_episode_length=40)
    save_dataset(list(scenarios.values()), "recorded", "1", folder)
    return {"env_class": ScenarioEnv, "data_directory": str(folder), "num_scenarios": 3}


def test_recorded_scenarios_are_bounded_and_unchanged(make, tmp_path):
    options = recordings(make, tmp_path)

    def replay(**config):
        with make(**options, **config) as env:
            return drive(env, [0, 1, 2, 0], steps=10), env.engine.map_manager.num_stored_maps

    stock, stored = replay()
    assert stored == 3
    patch("metadrive")
    assert replay(max_stored_maps=2) == (stock, 2)


def map_bodies():
    """How many of the Bullet bodies that maps are made of are alive."""
    gc.collect()
    return sum(type(thing).__name__ == "BaseGhostBodyNode" for thing in gc.get_objects())


@pytest.mark.parametrize("recorded", [False, True])
def test_close_frees_a_map_that_was_not_stored(make, tmp_path, recorded):
    options = recordings(make, tmp_path) if recorded else {}

    def bodies_lost():
        before = map_bodies()
        with make(**options, store_map=False) as env:
            env.reset(seed=0)
        return map_bodies() - before

    assert bodies_lost() > 10
    patch("metadrive")
    assert bodies_lost() <= 0


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("marl_bottleneck", "MultiAgentBottleneckEnv"),
        ("marl_inout_roundabout", "MultiAgentRoundaboutEnv"),
        ("marl_intersection", "MultiAgentIntersectionEnv"),
        ("marl_parking_lot", "MultiAgentParkingLotEnv"),
        ("marl_racing_env", "MultiAgentRacingEnv"),
        ("marl_tollgate", "MultiAgentTollgateEnv"),
    ],
)
def test_multi_agent_envs_free_each_resets_map_and_play_the_same(make, module, name):
    env_class = getattr(importlib.import_module(f"metadrive.envs.marl_envs.{module}"), name)

    def play():
        record, counts = [], [map_bodies()]
        with make(env_class, num_agents=2, force_seed_spawn_manager=True) as env:
            for _ in range(2):
                env.reset(seed=0)
                for _ in range(10):
                    observations, *outcome, _ = env.step(dict.fromkeys(env.agents, (0.0, 0.8)))
                    record.append(([seen.tobytes() for seen in observations.values()], outcome))
                counts.append(map_bodies())
        return record, counts[2] - counts[1], map_bodies() - counts[0]

    stock, lost_by_reset, lost_in_all = play()
    assert lost_in_all > lost_by_reset > 10
    patch("metadrive")
    assert play() == (stock, 0, 0)


def test_a_bad_bound_is_named(make):
    patch("metadrive")
    with make() as env:
        for bound in (0, -1, 2.5, True):
            env.config["max_stored_maps"] = bound
            with pytest.raises(ValueError, match="max_stored_maps must be a whole number"):
                env.reset()
        env.config["max_stored_maps"] = np.int64(1)
        assert visit(env, 0) == {0}


def test_the_fix_waits_for_the_import():
    code = """
        import sys, leakfree_envs
        print(leakfree_envs.patch("metadrive"), "metadrive" in sys.modules)
        from metadrive import MetaDriveEnv
        print(MetaDriveEnv.default_config()["max_stored_maps"])
    """
    assert run_python(code).splitlines() == ["['metadrive'] False", "32"]
