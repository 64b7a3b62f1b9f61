"""Terrain that every env in the process shares, cached by key under one byte budget."""

import dataclasses
import numbers
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from leakfree_envs.pooling import Scope
from leakfree_envs.pooling.cache import BudgetCache, CacheStats
from leakfree_envs.stored_names import public
from leakfree_envs.units import parse_size

# Small enough to fill within seconds, so that a memory graph levels off early.
DEFAULT_BUDGET = parse_size("16MB")
# What the objects around the arrays take. It also bounds a cache of terrains that claim no bytes.
_TERRAIN_OVERHEAD = 4000
_GEOM_OVERHEAD = 2000


@public("leakfree_envs.engines.panda3d")
@dataclasses.dataclass(kw_only=True, eq=False)
class Terrain:
    """What one key stands for. Envs share it, so none of them may change it.

    Attributes:
        node: The `NodePath` to draw, if any. Its vertices and textures count against the budget.
        shapes: Bullet collision shapes. Bodies belong to one world, so each episode makes its own.
        data: Anything else that was generated with it.
        extra_bytes: The size of `shapes` and `data`, which cannot be measured from outside.
    """

    node: Any = None
    shapes: Sequence[Any] = ()
    data: Any = None
    extra_bytes: int = 0


@public("leakfree_envs.engines.panda3d")
def acquire_terrain(
    scope: Scope, key: Hashable, build: Callable[[], Terrain], *, keep: bool = True
) -> Terrain:
    """The terrain under `key`, from the cache or from `build()`, until `scope` is released.

    `key` must tell apart everything that changes the terrain, the kind of env included. Pass
    `keep=False` for a terrain that will not be asked for again: it is freed on release.
    """
    if not isinstance(scope, Scope):
        raise TypeError(f"scope must be a Scope, such as an env's episode_scope, not {scope!r}")
    if not callable(build):
        raise TypeError(f"build must be a function that returns a Terrain, not {build!r}")
    return cache.acquire(scope, key, build, keep=keep)


@public("leakfree_envs.engines.panda3d")
def set_terrain_cache_size(size: str | float) -> None:
    """Set this process's budget for terrain, in bytes or like `"256MB"`, and free any excess."""
    cache.set_budget(parse_size(size))


@public("leakfree_envs.engines.panda3d")
def terrain_cache_stats() -> CacheStats:
    """The cache's `budget`, `nbytes`, `entries`, `in_use`, `hits`, `misses` and `evictions`."""
    return cache.stats


def _size_of(terrain: Terrain) -> int:
    if not isinstance(terrain, Terrain):
        raise TypeError(f"build() must return a Terrain, not {terrain!r}")
    if not isinstance(terrain.extra_bytes, numbers.Integral) or terrain.extra_bytes < 0:
        raise ValueError(f"extra_bytes must be a whole number, 0 or more: {terrain.extra_bytes!r}")
    node_bytes = 0 if terrain.node is None else _size_of_node(terrain.node)
    return _TERRAIN_OVERHEAD + int(terrain.extra_bytes) + node_bytes


def _size_of_node(root: Any) -> int:
    if not hasattr(root, "find_all_matches") or root.is_empty():
        raise TypeError(f"a Terrain's node must be a NodePath that is not empty, not {root!r}")
    total: int = sum(texture.estimate_texture_memory() for texture in root.find_all_textures())
    nodes = [path.node() for path in root.find_all_matches("**")]
    for geom in (geom for node in nodes if node.is_geom_node() for geom in node.get_geoms()):
        parts = (geom.get_vertex_data(), *geom.get_primitives())
        total += _GEOM_OVERHEAD + sum(part.get_num_bytes() for part in parts)
    return total


def _free(terrain: Terrain) -> None:
    # Panda3D frees by reference count, so cut every link that a careless user may have left.
    node = terrain.node
    terrain.node, terrain.shapes, terrain.data = None, (), None
    if node is not None and not node.is_empty():
        for parent in node.node().get_parents():
            parent.remove_child(node.node())


cache = BudgetCache(DEFAULT_BUDGET, _size_of, _free)
