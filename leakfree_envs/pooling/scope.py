"""A list of things to undo, in the reverse of the order in which they were done."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from leakfree_envs.pooling.pool import PoolError, ResourcePool, identity, kept_for_parent

T = TypeVar("T")
P = ParamSpec("P")


class _Cleanup(NamedTuple):
    run: "functools.partial[Any]"
    pid: int
    lender: ResourcePool[Any] | None = None


class Scope:
    """Owns pooled objects and clean-up calls until it is released.

    Releasing goes newest first and runs every clean-up exactly once, even when some raise; the
    error then reaches the caller. `len(scope)` is the number of clean-ups still to run. A scope
    belongs to one thread at a time, as its env does.
    """

    def __init__(self) -> None:
        self._cleanups: list[_Cleanup] = []
        self._closed = False

    @property
    def closed(self) -> bool:
        return self._closed

    def acquire(self, pool: ResourcePool[T]) -> T:
        """Borrow an object from `pool` until this scope is released."""
        self._require_open()
        resource = pool.acquire()
        self._cleanups.append(
            _Cleanup(functools.partial(pool.release, resource), os.getpid(), pool)
        )
        return resource

    def discard(self, resource: object) -> None:
        """Have its pool destroy an object that this scope acquired: for one that is broken."""
        for index, (release, _, lender) in enumerate(self._cleanups):
            if lender is not None and identity(release.args[0]) == identity(resource):
                del self._cleanups[index]
                lender.discard(resource)
                return
        raise PoolError(f"{resource!r} is not held by this scope")

    def defer(self, cleanup: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Call `cleanup(*args, **kwargs)` when this scope is released."""
        if not callable(cleanup):
            raise TypeError(
                f"defer() takes a function and its arguments, not {cleanup!r}: "
                "write defer(free, handle), not defer(free(handle))"
            )
        self._require_open()
        self._cleanups.append(_Cleanup(functools.partial(cleanup, *args, **kwargs), os.getpid()))

    def release(self) -> None:
        """Release everything. The scope can be filled again."""
        cleanups, self._cleanups = self._cleanups, []
        try:
            while cleanups:
                cleanups.pop().run()
        except BaseException:
            with contextlib.ExitStack() as rest:  # which runs them all, and chains their errors
                for cleanup in cleanups:
                    rest.callback(cleanup.run)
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

    def _set_aside_inherited(self) -> None:
        """Never run, and never drop, what was added before a fork."""
        inherited = [cleanup for cleanup in self._cleanups if cleanup.pid != os.getpid()]
        kept_for_parent.extend(inherited)
        del self._cleanups[: len(inherited)]

    def _reopen(self) -> None:
        self._closed = False

    def _require_open(self) -> None:
        if self._closed:
            raise PoolError("this scope is closed; an env's scopes open again on reset()")
