"""A record of samples that stays the same size however long the run."""

from typing import Generic, TypeVar

T = TypeVar("T")


class SampleLog(Generic[T]):
    """Keeps the first sample, the newest, and an even spread of those between.

    When it fills up it drops every other sample, and from then on keeps half as many.
    """

    def __init__(self, capacity: int = 256) -> None:
        if capacity < 4:
            raise ValueError(f"capacity must be 4 or more, not {capacity}")
        self._capacity = capacity
        self._kept: list[T] = []
        self._newest: list[T] = []  # the last sample, unless it is among those kept
        self._stride = 1
        self._seen = 0

    def append(self, sample: T, times: int = 1) -> None:
        end = self._seen + times
        while self._seen < end:
            if len(self._kept) == self._capacity:
                del self._kept[1::2]
                self._stride *= 2
            if skipped := -self._seen % self._stride:
                self._newest = [sample]
            else:
                self._kept.append(sample)
                self._newest = []
            self._seen = min(self._seen + (skipped or 1), end)

    @property
    def samples(self) -> list[T]:
        """At most `capacity` samples, oldest first."""
        return self._kept + self._newest

    def __len__(self) -> int:
        return len(self._kept) + len(self._newest)
