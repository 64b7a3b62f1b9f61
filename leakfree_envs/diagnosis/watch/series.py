"""The memory of one process, or of all, over time, and the verdict on it."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from leakfree_envs.diagnosis.meters.catalog import Scale
from leakfree_envs.diagnosis.meters.sample_log import SampleLog
from leakfree_envs.diagnosis.verdict.trend import Trend, Verdict, judge
from leakfree_envs.units import format_size

SHORTEST_INTERVAL = 0.05
# The kernel counts pages, and allocators ask it for up to a megabyte at a time.
_SCALE = Scale(floor=2 * 2**20, tolerance=16, material=4 * 2**20)
_TIME_TO_FILL = 600.0  # seconds that a leak is given to outgrow an allocator's spare memory
_NEWS = 2**17  # bytes. A series that has moved by less keeps its verdict for a while.


class _Sample(NamedTuple):
    seconds: float
    memory: int
    reserved: int


@dataclasses.dataclass(frozen=True)
class Judgement:
    """`to_go` is how much more it may take at the trend's pace: infinite, if it may be a leak."""

    trend: Trend
    memory: int = 0
    to_go: float = 0.0

    @property
    def may_leak(self) -> bool:
        return self.to_go == math.inf

    def recast(self, verdict: Verdict, reason: str, to_go: float = math.inf) -> "Judgement":
        trend = dataclasses.replace(self.trend, verdict=verdict, reason=reason)
        return Judgement(trend, self.memory, to_go)


class Series:
    """Stays the same size however long it runs.

    Attributes:
        allocator: The name of one that reserves far ahead, if such a one serves this memory.
    """

    def __init__(self) -> None:
        self.allocator: str | None = None
        self.peak = 0
        self._log: SampleLog[_Sample] = SampleLog()
        self._ticks: int | None = None
        self._judgement = Judgement(judge([], [], _SCALE))
        self._first = self._last = self._judged = _Sample(0.0, 0, 0)
        self._since = self._trusted_from = 0.0
        self._held: Judgement | None = None

    @property
    def lifetime(self) -> float:
        return self._last.seconds - self._first.seconds

    @property
    def is_held(self) -> bool:
        """Whether the verdict is still the one from before a trace."""
        return self._judgement is self._held

    def add(self, seconds: float, memory: int, reserved: int | None = None) -> None:
        # The log thins by count, and readings come ever more slowly. Entering each once for every
        # tick since the last keeps it even in time.
        ticks = int(seconds / SHORTEST_INTERVAL)
        self._last = _Sample(round(seconds, 3), memory, memory if reserved is None else reserved)
        if self._ticks is None:
            self._first = self._last
        self._log.append(self._last, 1 if self._ticks is None else max(ticks - self._ticks, 1))
        self._ticks = ticks
        self.peak = max(self.peak, memory)

    def judgement(self, *, final: bool = False) -> Judgement:
        """Unless `final`, it may be a recent one: judging costs more than reading."""
        last, judged = self._last, self._judged
        is_old = last.seconds - judged.seconds > self.lifetime / 3
        if last is not judged and (final or is_old or abs(last.memory - judged.memory) >= _NEWS):
            self._judged = last
            samples = [sample for sample in self._samples() if sample.seconds >= self._since]
            found = _judge(_without_teardown(samples), self.allocator)
            is_sure = found.trend.verdict != "inconclusive" and last.seconds >= self._trusted_from
            if not self._since or found.may_leak or is_sure:
                self._judgement = found
        return self._judgement

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Keep the present verdict while a trace slows the process and takes memory of its own.

        Only later samples are judged afterwards. A leak first fills what the trace has freed, so
        it takes a while before they can clear the process.
        """
        before, self._held = self._last.memory, self._judgement
        self._since = self._trusted_from = math.inf
        try:
            yield
        finally:
            self._since = self._trusted_from = self._last.seconds
            if self._judgement.may_leak:
                slack = max(self._last.memory - before, 0) + _SCALE.material
                self._trusted_from += 2 * slack / self._judgement.trend.slope

    def describe(self, judgement: Judgement, available: float) -> dict[str, Any]:
        """The fields that the JSON has for every series."""
        trend, samples = judgement.trend, self._samples()
        runs_out = judgement.to_go > available and trend.slope > 0
        return {
            "verdict": trend.verdict,
            "reason": trend.reason,
            "bytes_per_second": trend.slope,
            "interval": [trend.low, trend.high],
            "detectable_bytes_per_second": trend.detectable,
            "seconds_to_exhaustion": available / trend.slope if runs_out else None,
            "memory_bytes": _without_teardown(samples)[-1].memory if samples else 0,
            "peak_bytes": self.peak,
            "samples": {
                "seconds": [sample.seconds for sample in samples],
                "memory_bytes": [sample.memory for sample in samples],
            },
        }

    def _samples(self) -> list[_Sample]:
        return list(dict.fromkeys(self._log.samples))


def _without_teardown(samples: list[_Sample]) -> list[_Sample]:
    """A program frees even what it leaked on its way out, which would read as a trough."""
    if not samples:
        return samples
    ending = samples[-max(len(samples) // 8, 3) :]
    highest = max(reversed(ending), key=lambda sample: sample.memory)
    return samples[: samples.index(highest) + 1]


def _judge(samples: list[_Sample], allocator: str | None) -> Judgement:
    seconds = [sample.seconds for sample in samples]
    trend = judge(seconds, [sample.memory for sample in samples], _SCALE)
    found = Judgement(trend, samples[-1].memory if samples else 0)
    if allocator and trend.verdict in ("flat", "bounded"):
        # All that the process holds could be freed memory, which a leak fills unseen.
        span = seconds[-1] - seconds[0]
        trend = dataclasses.replace(trend, detectable=trend.detectable + found.memory / span)
        found = Judgement(trend, found.memory)
        if span < _TIME_TO_FILL:
            reason = f"shows no leak yet, but one would first fill what {allocator} keeps spare"
            return found.recast("inconclusive", reason, to_go=0)
    if trend.verdict != "leak":
        return found

    # A leak asks for ever more. A `np.zeros` buffer only touches pages that it has long had.
    late = samples[len(samples) * 9 // 20 :]  # over half, so an array that doubles does so here
    touched = trend.slope * (late[-1].seconds - late[0].seconds)
    floor = list(itertools.accumulate((sample.reserved for sample in reversed(late)), min))
    requests = sorted(later - earlier for later, earlier in itertools.pairwise(floor[1:]))
    small_requests = requests[:-2] + [size for size in requests[-2:] if size < _SCALE.material]
    # Over less than a megabyte, a leak could be living off one request of its allocator's.
    if touched < 2**20 or sum(small_requests) >= touched / 10:
        return Judgement(trend, found.memory, math.inf)
    if allocator:
        reason = f"fills memory that {allocator} had reserved, as a leak or a buffer would"
        return found.recast("inconclusive", reason)
    asked = judge(seconds, [sample.reserved for sample in samples], _SCALE)
    untouched = max(late[-1].reserved - late[-1].memory, 0)
    if asked.verdict == "leak":  # a slow leak, beside a buffer that fills faster
        return Judgement(asked, found.memory, math.inf)
    if sum(requests) >= touched / 10:
        reason = "fills memory that it reserves in large steps, as an array that doubles would"
        return found.recast("inconclusive", reason)
    reason = f"fills memory that it had reserved, with up to {format_size(untouched)} to go"
    return found.recast("bounded", reason, untouched)
