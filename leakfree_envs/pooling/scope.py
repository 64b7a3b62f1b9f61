"""A list of things to undo, in the reverse of the order in which they were done."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from leakfree_envs.pooling.pool import PoolError, ResourcePool

T = TypeVar("T")
P = ParamSpec("P")


class Scope:
    """Owns pooled objects and clean-up calls until it is released.

    Releasing goes newest first and runs every clean-up exactly once, even when some raise; the
    error then reaches the caller. `len(scope)` is the number of clean-ups still to run. A scope
    belongs to one thread at a time, as its env does.
    """

    def __init__(self) -> None:
        self._cleanups: list[Callable[[], object]] = []
        self._closed = False

    @property
    def closed(self) -> bool:
        return self._closed

    def acquire(self, pool: ResourcePool[T]) -> T:
        """Borrow an object from `pool` until this scope is released."""
        self._require_open()
        resource = pool.acquire()
        self._cleanups.append(functools.partial(pool.release, resource))
        return resource

    def defer(self, cleanup: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Call `cleanup(*args, **kwargs)` when this scope is released."""
        if not callable(cleanup):
            raise TypeError(
                f"defer() takes a function and its arguments, not {cleanup!r}: "
                "write defer(free, handle), not defer(free(handle))"
            )
        self._require_open()
        self._cleanups.append(functools.partial(cleanup, *args, **kwargs))

    def release(self) -> None:
        """Release everything. The scope can be filled again."""
        cleanups, self._cleanups = self._cleanups, []
        try:
            while cleanups:
                cleanups.pop()()
        except BaseException:
            with contextlib.ExitStack() as rest:  # which runs them all, and chains their errors
                for cleanup in cleanups:
                    rest.callback(cleanup)
                raise

    def close(self) -> None:
        """Release everything and accept nothing more. Idempotent."""
        self._closed = True
        self.release()

    def __len__(self) -> int:
        return len(self._cleanups)

    def __bool__(self) -> bool:
        return True  # or `scope or Scope()` would replace an empty one

    def __enter__(self) -> "Scope":
        self._require_open()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        if self._cleanups:
            raise TypeError(
                "cannot copy or pickle a Scope that owns resources: both copies would release "
                "them. An env can use gymnasium.utils.EzPickle to be made anew instead"
            )
        return {"_cleanups": [], "_closed": self._closed}

    def _reopen(self) -> None:
        self._closed = False

    def _require_open(self) -> None:
        if self._closed:
            raise PoolError("this scope is closed; an env's scopes open again on reset()")
