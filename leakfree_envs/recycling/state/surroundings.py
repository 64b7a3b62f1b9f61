"""The working directory and the environment variables, as far as the env changes them."""

import contextlib
import os

from leakfree_envs.recycling import files

Changes = dict[bytes | None, bytes | None]  # a variable's value; under None, the directory


class Surroundings:
    """What the factory sets may name something of its own, such as a display, and so stays."""

    def __init__(self) -> None:
        self._as_made = self._last = _now()

    def changes(self) -> Changes | None:
        """All since the factory, unless nothing has changed since this was last asked."""
        if (now := _now()) == self._last:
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


def _now() -> Changes:
    found: Changes = vars(os.environb)["_data"].copy()  # the public way takes 50 times as long
    with contextlib.suppress(OSError):
        if not files.is_temporary(os.fsdecode(folder := os.getcwdb())):
            found[None] = folder
    return found
