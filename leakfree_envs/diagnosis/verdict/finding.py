"""What the judge answers."""

import dataclasses
import enum
import math
from collections.abc import Iterable, Sequence
from typing import Literal

Verdict = Literal["leak", "inconclusive", "bounded", "flat"]
WORST_FIRST: tuple[Verdict, ...] = ("leak", "inconclusive", "bounded", "flat")


class Reason(enum.Enum):
    """The rule that decided. Its value names it in the JSON and in docs/reference/verdicts.md."""

    STEADY = "steady"
    LASTING = "lasting"
    DOUBLING = "doubling"
    REFILLING = "refilling"
    PAST_ALLOWANCE = "past_allowance"

    LEVEL = "level"

    LEVELLED = "levelled"
    SAWTOOTH = "sawtooth"
    SMALL_STEPS = "small_steps"
    FILLING = "filling"
    WITHIN_ALLOWANCE = "within_allowance"
    RECYCLED = "recycled"

    UNEVEN = "uneven"
    SLOWING = "slowing"
    UNSETTLED = "unsettled"
    FAINT = "faint"
    LONG_TEETH = "long_teeth"
    MAY_BE_FILLING = "may_be_filling"
    FILLING_TOO_MUCH = "filling_too_much"
    MAY_PASS_ALLOWANCE = "may_pass_allowance"
    FILLING_A_QUEUE = "filling_a_queue"
    MAY_BE_STARTING = "may_be_starting"
    FEW_SAMPLES = "few_samples"
    FEW_EPISODES = "few_episodes"
    SPARE_MEMORY = "spare_memory"
    NO_HEAP_COUNT = "no_heap_count"
    SHORT_PLAIN_LOOP = "short_plain_loop"
    UNTRIED_FILES = "untried_files"


_SURE: dict[Verdict, tuple[Reason, ...]] = {
    "leak": (
        *(Reason.STEADY, Reason.LASTING, Reason.DOUBLING),
        *(Reason.REFILLING, Reason.PAST_ALLOWANCE),
    ),
    "flat": (Reason.LEVEL,),
    "bounded": (
        *(Reason.LEVELLED, Reason.SAWTOOTH, Reason.SMALL_STEPS),
        *(Reason.FILLING, Reason.WITHIN_ALLOWANCE, Reason.RECYCLED),
    ),
}


@dataclasses.dataclass(frozen=True)
class Finding:
    """Paces are in units of y for each unit of x.

    Attributes:
        pace: After warm-up; for what has levelled, since then.
        low: The lower end of the pace's 99% interval.
        high: Its upper end.
        least_pace: A leak would not have passed if it is at least this fast,
        longest_wait: and strikes at least once in this much of x.
        to_go: How much more it may take at this pace. Infinite, if it is or may be a leak.
        is_tentative: It passes, but a rare or a slow leak would look the same so far.
    """

    reason: Reason
    pace: float = 0.0
    low: float = 0.0
    high: float = 0.0
    least_pace: float = 0.0
    longest_wait: float = 0.0
    to_go: float = 0.0
    is_tentative: bool = False

    @property
    def verdict(self) -> Verdict:
        return next((name for name, its in _SURE.items() if self.reason in its), "inconclusive")

    @property
    def rank(self) -> int:
        """The worst is the lowest."""
        return WORST_FIRST.index(self.verdict)

    @property
    def passed(self) -> bool:
        return self.verdict in ("flat", "bounded")

    @property
    def may_leak(self) -> bool:
        return self.to_go == math.inf

    def lasts(self, room: float) -> float | None:
        """How much of x it takes to use up `room`. None if it stops before that."""
        return room / self.pace if self.to_go > room and self.pace > 0 else None


def worst(findings: Iterable[Finding]) -> Finding:
    return min(findings, key=lambda finding: (finding.rank, -finding.to_go, -finding.pace))


def together(parts: Sequence[Finding]) -> Finding:
    """For the sum of separate series: the worst reason, and the paces of all that go on growing."""
    growing = [part for part in parts if part.to_go] or parts
    leaking = [part for part in parts if part.may_leak] or growing
    return Finding(
        worst(parts).reason,
        pace=sum(part.pace for part in leaking),
        low=sum(part.low for part in leaking),
        high=sum(part.high for part in leaking),
        least_pace=sum(part.least_pace for part in parts),
        longest_wait=min(part.longest_wait for part in parts),
        to_go=sum(part.to_go for part in parts),
    )
