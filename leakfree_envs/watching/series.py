"""The memory of one process, or of all, over time, and the verdict on it."""

import dataclasses
from typing import Any, NamedTuple

from leakfree_envs.soaking.sample_log import SampleLog
from leakfree_envs.soaking.trend import Scale, Trend, judge
from leakfree_envs.units import format_size

SHORTEST_INTERVAL = 0.05
# The kernel counts pages, and allocators ask it for up to a megabyte at a time.
_SCALE = Scale(floor=2 * 2**20, tolerance=16, material=4 * 2**20)


class _Sample(NamedTuple):
    seconds: float
    memory: int
    reserved: int


class Series:
    """Stays the same size however long it runs."""

    def __init__(self) -> None:
        self._log: SampleLog[_Sample] = SampleLog()
        self._ticks: int | None = None
        self._peak = 0

    def add(self, seconds: float, memory: int, reserved: int) -> None:
        # The log thins by count, and readings come ever more slowly. Entering each once for every
        # tick since the last keeps it even in time.
        ticks = int(seconds / SHORTEST_INTERVAL)
        sample = _Sample(round(seconds, 3), memory, reserved)
        self._log.append(sample, 1 if self._ticks is None else max(ticks - self._ticks, 1))
        self._ticks = ticks
        self._peak = max(self._peak, memory)

    def describe(self, available: int, holds_a_leak: bool = False) -> dict[str, Any]:
        """The fields that the JSON has for a process and for the total."""
        samples = list(dict.fromkeys(self._log.samples))
        judged = _without_teardown(samples)
        trend = judge([s.seconds for s in judged], [s.memory for s in judged], _SCALE)
        runs_out = trend.verdict == "leak"
        if runs_out and not holds_a_leak and _only_fills(judged, trend):
            untouched = max(judged[-1].reserved - judged[-1].memory, 0)
            runs_out = untouched > available
            reason = f"fills memory that it had reserved, with up to {format_size(untouched)} to go"
            trend = dataclasses.replace(trend, verdict="bounded", reason=reason)
        return {
            "verdict": trend.verdict,
            "reason": trend.reason,
            "bytes_per_second": trend.slope,
            "interval": [trend.low, trend.high],
            "detectable_bytes_per_second": trend.detectable,
            "seconds_to_exhaustion": available / trend.slope if runs_out else None,
            "memory_bytes": judged[-1].memory if judged else 0,
            "peak_bytes": self._peak,
            "samples": {
                "seconds": [sample.seconds for sample in samples],
                "memory_bytes": [sample.memory for sample in samples],
            },
        }


def _without_teardown(samples: list[_Sample]) -> list[_Sample]:
    """A program frees even what it leaked on its way out, which would read as a trough."""
    if not samples:
        return samples
    ending = samples[-max(len(samples) // 8, 3) :]
    highest = max(reversed(ending), key=lambda sample: sample.memory)
    return samples[: samples.index(highest) + 1]


def _only_fills(samples: list[_Sample], trend: Trend) -> bool:
    """Whether it grows by touching pages that it has long had, as a `np.zeros` buffer does."""
    quarter = len(samples) // 4
    earlier, later = samples[-2 * quarter : -quarter], samples[-quarter:]
    asked_for = min(s.reserved for s in later) - min(s.reserved for s in earlier)
    touched = trend.slope * (later[0].seconds - earlier[0].seconds)
    # Over less, a leak could be living off one large request of its allocator's.
    return touched >= 2**20 and abs(asked_for) < touched / 10
