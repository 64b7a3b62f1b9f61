"""Lends the memory of worlds to a scope."""

from leakfree_envs.engines.batch._engine import Storage
from leakfree_envs.pooling import ResourcePool, Scope

_IDLE_WORLDS = 32  # under 2 MB: a large batch gives the rest back when it is closed


def _trim(storage: Storage) -> None:
    storage.resize(min(storage.world_count, _IDLE_WORLDS), threads=0)


def _free(storage: Storage) -> None:
    storage.resize(0, threads=0)


_storages = ResourcePool(Storage, _free, _trim, max_idle=4, name="batch storage")


def lend_storage(scope: Scope, worlds: int, threads: int = 1) -> Storage:
    """Empty worlds, and a scratch for each thread. Don't touch them once `scope` is released."""
    storage = scope.acquire(_storages)
    storage.resize(worlds, threads)
    return storage
