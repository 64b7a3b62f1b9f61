"""When to ask a program to stop, so that it has saved before its memory runs out."""

import dataclasses

from leakfree_envs.processes.limits import MemoryRoom

# Shares of the tightest limit that stay free. earlyoom acts when a tenth is left.
_MARGIN, _MARGIN_IF_GIVEN, LAST_MARGIN = 0.15, 0.05, 0.02


@dataclasses.dataclass(frozen=True)
class Budget:
    """The size that a program must stay under. `source` is a `MemoryRoom`'s, or "kill"."""

    size: float
    source: str
    limit: int = 0


def fit(size: int, start: int, room: MemoryRoom, given: float | None) -> Budget:
    """The budget of a program that holds `size` now, and held `start` when it began to work."""
    reach = size + room.available
    safe = reach - (_MARGIN_IF_GIVEN if given else _MARGIN) * room.limit
    # A program that needs most of the limit from the start gains nothing by a relaunch.
    fitted = min(max(safe, (start + reach) / 2), reach - LAST_MARGIN * room.limit)
    if given and given <= fitted:
        return Budget(given, "user")
    return Budget(max(fitted, 0), room.source, room.limit)


class Growth:
    """The rise of one size's high-water mark, which a sawtooth doesn't move.

    Only the later half to three quarters of its time counts, since the start is a warm-up.

    Attributes:
        start: The size when the program began to work, or 0 if that isn't known.
    """

    def __init__(self, now: float, size: int, start: int) -> None:
        self.start, self.peak = start, size
        self._began = self._now = now
        self._window = self._epoch = self._earlier_epoch = (now, size)
        self._rises: list[int] = []  # the two largest of a window, in this epoch
        self._earlier_rises: list[int] = []

    def add(self, now: float, size: int, lead: float) -> None:
        """`lead` is the time that the program needs to stop."""
        self._now, self.peak = now, max(self.peak, size)
        if now - self._window[0] >= lead:
            self._rises = sorted([*self._rises, self.peak - self._window[1]])[-2:]
            self._window = now, self.peak
            if now - self._began >= 2 * (self._epoch[0] - self._began):
                self._earlier_epoch, self._epoch = self._epoch, self._window
                self._earlier_rises, self._rises = self._rises, []

    @property
    def recent(self) -> tuple[int, float]:
        """The bytes that it has gained of late, and in how many seconds."""
        return self.peak - self._earlier_epoch[1], self._now - self._earlier_epoch[0]

    def allowance(self, budget: float) -> float:
        """What it may yet gain before it has stopped. A rise that came only once doesn't count."""
        rises = sorted([0, *self._earlier_rises, *self._rises, self.peak - self._window[1]])
        return min(2 * rises[-2], max(budget - self.start, 0) / 2)
