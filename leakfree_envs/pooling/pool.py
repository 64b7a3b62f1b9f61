"""A pool that lends out native objects and destroys each of them exactly once."""

import contextlib
import dataclasses
import functools
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np

from leakfree_envs.stored_names import look_up, public

T = TypeVar("T")


@public("leakfree_envs")
class PoolError(RuntimeError):
    """A pool or a scope was misused. It is left as it was."""


@public("leakfree_envs")
@dataclasses.dataclass(frozen=True)
class PoolStats:
    """A pool's counts in this process: `created == live + idle + destroyed`."""

    created: int = 0
    reused: int = 0
    live: int = 0
    idle: int = 0
    destroyed: int = 0


_NOTHING: Any = object()


class Loan:
    """A pool's record of one object, from before it is lent until it is idle or destroyed.

    Python raises KeyboardInterrupt only at a call or at the end of a loop. So an object moves
    between a loan and the idle ones with no call in between, and is never on neither record.
    """

    __slots__ = ("key", "lent", "over", "resource")

    def __init__(self) -> None:
        self.resource = _NOTHING
        self.key: Hashable = None
        self.lent = False  # the borrower has got the object
        self.over = False  # nobody will use or return it, so close() may destroy it


@public("leakfree_envs")
class ResourcePool(Generic[T]):
    """Keeps released objects for the next borrower, and destroys those it has no room for.

    Any thread may call any method. Hooks run outside the pool's lock, so they may be slow and may
    use other pools. A forked child starts with an empty pool: what the parent made is neither
    lent nor destroyed there, since the parent may still be using the handle behind it.

    Args:
        create: Makes an object.
        destroy: Frees one. Leave it out if dropping the last reference is enough.
        reset: Cleans an object on its way back in. If it raises, the object is destroyed.
        max_idle: How many released objects to keep. With 0, nothing is ever reused.
        name: Names the pool in errors and in the soak's report.
    """

    _closed = True  # until __init__ has succeeded, for __del__

    def __init__(
        self,
        create: Callable[[], T],
        destroy: Callable[[T], object] | None = None,
        reset: Callable[[T], object] | None = None,
        max_idle: int = 64,
        *,
        name: str | None = None,
    ) -> None:
        for role, hook in (("create", create), ("destroy", destroy), ("reset", reset)):
            if not callable(hook) and (hook is not None or role == "create"):
                raise TypeError(f"{role} must be callable, not {hook!r}")
        if not isinstance(max_idle, int) or max_idle < 0:
            raise ValueError(f"max_idle must be a whole number, 0 or more, not {max_idle!r}")
        self._create = create
        self._destroy = destroy
        self._reset = reset
        self._max_idle = max_idle
        self._name = name or getattr(create, "__qualname__", type(create).__qualname__)
        self._inherited_live: dict[Hashable, Loan] = {}
        self._start_empty()
        self._closed = False
        _pools[id(self)] = self

    def _start_empty(self) -> None:
        # Re-entrant, because the collector can finalize a dropped env in the middle of a call.
        self._lock = threading.RLock()
        self._loans: dict[Loan, None] = {}
        self._live: dict[Hashable, Loan] = {}  # those whose borrower has the object
        self._idle: dict[Hashable, T] = {}
        self._reused = self._destroyed = 0

    @property
    def stats(self) -> PoolStats:
        with self._lock:
            # An object whose reset hook is still running counts as live.
            live = sum(loan.resource is not _NOTHING for loan in list(self._loans))
            idle, destroyed = len(self._idle), self._destroyed
            return PoolStats(live + idle + destroyed, self._reused, live, idle, destroyed)

    @property
    def closed(self) -> bool:
        return self._closed

    def acquire(self) -> T:
        """Lend the most recently released object, or a new one."""
        return self._lend(Loan())

    def release(self, resource: T) -> None:
        """Take `resource` back. A pool that is full or closed destroys it."""
        self._end(self._loan_of(resource))

    def discard(self, resource: T) -> None:
        """Take `resource` back and destroy it: for one that is broken."""
        self._end(self._loan_of(resource), reuse=False)

    @contextlib.contextmanager
    def lease(self) -> Iterator[T]:
        """Lend an object for the length of a `with` block."""
        loan = Loan()
        try:
            yield self._lend(loan)
        finally:
            try:
                if loan.lent:
                    self._end(loan)
            finally:
                loan.over = True

    def close(self) -> None:
        """Destroy the idle objects now, and the lent ones as they come back. Idempotent.

        It also destroys those that an interrupt stranded on their way in or out.
        """
        with self._lock:
            self._closed = True
            while self._idle:
                self._borrow_idle(Loan(), over=True)
            unowned = [loan for loan in list(self._loans) if loan.over]
        with contextlib.ExitStack() as disposals:  # goes on past a hook that raises
            for loan in reversed(unowned):
                disposals.callback(self._dispose, loan)

    def __enter__(self) -> "ResourcePool[T]":
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<ResourcePool {self._name!r}{', closed' if self._closed else ''}: {self.stats}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # A class sent to a worker by value takes its module's pools along: they arrive empty.
        settings = (self._create, self._destroy, self._reset, self._max_idle)
        return functools.partial(ResourcePool, name=self._name), settings

    def __del__(self, _exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if self._closed or _exiting() or not self._idle or self._destroy is None:
            return
        self.close()
        warnings.warn(f"pool {self._name!r} was dropped without close()", ResourceWarning, 2)

    def _has_room(self) -> bool:
        return not self._closed and len(self._idle) < self._max_idle

    def _lend(self, loan: Loan) -> T:
        try:
            with self._lock:
                if self._closed:
                    raise PoolError(f"cannot acquire from pool {self._name!r}: it is closed")
                if self._idle:
                    self._borrow_idle(loan)
                    self._reused += 1
                else:
                    self._loans[loan] = None
            if loan.key is None:
                loan.resource = self._create()
                self._admit(loan)
        except BaseException:
            loan.over = True
            self._dispose(loan)
            raise
        loan.lent = True
        resource: T = loan.resource
        return resource

    def _borrow_idle(self, loan: Loan, *, over: bool = False) -> None:
        key = next(reversed(self._idle))
        loan.resource, loan.key, loan.over = self._idle[key], key, over
        del self._idle[key]
        self._loans[loan] = None
        self._live[key] = loan

    def _admit(self, loan: Loan) -> None:
        key = identity(loan.resource)
        with self._lock:
            if key in self._live or key in self._idle:
                resource, loan.resource = loan.resource, _NOTHING
                raise PoolError(
                    f"create() of pool {self._name!r} returned {resource!r}, which the pool "
                    "already holds: it must make a new object on every call"
                )
            loan.key = key
            self._live[key] = loan

    def _loan_of(self, resource: T) -> Loan:
        key = identity(resource)
        with self._lock:
            loan = self._live.get(key) or self._inherited_live.get(key)
            if loan is None:
                raise self._not_on_loan(resource)
        return loan

    def _not_on_loan(self, resource: T) -> PoolError:
        if identity(resource) in self._idle:
            return PoolError(f"{resource!r} was already released to pool {self._name!r}")
        return PoolError(
            f"{resource!r} is not on loan from pool {self._name!r}: "
            "it came from elsewhere, or was already released"
        )

    def _end(self, loan: Loan, *, reuse: bool = True) -> None:
        taken_back = False
        try:
            with self._lock:
                if self._live.get(loan.key) is loan:
                    del self._live[loan.key]
                    taken_back = True
                elif self._inherited_live.get(loan.key) is loan:
                    del self._inherited_live[loan.key]
                else:
                    raise self._not_on_loan(loan.resource)
            if taken_back and reuse and self._has_room():
                if self._reset is not None:
                    self._reset(loan.resource)
                with self._lock:
                    if self._has_room():
                        self._idle[loan.key] = loan.resource
                        del self._loans[loan]
        finally:
            if taken_back:
                loan.over = True
                if loan in self._loans:
                    self._dispose(loan)

    def _dispose(self, loan: Loan) -> None:
        doomed = _NOTHING
        try:
            with self._lock:
                if self._live.get(loan.key) is loan:
                    del self._live[loan.key]
                if loan in self._loans:
                    del self._loans[loan]
                    doomed = loan.resource
                    self._destroyed += doomed is not _NOTHING
        finally:
            if doomed is not _NOTHING and self._destroy is not None:
                self._destroy(doomed)

    def _disown_after_fork(self) -> None:
        kept_for_parent.extend([*self._loans, *self._idle.values()])
        self._inherited_live.update(self._live)
        self._start_empty()


_pools: "weakref.WeakValueDictionary[int, ResourcePool[Any]]" = weakref.WeakValueDictionary()
# Dropping these in a child would run their finalizers on the parent's handles.
kept_for_parent: list[object] = []


def stats_by_name() -> dict[str, PoolStats]:
    """The statistics of every pool in this process, summed over pools that share a name."""
    totals: dict[str, PoolStats] = {}
    for pool in _existing_pools():
        so_far = dataclasses.astuple(totals.get(pool._name, PoolStats()))
        counts = zip(so_far, dataclasses.astuple(pool.stats), strict=True)
        totals[pool._name] = PoolStats(*map(sum, counts))
    return totals


def _existing_pools() -> list[ResourcePool[Any]]:
    return [pool for reference in _pools.valuerefs() if (pool := reference()) is not None]


__getattr__ = functools.partial(look_up, __name__)


def identity(resource: object) -> Hashable:
    # Handles such as descriptors and pybullet's ids are the same resource when they are equal.
    if isinstance(resource, int | str | bytes | np.integer):
        return (resource,)
    return id(resource)


def _disown_all_after_fork() -> None:
    for pool in _existing_pools():
        pool._disown_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all_after_fork)
