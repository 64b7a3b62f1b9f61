"""A world as bytes."""

import ctypes
import random
import struct

import pytest

from tests.engines.batch import table
from tests.engines.batch.scenes import Ours, Scene, built, perform


def landed(seed):
    world = built(Scene(seed))
    for _ in range(70):
        table.step([world])
    return world


@pytest.mark.parametrize("seed", range(8))
def test_a_world_that_is_saved_and_loaded_at_every_step_goes_on_exactly(seed):
    scene = Scene(seed)
    steady, copied, spare = built(scene), built(scene), built(Scene(seed + 100))
    for _ in range(150):
        perform(scene.disturbances(), steady, copied)
        assert spare.load(copied.save()) is None
        copied, spare = spare, copied
        table.step([steady, copied])
        assert copied.read() == steady.read()
    assert copied.save() == steady.save()


def test_saving_writes_nothing_past_the_room_it_is_given():
    world = landed(0)
    buffer = ctypes.create_string_buffer(b"\xaa" * 200)
    assert table.TABLE.save(world.address, buffer, 101) == len(world.save())
    assert buffer.raw[101:200] == b"\xaa" * 99


def test_cut_extended_and_newer_bytes_are_refused_and_leave_the_world_empty():
    saved, world = landed(0).save(), Ours()
    for size in range(len(saved)):
        assert b"end too soon" in world.load(saved[:size])
    assert b"past its end" in world.load(saved + b"\0")
    assert b"format" in world.load(b"\x02" + saved[1:])
    assert world.state.body_count == world.state.ground_count == 0


@pytest.mark.parametrize("seed", range(4))
def test_damaged_bytes_are_refused_or_can_be_stepped(seed):
    rng = random.Random(seed)
    saved, worlds = landed(seed).save(), [Ours() for _ in range(20)]
    extremes = [struct.pack("<f", value) for value in (0, -1, 1e-44, 1e19, 3e38, -3e38)]
    outcomes = set()
    for _ in range(25):
        for world in worlds:
            damaged = bytearray(saved)
            for _ in range(rng.choice([1, 1, 5])):
                patch = rng.choice([rng.randbytes(1), rng.choice(extremes)])
                at = rng.randrange(len(saved) - len(patch))
                damaged[at : at + len(patch)] = patch
            outcomes.add(world.load(bytes(damaged)) is None)
        for _ in range(3):
            table.step(worlds)
        for world in worlds:
            state = world.state
            for event in state.events[: state.event_count]:
                assert 0 <= event.body < state.body_count
                assert 0 <= event.ground < state.ground_count
    assert outcomes == {True, False}
