"""A list of things to undo, in the reverse of the order in which they were done."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from leakfree_envs.pooling.pool import Loan, PoolError, ResourcePool, identity, kept_for_parent
from leakfree_envs.stored_names import public

T = TypeVar("T")
P = ParamSpec("P")


class _Cleanup(NamedTuple):
    run: "functools.partial[Any]"
    pid: int
    lender: ResourcePool[Any] | None = None
    loan: Loan | None = None
    in_any_process: bool = False


@public("leakfree_envs")
class Scope:
    """Owns pooled objects and clean-up calls until it is released.

    Releasing goes newest first and runs every clean-up exactly once, even when some raise; the
    error then reaches the caller. `len(scope)` is the number of clean-ups still to run. A scope
    belongs to one thread at a time, as its env does. A forked child leaves what was added before
    the fork to the parent, unless it was added by `defer_always`.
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
        # Noted first, so that no interrupt can come between the loan and the note.
        loan = Loan()
        cleanup = _Cleanup(functools.partial(pool._end, loan), os.getpid(), pool, loan)
        try:
            self._cleanups.append(cleanup)
            return pool._lend(loan)
        except BaseException:
            if not loan.lent:
                self._cleanups = [other for other in self._cleanups if other is not cleanup]
            raise

    def discard(self, resource: object, pool: ResourcePool[Any] | None = None) -> None:
        """Have its pool destroy an object that this scope acquired: for one that is broken.

        Name the `pool` if two pools can lend equal handles, such as the integer 0.
        """
        held = {
            lender: (index, loan)
            for index, (_, _, lender, loan, _) in enumerate(self._cleanups)
            if lender and loan and pool in (None, lender)
            if identity(loan.resource) == identity(resource)
        }
        if not held:
            source = "" if pool is None else f" from pool {pool._name!r}"
            raise PoolError(f"{resource!r} is not held by this scope{source}")
        if len(held) > 1:
            names = " and ".join(repr(lender._name) for lender in held)
            raise PoolError(
                f"{resource!r} is ambiguous: this scope holds it from the pools {names}. "
                "Name the pool, as in discard(handle, pool)"
            )
        [(lender, (index, loan))] = held.items()
        try:
            del self._cleanups[index]
            lender._end(loan, reuse=False)
        finally:
            loan.over = True

    def defer(self, cleanup: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Call `cleanup(*args, **kwargs)` when this scope is released, in this process."""
        self._add(cleanup, args, kwargs, in_any_process=False)

    def defer_always(
        self, cleanup: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Like `defer`, but a forked child calls it too: for memory, of which it has a copy."""
        self._add(cleanup, args, kwargs, in_any_process=True)

    def release(self) -> None:
        """Release everything. The scope can be filled again."""
        pid = os.getpid()
        cleanups, self._cleanups = self._cleanups, []
        try:
            _run_newest_first(cleanups, pid)
        except BaseException:
            with contextlib.ExitStack() as rest:  # which runs them all, and chains their errors
                for cleanup in cleanups:
                    rest.callback(_run_newest_first, [cleanup], pid)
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

    def _add(
        self, cleanup: Callable[..., object], args: Any, kwargs: Any, in_any_process: bool
    ) -> None:
        if not callable(cleanup):
            raise TypeError(
                f"defer() takes a function and its arguments, not {cleanup!r}: "
                "write defer(free, handle), not defer(free(handle))"
            )
        self._require_open()
        run = functools.partial(cleanup, *args, **kwargs)
        self._cleanups.append(_Cleanup(run, os.getpid(), None, None, in_any_process))

    def _filled_in_this_process(self) -> bool:
        return any(cleanup.pid == os.getpid() for cleanup in self._cleanups)

    def _reopen(self) -> None:
        self._closed = False

    def _require_open(self) -> None:
        if self._closed:
            raise PoolError("this scope is closed; an env's scopes open again on reset()")


def _run_newest_first(cleanups: list[_Cleanup], pid: int) -> None:
    """Leaves in `cleanups` what an error or an interrupt kept it from running."""
    while cleanups:
        cleanup = cleanups[-1]
        del cleanups[-1]  # pop() is a call, after which an interrupt would lose it
        if cleanup.pid != pid and not cleanup.in_any_process:
            kept_for_parent.append(cleanup)
            continue
        try:
            cleanup.run()
        except BaseException as error:
            if cleanup.loan and not cleanup.loan.over and not isinstance(error, Exception):
                cleanups.append(cleanup)  # interrupted before the pool took it back
            raise
