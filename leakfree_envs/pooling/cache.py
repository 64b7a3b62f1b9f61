"""A cache that shares native objects by key, and frees the stalest to stay within a budget."""

import collections
import contextlib
import dataclasses
import os
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from leakfree_envs.pooling.scope import Scope

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class CacheStats:
    """What a cache holds now, and how its requests have gone."""

    budget: int
    nbytes: int
    entries: int
    in_use: int
    hits: int
    misses: int
    evictions: int


@dataclasses.dataclass
class _Entry(Generic[T]):
    value: T
    nbytes: int
    users: int = 0
    keep: bool = False


class BudgetCache(Generic[T]):
    """Lends one value per key to any number of scopes at once.

    While the total size is over the budget, the value released longest ago is destroyed. A value
    that some scope holds is never destroyed, so values in use can exceed the budget.

    Any thread may call any method, and hooks run outside the lock. A forked child keeps its copy
    of the values, which must therefore be plain memory, not handles shared with the parent.
    """

    def __init__(
        self, budget: int, size_of: Callable[[T], int], destroy: Callable[[T], object]
    ) -> None:
        self._budget = budget
        self._size_of = size_of
        self._destroy = destroy
        # Re-entrant, because the collector can finalize a dropped env in the middle of a call.
        self._lock = threading.RLock()
        self._entries: dict[Hashable, _Entry[T]] = {}
        self._idle_keys: collections.OrderedDict[Hashable, None] = collections.OrderedDict()
        self._nbytes = self._hits = self._misses = self._evictions = 0
        _caches.add(self)

    @property
    def stats(self) -> CacheStats:
        with self._lock:
            return CacheStats(
                budget=self._budget,
                nbytes=self._nbytes,
                entries=len(self._entries),
                in_use=len(self._entries) - len(self._idle_keys),
                hits=self._hits,
                misses=self._misses,
                evictions=self._evictions,
            )

    def acquire(
        self, scope: Scope, key: Hashable, create: Callable[[], T], *, keep: bool = True
    ) -> T:
        """The value under `key`, made by `create()` if need be, until `scope` is released.

        A value that nobody asked to `keep` is destroyed as soon as its last user lets go.
        """
        value = self._lend(key, create, keep)
        try:
            scope.defer_always(self._release, key)
        except BaseException:
            self._release(key)
            raise
        self._shrink_to(self._budget)
        return value

    def set_budget(self, budget: int) -> None:
        self._budget = budget
        self._shrink_to(budget)

    def clear(self) -> None:
        """Destroy every value that is not in use."""
        self._shrink_to(-1)

    def _lend(self, key: Hashable, create: Callable[[], T], keep: bool) -> T:
        with self._lock:
            if (entry := self._pin(key, keep)) is not None:
                self._hits += 1
                return entry.value
        value = create()
        fresh = _Entry(value, self._size_of(value), users=1, keep=keep)
        with self._lock:
            self._misses += 1
            if (entry := self._pin(key, keep)) is None:
                self._entries[key] = fresh
                self._nbytes += fresh.nbytes
                return value
        self._destroy(value)  # another thread made the same value meanwhile
        return entry.value

    def _pin(self, key: Hashable, keep: bool) -> _Entry[T] | None:
        entry = self._entries.get(key)
        if entry is not None:
            entry.users += 1
            entry.keep |= keep
            self._idle_keys.pop(key, None)
        return entry

    def _release(self, key: Hashable) -> None:
        with self._lock:
            entry = self._entries[key]
            entry.users -= 1
            if entry.users:
                return
            if entry.keep:
                self._idle_keys[key] = None
            else:
                self._forget(key)
        if entry.keep:
            self._shrink_to(self._budget)
        else:
            self._destroy(entry.value)

    def _shrink_to(self, budget: int) -> None:
        if self._nbytes <= budget:
            return
        # The stack unwinds after the lock is let go, and goes on past a hook that raises.
        with contextlib.ExitStack() as disposals, self._lock:
            while self._nbytes > budget and self._idle_keys:
                key, _ = self._idle_keys.popitem(last=False)
                disposals.callback(self._destroy, self._forget(key))
                self._evictions += 1

    def _forget(self, key: Hashable) -> T:
        entry = self._entries.pop(key)
        self._nbytes -= entry.nbytes
        return entry.value


_caches: "weakref.WeakSet[BudgetCache[Any]]" = weakref.WeakSet()


def _unlock_after_fork() -> None:
    # The thread that held a lock at the fork does not exist in the child.
    for cache in _caches:
        cache._lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_after_fork)
