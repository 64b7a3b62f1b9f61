"""The readings of one process, or of several together, and what the judge finds in them."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from leakfree_envs.diagnosis.meters.catalog import METERS, PAGES
from leakfree_envs.diagnosis.meters.sample_log import SampleLog
from leakfree_envs.diagnosis.reports.reasons import phrase
from leakfree_envs.diagnosis.verdict.finding import Finding, Reason, worst
from leakfree_envs.diagnosis.verdict.judge import judge
from leakfree_envs.diagnosis.verdict.series import LONG_SECONDS, Reserve, Series

SHORTEST_INTERVAL = 0.05
COUNTS = ("threads", "descriptors", "processes")
_TIME_TO_FILL = 600.0  # seconds that a leak is given to outgrow an allocator's spare memory
_NEWS = 2**17  # bytes. What has moved by less keeps its verdict for a while.

Excuse = tuple[Reason, float] | None


class Sample(NamedTuple):
    """`reserved` is what has been asked for, touched or not. `processes` are children."""

    seconds: float
    memory: int
    reserved: int
    threads: int = 0
    descriptors: int = 0
    processes: int = 0
    freed: int = 0


class History:
    """Stays the same size however long it runs.

    Attributes:
        allocator: The name of one that reserves far ahead, if such a one serves this memory.
        free: What the machine has left.
        excuse: What is known to be behind its growth.
        was_traced: If so, only what came before or after the last trace is judged.
    """

    def __init__(self) -> None:
        self.allocator: str | None = None
        self.free = math.inf
        self.excuse: Excuse = None
        self.peak = 0
        self.was_traced = False
        self._log: SampleLog[Sample] = SampleLog()
        self._first = self._last = self._judged = Sample(0.0, 0, 0)
        self._findings: dict[str, Finding] = {}
        self._judged_with: Excuse = None
        self._before_trace: list[Sample] = []
        self._since = self._trusted_from = 0.0

    @property
    def lifetime(self) -> float:
        return self._last.seconds - self._first.seconds

    @property
    def is_held(self) -> bool:
        """Whether the verdict is still the one from before a trace."""
        return self.was_traced and self._after_trace().verdict == "inconclusive"

    @property
    def late_range(self) -> int:
        """From the least to the most memory in the last three quarters."""
        sizes = [
            sample.memory for sample in self._samples(self._last.seconds - 0.75 * self.lifetime)
        ]
        return max(sizes) - min(sizes)

    def add(self, sample: Sample) -> None:
        # The log thins by count, and readings come ever more slowly. Entering each once for every
        # tick since the last keeps it even in time.
        ticks = int(sample.seconds / SHORTEST_INTERVAL) - int(
            self._last.seconds / SHORTEST_INTERVAL
        )
        if not self._log:
            self._first, ticks = sample, 1
        self._last, self.peak = sample, max(self.peak, sample.memory)
        self._log.append(sample, max(ticks, 1))

    def findings(self, *, final: bool = False) -> dict[str, Finding]:
        """Of "memory", and of each count that doesn't pass. Unless `final`, they may be recent."""
        last, judged = self._last, self._judged
        is_old = last.seconds - judged.seconds > self.lifetime / 3
        moved = max(abs(last.memory - judged.memory), abs(last.freed - judged.freed))
        is_news = moved >= _NEWS or any(getattr(last, n) != getattr(judged, n) for n in COUNTS)
        if final or is_old or is_news or self.excuse != self._judged_with or not self._findings:
            self._judged, self._judged_with = last, self.excuse
            counts = {name: self._judge_count(name) for name in COUNTS}
            self._findings = {"memory": self._judge_memory()}
            self._findings |= {name: one for name, one in counts.items() if one and not one.passed}
        return self._findings

    @property
    def memory(self) -> Finding:
        return self.findings()["memory"]

    @contextlib.contextmanager
    def traced(self) -> Iterator[None]:
        """A trace slows the process and takes memory of its own, which a leak will fill first."""
        before, pace = self._last.memory, self.memory.pace
        if not self.is_held:
            self._before_trace = self._samples(self._since)
        self.was_traced, self._since = True, math.inf
        try:
            yield
        finally:
            slack = max(self._last.memory - before, 0) + PAGES.material
            self._since = self._last.seconds
            self._trusted_from = self._since + (2 * slack / pace if pace else 0)

    def describe(
        self, found: dict[str, Finding], available: float, detail: str = ""
    ) -> dict[str, Any]:
        """The fields that the JSON has for every series."""
        memory, samples = found["memory"], self._samples()
        return {
            "verdict": worst(found.values()).verdict,
            "memory_verdict": memory.verdict,
            "rule": memory.reason.value,
            "reason": phrase(memory, self.allocator, detail),
            "bytes_per_second": memory.pace,
            "interval": [memory.low, memory.high],
            "detectable_bytes_per_second": memory.least_pace,
            "detectable_every_seconds": memory.longest_wait,
            "seconds_to_exhaustion": memory.lasts(available),
            "memory_bytes": _without_teardown(samples, "memory")[-1].memory if samples else 0,
            "peak_bytes": self.peak,
            "piling_up": [
                {"what": name, "verdict": one.verdict, "per_second": one.pace, "count": most}
                for name, one in found.items()
                if name in COUNTS and (most := max(getattr(s, name) for s in samples))
            ],
            "samples": {
                "seconds": [sample.seconds for sample in samples],
                "memory_bytes": [sample.memory for sample in samples],
            },
        }

    def _samples(self, since: float = 0.0) -> list[Sample]:
        return [sample for sample in dict.fromkeys(self._log.samples) if sample.seconds >= since]

    def _judge_memory(self) -> Finding:
        found = self._after_trace()
        if self.was_traced and found.verdict == "inconclusive":
            return judge(self._series(self._before_trace, self.excuse))
        return found

    def _after_trace(self) -> Finding:
        is_early = self._last.seconds < self._trusted_from
        # What a trace didn't bear out is no longer in doubt if it has gone on since.
        excuse = None if self.excuse and self.excuse[0] is Reason.MAY_BE_STARTING else self.excuse
        return judge(self._series(self._samples(self._since), excuse, is_early))

    def _series(self, samples: list[Sample], excuse: Excuse, is_early: bool = False) -> Series:
        samples = _without_teardown(samples, "memory")
        seconds, memory, reserved, freed = _columns(
            samples, "seconds", "memory", "reserved", "freed"
        )
        last = samples[-1] if samples else self._last
        untouched, is_unsure = max(last.reserved - last.memory, 0), bool(self.allocator)
        # Any page could be a freed one, which a leak fills unseen. Such an allocator has many.
        may_hide = is_early or (is_unsure and self.lifetime < _TIME_TO_FILL)
        return Series(
            seconds,
            memory,
            PAGES,
            is_long=last.seconds - self._first.seconds >= LONG_SECONDS,
            by_clock=True,
            reserve=Reserve(reserved, untouched, self.free, is_unsure),
            spare=last.memory,
            freed=freed,
            lacks=Reason.SPARE_MEMORY if may_hide else None,
            excuse=excuse,
        )

    def _judge_count(self, name: str) -> Finding | None:
        """None for one that has not moved, or whose process is to be replaced."""
        found = []
        is_recycled = self.excuse and self.excuse[0] is Reason.RECYCLED
        for samples in () if is_recycled else (self._samples(), self._before_trace):
            seconds, counts = _columns(_without_teardown(samples, name), "seconds", name)
            if counts and counts[-1] > counts[len(counts) // 4]:
                is_long = seconds[-1] - seconds[0] >= LONG_SECONDS
                found.append(judge(Series(seconds, counts, METERS[name].scale, is_long, True)))
            if not found or found[0].passed:  # otherwise a trace may have bent it
                break
        return worst(found) if found else None


def _columns(samples: Sequence[Sample], *fields: str) -> list[list[float]]:
    return [[getattr(sample, field) for sample in samples] for field in fields]


def _without_teardown(samples: Sequence[Sample], field: str) -> list[Sample]:
    """A program frees even what it leaked on its way out, which would read as a trough."""
    ending = reversed(range(len(samples))[-max(len(samples) // 8, 3) :])
    highest = max(ending, key=lambda index: getattr(samples[index], field), default=0)
    return list(samples[: highest + 1])
