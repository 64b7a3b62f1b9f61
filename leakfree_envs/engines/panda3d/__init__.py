"""Panda3D without ShowBase: one shared offscreen renderer, and terrain cached under a budget.

Importing this module loads nothing of Panda3D. The renderer starts on the first `render()`.
"""

from leakfree_envs.engines.panda3d.rendering import collect_states, render, shutdown
from leakfree_envs.engines.panda3d.terrain import (
    Terrain,
    acquire_terrain,
    set_terrain_cache_size,
    terrain_cache_stats,
)

__all__ = [
    "Terrain",
    "acquire_terrain",
    "collect_states",
    "render",
    "set_terrain_cache_size",
    "shutdown",
    "terrain_cache_stats",
]
