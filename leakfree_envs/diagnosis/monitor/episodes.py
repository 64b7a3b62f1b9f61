"""The growth in an env whose calls undo one another, estimated from a sample of whole episodes.

Box2D takes a block in one step of each episode, and frees it at the reset. A sample of the calls
hits one side of that and misses the other, which drowns a leak. Over an episode they cancel.
"""

import math
import statistics
from collections.abc import Iterable

from leakfree_envs.diagnosis.meters.sample_log import SampleLog
from leakfree_envs.diagnosis.monitor.account import Estimate, undoer

# Measuring every call is slow. So each chance comes this many times later than the last, and is
# taken only if the process grew before each of the last few.
_LATER, _GAINS = 1.4, 4
_FIRST = 4  # resets
_ENOUGH = 3  # episodes

Episode = dict[str, Estimate]


class Episodes:
    """`current` is the episode whose every call is being measured, up to and with its reset."""

    def __init__(self, kinds: Iterable[str]) -> None:
        self.current: Episode | None = None
        self._kinds = tuple(kinds)
        self._whole: SampleLog[Episode] = SampleLog(32)
        self._next: float = _FIRST
        self._last_call = 0
        self._last_size = math.inf
        self._gains_in_a_row = 0

    def is_due(self, resets: int) -> bool:
        return resets >= self._next

    def consider(self, resets: int, calls: int, allocated: int) -> None:
        """Call after a reset that is due. It may begin an episode."""
        self._gains_in_a_row = self._gains_in_a_row + 1 if allocated > self._last_size else 0
        self._next, self._last_size = _LATER * resets, allocated
        if self._gains_in_a_row >= _GAINS:
            self.current = {kind: Estimate() for kind in self._kinds}
            self._last_call = 2 * calls

    def note(self, was_reset: bool, calls: int) -> None:
        """Call after each call that was measured."""
        if self.current is not None and was_reset:
            self._whole.append(self.current)
        if was_reset or calls >= self._last_call:  # it may never end
            self.current = None

    def estimates(self, resets: int) -> Episode | None:
        """For the whole run. None unless most of what one kind of call allocates, another frees."""
        episodes = self._whole.samples
        if len(episodes) < _ENOUGH:
            return None
        means = {k: statistics.fmean(one[k].total for one in episodes) for k in self._kinds}
        if undoer(means) is None:
            return None
        nets = [sum(part.total for part in episode.values()) for episode in episodes]
        variance = resets**2 * statistics.variance(nets) / len(nets)
        return {k: Estimate(resets * mean, variance / len(means)) for k, mean in means.items()}
