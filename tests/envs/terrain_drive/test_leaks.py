"""With a camera, memory is flat. benchmarks/terrain_memory.py runs the same meters for longer.

Each measurement has a process to itself, since freed memory that others left would hide growth.
"""

import json

import pytest

from tests.envs.terrain_drive.meters import Growth
from tests.support import FLAT, run_python

pytest.importorskip("panda3d")

MAX_HEAP, MAX_RSS, MAX_STATES = 256, 8000, 0.05


def measure(call, sabotage=""):
    code = "\n".join(
        [
            "import json",
            "from tests.envs.terrain_drive.meters import *",
            sabotage,
            f"print(json.dumps({call}))",
        ]
    )
    return Growth(*json.loads(run_python(code, timeout=580)))


def assert_flat(growth):
    assert growth.heap < MAX_HEAP, growth
    assert growth.rss < MAX_RSS, growth
    assert growth.states < MAX_STATES, growth


def slow(call):
    return pytest.param(call, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "call",
    [
        "cycles(200)",
        "steps(400)",
        slow("cycles(1000)"),
        slow("cycles(400, 'egl')"),
        slow("steps(2000, 'egl')"),
    ],
)
def test_nothing_is_lost_on_a_cycle_or_a_step(call):
    growth = measure(call)
    assert_flat(growth)
    assert growth.usual_heap < FLAT, growth


@pytest.mark.slow
def test_new_seeds_are_flat_once_the_cache_is_full():
    assert_flat(measure("new_seeds(200)"))


@pytest.mark.slow
def test_nothing_is_lost_on_a_new_seed():
    growth = measure("new_seeds(5000)")
    assert_flat(growth)
    assert growth.heap < FLAT, growth


@pytest.mark.parametrize("freed", [True, False])
def test_the_meters_count_what_panda3d_holds_and_not_what_it_once_held(freed):
    sabotage = f"""
from panda3d.core import PTA_uchar
calls, kept = itertools.count(), []

def operation():
    if next(calls) == 50:
        kept.extend(PTA_uchar.empty_array(50_000) for _ in range(100))
        [bytes(50_000) for _ in range(400)]  # so that malloc has to grow too
        if {freed}:
            kept.clear()
"""
    growth = measure("growth(operation, 100, 'software', warmup=1)", sabotage)
    assert growth.heap < MAX_HEAP if freed else growth.heap > 100 * MAX_HEAP


@pytest.mark.slow
def test_the_meters_catch_a_cache_with_no_bound():
    growth = measure("new_seeds(20)", sabotage="engine.set_terrain_cache_size('1TB')")
    assert growth.heap > 100 * MAX_HEAP
    assert growth.rss > 100 * MAX_RSS


def test_the_meters_catch_states_that_are_never_collected():
    sabotage = """
from leakfree_envs.engines.panda3d import rendering, vehicle
rendering.collect_states = vehicle.collect_states = lambda: None
"""
    assert measure("steps(100)", sabotage).states > 100 * MAX_STATES


def test_the_meters_catch_envs_that_are_never_let_go():
    sabotage = """
from leakfree_envs.envs.terrain_drive import TerrainDrive
open_envs = []
TerrainDrive.close = lambda env: open_envs.append(env)
"""
    assert measure("cycles(20)", sabotage).heap > 100 * MAX_HEAP
