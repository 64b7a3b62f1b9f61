"""The engine against the installed Box2D, on random worlds and on every width."""

import numpy as np
import pytest

from leakfree_envs.engines.batch import _engine
from tests.engines.batch import table
from tests.engines.batch.scenes import Reference, Scene, built, perform

FIGURES = [None, 3, 5, 5]  # worlds with the same figure share packs, and the rest go alone


def compare(seeds, steps):
    """Give how many contact events, and how many steps asleep, were found equal."""
    scenes = [Scene(seed, FIGURES[seed % 4]) for seed in seeds]
    references = [built(scene, Reference) for scene in scenes]
    batches = {width: [built(scene) for scene in scenes] for width in _engine.widths()}
    events = asleep = 0
    for step in range(steps):
        for scene, reference, *ours in zip(scenes, references, *batches.values(), strict=True):
            perform(scene.disturbances(), reference, *ours)
            reference.step()
        expected = [reference.read() for reference in references]
        for width, batch in batches.items():
            _engine.use_width(width)
            table.step(batch)
            for seed, world, reading in zip(seeds, batch, expected, strict=True):
                assert world.read() == reading, f"seed {seed}, step {step}, width {width}"
        events += sum(len(happened) for _, happened in expected)
        asleep += sum(not bodies[0][-1] for bodies, _ in expected)
    for worlds in zip(*batches.values(), strict=True):
        assert len({world.save() for world in worlds}) == 1
    return events, asleep


def test_random_worlds_equal_box2d_on_every_width():
    events, asleep = compare(range(40), steps=250)
    assert events > 1000
    assert asleep > 100


@pytest.mark.slow
def test_many_more_random_worlds_equal_box2d():
    events, asleep = compare(range(100, 400), steps=250)
    assert events > 10_000
    assert asleep > 1000


def test_a_world_does_not_depend_on_the_size_of_its_batch():
    scenes = [Scene(seed, bodies=3) for seed in range(300)]  # more than are sorted together
    together, alone = [built(s) for s in scenes], [built(s) for s in scenes]
    for _ in range(60):
        table.step(together)
        for world in alone:
            table.step([world])
    assert [world.save() for world in together] == [world.save() for world in alone]


def test_a_cleared_world_equals_a_new_one():
    used, new = built(Scene(1, bodies=6)), built(Scene(2))
    for _ in range(80):
        table.step([used])
    perform(Scene(2).calls, used)
    for _ in range(80):
        table.step([used, new])
    assert used.save() == new.save()


def rotations(width, angles):
    _engine.use_width(width)
    results = np.empty((2, len(angles)), np.float32)
    _engine.rotations(angles, *results)
    return results


@pytest.mark.parametrize("width", _engine.widths()[1:])
def test_sines_in_lanes_are_the_c_librarys(width):
    rng = np.random.default_rng(0)
    eighths = (np.arange(-160, 160) * np.pi / 4).astype(np.float32)  # where the method changes
    beside = eighths.view(np.int32)[:, None] + np.arange(64, dtype=np.int32) - 32
    angles = np.concatenate(
        [
            rng.uniform(-4, 4, 2**19).astype(np.float32),
            rng.uniform(-130, 130, 2**19).astype(np.float32),
            rng.integers(0, 2**32, 2**16, np.uint32).view(np.float32),
            beside.ravel().view(np.float32),
        ]
    )
    np.testing.assert_array_equal(rotations(width, angles), rotations("single", angles))


def test_an_unknown_width_is_refused():
    with pytest.raises(ValueError, match=r"single.*not 'mmx'"):
        _engine.use_width("mmx")
