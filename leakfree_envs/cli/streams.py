"""Standard streams that a command can outlive."""

import io
import os
import sys
from typing import Any


def shield_streams() -> None:
    """From now on, printing never raises: what a closed or full stream can't take is dropped.

    Otherwise `2>&1 | head -1` would end a run, and with Python's status 1, which means a leak.
    """
    # The next file to be opened would take a closed stream's number. No child inherits these.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
    for number, name in enumerate(("stdout", "stderr"), start=1):
        stream = getattr(sys, name)
        if stream is getattr(sys, f"__{name}__"):  # otherwise our caller has redirected it
            shielded = io.TextIOWrapper(
                io.BufferedWriter(_Shield(open(number, "wb", buffering=0, closefd=False))),  # noqa: SIM115
                encoding=stream.encoding if stream else "utf-8",
                errors="backslashreplace",
                line_buffering=True,
            )
            setattr(sys, name, shielded)


def lost_output() -> OSError | None:
    """Why standard output dropped text, unless its reader had merely seen enough."""
    sys.stdout.flush()
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    error = raw.error if isinstance(raw, _Shield) else None
    return None if isinstance(error, BrokenPipeError) else error


class _Shield(io.RawIOBase):
    def __init__(self, raw: io.RawIOBase) -> None:
        self._raw = raw
        self.error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return self._raw.write(data) or len(data)  # None from a full pipe that doesn't block
        except OSError as error:
            self.error = error
            return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._raw.fileno()

    def isatty(self) -> bool:
        return self._raw.isatty()
