"""Worlds as bytes, now and from earlier releases."""

import contextlib
import copy
import json
import pickle
import random
import struct
from pathlib import Path

import gymnasium as gym
import pytest

from leakfree_envs.engines.batch import envelope
from leakfree_envs.worlds import Box, Edges, Scene, Worlds
from tests.public.test_stored import our_names_in
from tests.worlds.scenes import Ours, Plan, engine_bytes
from tests.worlds.stored import record

STORED = Path(__file__).with_name("stored")


def landed(seed, count=1):
    plan = Plan(seed)
    ours = Ours(plan, [plan.changes()] * count)
    ours.worlds.step(70)
    return ours


def resealed(state):
    return envelope.seal(1, "Worlds", None, bytes(state))


@pytest.mark.parametrize("seed", range(12))
def test_a_world_that_is_saved_and_loaded_at_every_step_goes_on_exactly(seed):
    plan = Plan(seed)
    with Ours(plan, [plan.changes()] * 3) as ours:
        worlds, copied, spare = ours.worlds, 1, 2
        for _ in range(100):
            for call in plan.disturbances():
                ours.perform(0, *call), ours.perform(copied, *call)
            worlds.restore_state(worlds.clone_state(copied), spare)
            copied, spare = spare, copied
            worlds.step(which=[0, copied])
            assert worlds.clone_state(copied) == worlds.clone_state(0)


def figure(**changed):
    """Like the compiled tasks' worlds, which have a shorter format."""
    scene = Scene(velocity_iterations=changed.pop("iterations", 180), position_iterations=60)
    scene.ground(Edges([(-9, 0), (0, 0), (9, 1)]), **changed.pop("ground", {}))
    hull = scene.body(Box(1, 0.2), position=(0, 1), density=1, group=-1)
    leg = scene.body(Box(0.1, 0.5), position=(0, 1), **{"density": 1, "group": -1, **changed})
    scene.hinge(hull, leg, at=(0, 1), limits=(-1, 1))
    return scene


@pytest.mark.parametrize(
    "changed",
    [
        {},
        {"iterations": 179},
        {"ground": {"position": (0, -1)}},
        {"ground": {"restitution": 0.5}},
        {"restitution": 0.5},
        {"group": 0},
        {"mask": 2},
        {"sensor": True},
        {"gravity_scale": 2},
        {"may_sleep": False},
    ],
    ids=str,
)
def test_only_a_figure_takes_the_short_format(changed):
    with Worlds(figure(**changed), 2) as worlds:
        assert engine_bytes(worlds)[0][0] == (2 if changed else 1)
        worlds.step(10, which=0)
        worlds.restore_state(worlds.clone_state(0), 1)
        worlds.step(150)
        assert worlds.clone_state(1) == worlds.clone_state(0)


def test_cut_extended_newer_and_foreign_bytes_are_refused_and_change_no_world():
    with landed(0, 2) as ours, landed(1) as other:
        worlds, before = ours.worlds, ours.worlds.clone_state()
        saved, body = worlds._kernel.save(0), len(engine_bytes(worlds)[0])
        refusals = {
            "too soon": [resealed(saved[:size]) for size in range(0, len(saved), 7)],
            "past its end": [resealed(saved + b"\0")],
            "doesn't know": [resealed(saved[:-body] + b"\x03" + saved[1 - body :])],
            "upgrade": [envelope.seal(2, "Worlds", None, saved)],
            "checksum": [before[0][:-1]],
            "another scene": other.worlds.clone_state(),
        }
        worlds.step()
        after = worlds.clone_state()
        for cause, snapshots in refusals.items():
            for snapshot in snapshots:
                with pytest.raises(ValueError, match=f"world 1: .*{cause}"):
                    worlds.restore_state([before[0], snapshot])
        assert worlds.clone_state() == after


@pytest.mark.parametrize("seed", [2, 3, 5, 8, "figure"])
def test_damaged_bytes_are_refused_or_can_be_stepped(seed):
    dice, outcomes = random.Random(seed), set()
    extremes = [struct.pack("<f", value) for value in (0, -1, 1e-44, 1e19, 3e38, -3e38)]
    with Worlds(figure(), 20) if seed == "figure" else landed(seed, 20).worlds as worlds:
        worlds.step(30)
        saved = worlds._kernel.save(0)
        for _ in range(25):
            worlds.reset()
            for world in range(len(worlds)):
                damaged = bytearray(saved)
                for _ in range(dice.choice([1, 1, 5])):
                    patch = dice.choice([dice.randbytes(1), dice.choice(extremes)])
                    at = dice.randrange(len(saved) - len(patch))
                    damaged[at : at + len(patch)] = patch
                with contextlib.suppress(ValueError):
                    outcomes.add("tried")
                    worlds.restore_state(resealed(damaged), world)
                    outcomes.add(world)
            with contextlib.suppress(FloatingPointError):
                worlds.step(3)
                worlds.cast((-400, 9), (99, -9)), worlds.outlines(0)
            assert set(worlds.events().world) | set(worlds.contacts().world) <= set(range(20))
    assert len(outcomes) > 10


def test_a_copy_goes_on_and_takes_the_originals_parts():
    with landed(3, 2) as ours:
        bodies = [ours.parts[i] for i in ours.plan.bodies]
        pickled = pickle.dumps(ours.worlds)
        copies = [copy.deepcopy(ours.worlds), pickle.loads(pickled)]
        ours.worlds.step(20)
        for each in copies:
            with each:
                each.step(20)
                assert each.position(bodies).tolist() == ours.worlds.position(bodies).tolist()
    names = {name.partition(":")[2] for name in our_names_in(pickled)}
    assert names == {"Worlds", "Scene", "Part"}


@pytest.mark.parametrize("name", ["worlds", "env", "vector", "multiwalker"])
def test_what_the_first_release_pickled_goes_on_as_it_did_there(name):
    if name == "multiwalker":
        pytest.importorskip("pettingzoo")
    expected = json.loads((STORED / "format-1.json").read_text())
    assert (
        record.play(name, pickle.loads((STORED / f"{name}-1.pickle").read_bytes()))
        == expected[name]
    )


def test_a_snapshot_and_a_spec_of_the_first_release_go_on_as_they_did_there():
    expected = json.loads((STORED / "format-1.json").read_text())
    env = gym.make(gym.envs.registration.EnvSpec.from_json(expected["spec"]))
    env.reset(seed=99)
    env.unwrapped.restore_state((STORED / "env-1.snapshot").read_bytes())
    assert record.play("env", env) == expected["env"]
