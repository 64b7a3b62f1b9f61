"""Finds an array that doubles: it stands still for ever longer, and so looks as if it levelled.

Its size jumps, but stays in proportion to the operations done, within its factor of growth.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

_WARM_UP, _JUDGED_FROM = 1 / 128, 1 / 16  # as shares of the run
_WIDEST_BAND = 5.5  # Python's sets grow fourfold


class Doubling(NamedTuple):
    """`slope` is the pace at which the array is filled."""

    jumps: int
    growth: float
    slope: float


def find_doubling(xs: Sequence[float], lows: Sequence[float]) -> Doubling | None:
    """`lows` never fall. None unless they rise in separate jumps that keep pace with `xs`."""
    span = xs[-1] - xs[0]
    start = max(index for index, x in enumerate(xs) if x - xs[0] <= span * _WARM_UP)
    growth = lows[-1] - lows[start]
    points = itertools.pairwise(zip(xs[start:], lows[start:], strict=True))
    steps = [(later[0] - earlier[0], later[1] - earlier[1]) for earlier, later in points]
    # Rises in a row are one jump, so that a buffer which fills steadily has only one.
    runs = itertools.groupby(steps, key=lambda step: step[1] / step[0] > growth / span / 20)
    rises = (sum(rise for _, rise in run) for rising, run in runs if rising)
    jumps = [rise for rise in rises if rise > growth / 200]
    if len(jumps) == 1:
        jumps = _split_after_a_sudden_step(steps, growth)
    # Sparse samples merge the early jumps. Growing by half, the last is a third of the whole.
    if len(jumps) < 2 or jumps[-1] < growth / 3.5:
        return None

    paces = [
        (low - lows[start]) / (x - xs[0])
        for x, low in zip(xs, lows, strict=True)
        if x - xs[0] >= span * _JUDGED_FROM and low - lows[start] > growth / 200
    ]
    if max(paces) > _WIDEST_BAND * min(paces):
        return None
    return Doubling(len(jumps), growth, min(paces[len(paces) // 4 :]))


def _split_after_a_sudden_step(steps: Sequence[tuple[float, float]], growth: float) -> list[float]:
    """Two close samples may catch a jump amid rises in a row, where steady filling has none."""
    elapsed = gained = 0.0
    for length, rise in steps:
        if growth / 200 < gained <= 2 * rise and rise / length > _WIDEST_BAND * gained / elapsed:
            return [gained + rise, growth - gained - rise]
        elapsed, gained = elapsed + length, gained + rise
    return [growth]
