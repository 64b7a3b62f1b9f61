"""Mistakes and extremes, and the memory of worlds."""

import pytest

from leakfree_envs.engines.batch import lend_storage
from leakfree_envs.pooling import Scope
from leakfree_envs.pooling.pool import stats_by_name
from tests.engines.batch import table
from tests.engines.batch.scenes import TIME_STEP, Ours, Scene, built, perform

GROUND, EDGE = ("add_ground_body",), ("add_edge", (-1, 0), (1, 0), 0.2)
BODY, BOX = ("add_body", (0, 0), 0), ("add_box", (1, 1), 1, 0.2)


def hinge(a, b, upper=1.0):
    return "add_joint", table.Joint(a, b, (0, 0), (0, 0), 0, 0, upper, 0, 0)


def stepped(*calls):
    world = Ours()
    perform([("clear", (0, -10), TIME_STEP), *calls], world)
    table.step([world])
    return world


BAD_LAYOUTS = {
    "too many bodies": [BODY] * 7,
    "too many fixtures": [BODY, *[BOX] * 11],
    "too much ground": [GROUND, *[EDGE] * 4097],
    "too many corners": [BODY, ("add_polygon", [(i, i * i) for i in range(9)], 1, 0)],
    "a flat polygon": [BODY, ("add_polygon", [(0, 0), (1, 1), (2, 2)], 1, 0)],
    "a polygon of one point": [GROUND, ("add_ground_polygon", [(1, 1)] * 4, 0, 0)],
    "a fixture with no body": [BOX],
    "an edge with no body": [EDGE],
    "ground after the figure": [BODY, GROUND, EDGE],
    "a loose body": [BODY, BODY],
    "a loop beside a loose body": [BODY, BODY, BODY, hinge(1, 2), hinge(2, 1)],
    "a hinge to nothing": [BODY, hinge(0, 1)],
    "a welded hinge": [BODY, BODY, hinge(0, 1, upper=0.01)],
}


@pytest.mark.parametrize("calls", BAD_LAYOUTS.values(), ids=BAD_LAYOUTS)
def test_a_bad_layout_is_a_fault(calls):
    assert stepped(*calls).state.fault == table.BAD_LAYOUT


def test_contacts_grow_up_to_the_limit_and_none_is_dropped():
    assert stepped(GROUND, *[EDGE] * 2048, BODY, BOX).state.event_count == 2048
    assert stepped(GROUND, *[EDGE] * 2049, BODY, BOX).state.fault == table.CROWDED


def test_a_world_that_diverges_is_stopped_and_does_not_disturb_its_pack():
    wild, *beside = (built(Scene(seed, bodies=3)) for seed in range(4))
    apart = [built(Scene(seed, bodies=3)) for seed in range(1, 4)]
    for _ in range(2):
        wild.apply_force_to_center(0, (3e38, 3e38), True)
    for _ in range(60):
        table.step([wild, *beside])
        table.step(apart)
    assert wild.state.fault == table.DIVERGED
    assert [world.save() for world in beside] == [world.save() for world in apart]


def test_densities_that_give_no_usable_mass_change_nothing():
    world = stepped(BODY, BOX)
    world.set_material(0, 3e38, 0.2)
    assert not world.reset_mass(0)
    assert world.state.bodies[0].mass == 4


def test_storage_is_reused_and_a_large_one_gives_most_back():
    with Scope() as scope:
        first = lend_storage(scope, worlds=1000, threads=2)
        assert (first.world_count, first.scratch_count) == (1000, 2)
        lent = stats_by_name()["batch storage"].live
    assert (first.world_count, first.scratch_count) == (32, 0)
    assert stats_by_name()["batch storage"].live == lent - 1
    with Scope() as scope:
        assert lend_storage(scope, worlds=3) is first
        assert first.world_count == 3
