"""Holds a slow reading to a share of a core."""

import time


class Throttle:
    """Times the work in its `with` block, and is due again when that is only `share` of a core."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._started = self._due = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def __enter__(self) -> None:
        self._started = time.thread_time()

    def __exit__(self, *_: object) -> None:
        self._due = time.monotonic() + (time.thread_time() - self._started) / self._share
