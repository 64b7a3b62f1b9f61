import contextlib

import gymnasium as gym
import pytest

from leakfree_envs.engines import panda3d as engine
from leakfree_envs.engines.panda3d.terrain import DEFAULT_BUDGET


@pytest.fixture
def make():
    """Makes envs, and closes them after the test."""
    pytest.importorskip("panda3d")
    with contextlib.ExitStack() as cleanups:
        cleanups.callback(engine.set_terrain_cache_size, DEFAULT_BUDGET)
        yield lambda **options: cleanups.enter_context(
            gym.make("LeakFreeTerrainDrive-v0", **options)
        )
