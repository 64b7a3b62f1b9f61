"""What the judge is given: readings, and all else that is known of them."""

import dataclasses
import math
from collections.abc import Sequence

from leakfree_envs.diagnosis.meters.catalog import Scale
from leakfree_envs.diagnosis.verdict.finding import Reason

MIN_SAMPLES = 12
LONG_SECONDS = 60.0  # most caches have slowed down by then, and most rare leaks have shown a pace


@dataclasses.dataclass(frozen=True)
class Reserve:
    """For pages, which a buffer that was allocated long ago also takes one by one.

    Attributes:
        asked: At each reading, the memory that had been asked for.
        untouched: How much of it is left to fill.
        free: How much the machine has for that.
        may_be_an_allocators: One that reserves far ahead, and whose count can't be read.
    """

    asked: Sequence[float]
    untouched: float = 0.0
    free: float = math.inf
    may_be_an_allocators: bool = False


@dataclasses.dataclass(frozen=True)
class Allowance:
    """For growth that is sure to end at x = `until`, and is harmless if it stays under `size`."""

    size: float
    until: float


@dataclasses.dataclass(frozen=True)
class Series:
    """Readings `ys` at `xs`, which are operations or seconds and never fall.

    Attributes:
        is_long: They cover `LONG_SECONDS`.
        by_clock: The `xs` are seconds.
        spare: The most that a leak could fill before any of the `ys` moves.
        freed: At each reading, the part of that which is known.
        lacks: What a pass needs, and the run doesn't have.
        excuse: What is known to be behind any growth, and how much more that may take.
    """

    xs: Sequence[float]
    ys: Sequence[float]
    scale: Scale
    is_long: bool = False
    by_clock: bool = False
    least_samples: int = MIN_SAMPLES
    reserve: Reserve | None = None
    allowance: Allowance | None = None
    spare: float = 0.0
    freed: Sequence[float] = ()
    lacks: Reason | None = None
    excuse: tuple[Reason, float] | None = None
