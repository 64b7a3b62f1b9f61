"""Finds out whose the tmpfs files are that appear unseen: the target's stop when it rests."""

import collections
import os
import time
from collections.abc import Callable
from typing import NamedTuple

from leakfree_envs.diagnosis.soak.plan import Run
from leakfree_envs.processes.shared_memory import UnmappedMemory

_RISES, _TRIALS, _REST_PER_WORK = 3, 2, 2
_WORTH_A_TRIAL = 32 * 1024
_SHARE_OF_OPS = 0.25  # of those that a counted run has left, for one trial: samples need the rest
_TICK = 0.02


class _Span(NamedTuple):
    seconds: float
    ops: float


class UnclaimedFiles:
    """Notes in `run.files` each family that keeps growing: "own", "other" or "untried".

    Args:
        work: Has the target do a little, at most so many operations, and says whether it could.
        spare_ops: How many operations the run has left.
        look: Brings `unmapped` up to date. It raises if the soak is cancelled.
        budget: The seconds that all trials together may take.
    """

    def __init__(
        self,
        run: Run,
        unmapped: UnmappedMemory,
        work: Callable[[float], bool],
        spare_ops: Callable[[], float],
        look: Callable[[], None],
        budget: float,
    ) -> None:
        self._run, self._unmapped, self._work, self._look = run, unmapped, work, look
        self._spare_ops, self._budget = spare_ops, budget
        self._sizes: collections.Counter[str] = collections.Counter()
        self._tried_at: collections.Counter[str] = collections.Counter()
        self._rises: dict[str, collections.deque[_Span]] = collections.defaultdict(
            lambda: collections.deque(maxlen=_RISES)
        )
        self._first_rise: dict[str, float] = {}
        self.seconds = 0.0

    def check(self, *, may_try: bool) -> None:
        """Try each family that has doubled since its last trial, if there is time."""
        now, files = time.monotonic(), self._run.files
        for family in {*self._unmapped.unclaimed, *self._sizes}:
            size, rises = self._unmapped.unclaimed[family], self._rises[family]
            if size > self._sizes[family]:
                rises.append(_Span(now, self._run.ops))
                self._first_rise.setdefault(family, now)
            self._sizes[family] = size
            if files.get(family) == "untried":
                del files[family]
            if len(rises) < _RISES or size < max(_WORTH_A_TRIAL, 2 * self._tried_at[family]):
                continue
            first, last, gaps = rises[0], rises[-1], _RISES - 1
            period = _Span((last.seconds - first.seconds) / gaps, (last.ops - first.ops) / gaps)
            lasting = last.seconds - self._first_rise[family] >= self._run.seconds / 2
            if may_try and (maker := self._try(family, period, waits=lasting)):
                files[family], self._tried_at[family] = maker, size
                rises.clear()
            elif lasting:
                files.setdefault(family, "untried")

    def _can_afford_trials(self, period: _Span) -> bool:
        seconds = _TRIALS * (1 + _REST_PER_WORK) * _RISES * period.seconds
        has_ops = 2 * _RISES * period.ops <= _SHARE_OF_OPS * self._spare_ops()
        return has_ops and seconds <= self._budget - self.seconds

    def _try(self, family: str, period: _Span, *, waits: bool) -> str | None:
        """Whose it is, or None if there is no time to tell. It has been rising once a `period`."""
        began, left = time.monotonic(), self._budget - self.seconds
        rest = _REST_PER_WORK * period.seconds
        turn = os.open(os.path.dirname(family), os.O_RDONLY)
        try:
            if rest > left or not self._take(turn, waits * left / 2):
                return None
            if self._grows_at_rest(family, rest):
                return "other"
            if not self._can_afford_trials(period):
                return None
            patience = _Span(2 * _RISES * period.seconds + 0.5, _SHARE_OF_OPS * self._spare_ops())
            if not all(self._grows_only_with_work(family, patience) for _ in range(_TRIALS)):
                return "other"
            self._unmapped.claimed.add(family)
            return "own"
        finally:
            os.close(turn)
            self.seconds += time.monotonic() - began

    def _take(self, turn: int, patience: float) -> bool:
        """Two soaks that tried the same files at once would rest together, and both claim them."""
        deadline = time.monotonic() + patience
        while not _try_to_lock(turn):
            if time.monotonic() >= deadline:
                return False
            time.sleep(_TICK)
            self._look()
        return True

    def _grows_only_with_work(self, family: str, patience: _Span) -> bool:
        began, last, rises = time.monotonic(), self._size(family), 0
        first_op = self._run.ops
        while rises < _RISES:
            waited = time.monotonic() - began
            # Counted operations are spread over the wait, as a child may be slow to write.
            due = patience.ops * min((waited + _TICK) / patience.seconds, 1)
            if (ops := first_op + due - self._run.ops) < 1:
                time.sleep(_TICK)
            if waited > patience.seconds or (ops >= 1 and not self._work(ops)):
                return False
            rises, last = rises + ((size := self._size(family)) > last), size
        return not self._grows_at_rest(family, _REST_PER_WORK * (time.monotonic() - began))

    def _grows_at_rest(self, family: str, seconds: float) -> bool:
        time.sleep(0.03)  # a child may still be writing
        last, rested = self._size(family), time.monotonic() + max(seconds, 0.1)
        while time.monotonic() < rested:
            time.sleep(_TICK)
            if self._size(family) > last:
                return True
        return False

    def _size(self, family: str) -> int:
        self._look()
        return self._unmapped.unclaimed[family]


def _try_to_lock(descriptor: int) -> bool:
    import fcntl  # which Windows lacks

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
