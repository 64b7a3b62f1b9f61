"""Gymnasium environments whose memory stays flat, and tools for the leaks in others.

Importing the package registers its ids. The names below load on first use, so that no program
pays for an engine or a tool that it doesn't touch.
"""

import importlib as _importlib
import typing as _typing

from leakfree_envs import registration as _registration
from leakfree_envs import stored_names as _stored_names

if _typing.TYPE_CHECKING:
    from leakfree_envs.diagnosis.monitor import MemoryMonitor
    from leakfree_envs.diagnosis.soak import soak
    from leakfree_envs.engines.panda3d import set_terrain_cache_size
    from leakfree_envs.fixes import patch, unpatch
    from leakfree_envs.fixes.reclaim import ReclaimMemory
    from leakfree_envs.pooling import PooledEnv, PoolError, PoolStats, ResourcePool, Scope
    from leakfree_envs.recycling import Recycled, RecycledVectorEnv
    from leakfree_envs.relaunching.checkpoints import Checkpoints
    from leakfree_envs.relaunching.errors import CheckpointError

__version__ = "0.1.0"

__all__ = [
    "CheckpointError",
    "Checkpoints",
    "MemoryMonitor",
    "PoolError",
    "PoolStats",
    "PooledEnv",
    "ReclaimMemory",
    "Recycled",
    "RecycledVectorEnv",
    "ResourcePool",
    "Scope",
    "patch",
    "set_terrain_cache_size",
    "soak",
    "unpatch",
]

_HOMES = {
    "CheckpointError": "relaunching.errors",
    "Checkpoints": "relaunching.checkpoints",
    "MemoryMonitor": "diagnosis.monitor",
    "PoolError": "pooling",
    "PoolStats": "pooling",
    "PooledEnv": "pooling",
    "ReclaimMemory": "fixes.reclaim",
    "Recycled": "recycling",
    "RecycledVectorEnv": "recycling",
    "ResourcePool": "pooling",
    "Scope": "pooling",
    "patch": "fixes",
    "set_terrain_cache_size": "engines.panda3d",
    "soak": "diagnosis.soak",
    "unpatch": "fixes",
}

if not _typing.TYPE_CHECKING:  # hidden, so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> object:
        if name in ("jax", "testing"):
            return _importlib.import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__", "testing"]


_registration.register_all()
_stored_names.open_old_names()
