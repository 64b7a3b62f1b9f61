"""The working directory and the environment variables, as far as the env changes them."""

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any

from leakfree_envs.recycling import files

Changes = dict[bytes | None, bytes | None]  # a variable's value; under None, the directory


class Surroundings:
    """What the factory sets may name something of its own, such as a display, and so stays."""

    def __init__(self) -> None:
        self._as_made = self._last = _now()
        self._is_touched = False
        # To compare them in every episode would cost a small env more than a step.
        for name in ("chdir", "putenv", "unsetenv"):
            setattr(os, name, self._noting(getattr(os, name)))

    def changes(self) -> Changes | None:
        """All since the factory, unless nothing has changed since this was last asked."""
        is_touched, self._is_touched = self._is_touched, False
        if not is_touched or (now := _now()) == self._last:
            return None
        self._last, made = now, self._as_made
        return {name: now.get(name) for name in {*now, *made} if now.get(name) != made.get(name)}

    def make(self, changes: Changes) -> None:
        """Those that this worker hasn't made in its own way."""
        now = _now()
        for name, value in changes.items():
            if now.get(name) != self._as_made.get(name):
                continue
            if name is None:
                with contextlib.suppress(OSError):
                    os.chdir(value or b".")
            elif value is None:
                os.environb.pop(name, None)
            else:
                os.environb[name] = value

    def _noting(self, change: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(change)
        def noting(*args: Any, **kwargs: Any) -> None:
            self._is_touched = True
            change(*args, **kwargs)

        return noting


def _now() -> Changes:
    found: Changes = dict(os.environb.items())
    with contextlib.suppress(OSError):
        if not files.is_temporary(os.fsdecode(folder := os.getcwdb())):
            found[None] = folder
    return found
