"""The floor of a series: at each reading, the level that it never again goes below.

What leaks never comes back, so a leak lifts the floor, where noise, a spike or a sawtooth doesn't.
NumPy's median would import a megabyte of modules, into the very process that a monitor measures.
"""

import dataclasses
import itertools
import statistics
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_TOOTH_MARGIN = 1.5  # the next tooth may be this much longer or higher than any before
_LONGEST_TOOTH = 0.4  # of the series
_ONE_OFF = 3  # times any other
_RARE = 0.1  # of the readings
_PARTS, _STUDENT_99 = 8, 3.5  # Student's t for that many parts


@dataclasses.dataclass(frozen=True)
class Floor:
    """`xs` start at 0. A *share* is a place in it, from 0 to 1.

    Attributes:
        readings: Those that it lies under, to the very end.
        step: A rise must be larger than this to stand clear of the noise.
        swing: How far the series commonly comes back down.
        has_long_teeth: They are too long for the floor under them to be seen.
    """

    xs: Array
    ys: Array
    readings: Array
    step: float
    swing: float = 0.0
    has_long_teeth: bool = False

    @property
    def span(self) -> float:
        return float(self.xs[-1])

    def gains(self, *shares: float) -> Array:
        """Between each share and the next."""
        levels: Array = np.interp(np.array(shares) * self.span, self.xs, self.ys)
        return np.diff(levels)

    def gain(self, start: float) -> float:
        """From the last reading up to a share, to the end."""
        return float(self.ys[-1] - self.ys[self._index(start)])

    def steps(self, start: float) -> Array:
        """That gain, reading by reading."""
        return np.diff(self.ys[self._index(start) :])

    def seen_from(self, start: float) -> float:
        """The share of the first reading from `start` on that comes down to it."""
        first = self._index(start)
        heights = (self.readings - lowest_from_here(self.readings))[first : len(self.xs)]
        touches = np.flatnonzero(heights <= self.step)
        return max(start, float(self.xs[first + touches[0]]) / self.span) if touches.size else 1.0

    def parts(self, start: float, count: int = _PARTS) -> Array:
        """The gains in equal parts, from a share to the end."""
        return self.gains(*np.linspace(start, 1, count + 1))

    def rises(self, start: float = 0.0) -> list[int]:
        """The readings at which it has gained another `step`, after a share."""
        found, mark = [], self.ys[-1]
        for index in reversed(range(len(self.ys) - 1)):
            if mark - self.ys[index] > self.step:
                found.append(index + 1)
                mark = self.ys[index]
        return [index for index in reversed(found) if self.xs[index] > start * self.span]

    def standstill(self, start: float = 0.0) -> tuple[float, float]:
        """The share since its last rise, and the longest that it waited for one after `start`."""
        places = [start, *(self.xs[self.rises(start)] / self.span)]
        return float(1 - places[-1]), float(np.diff(places).max(initial=0))

    def troughs(self, start: float, count: int) -> Array:
        """The lowest reading in each of so many parts, from a share on. Fewer, if readings are."""
        late = self.readings[np.searchsorted(self.xs, start * self.span) :]
        return np.array([part.min() for part in np.array_split(late, min(count, len(late)))])

    def pace(self, start: float) -> tuple[float, float]:
        """From a share on, with half the width of its 99% interval."""
        xs = np.linspace(start, 1, _PARTS**2) * self.span
        ys = np.interp(xs, self.xs, self.ys)
        # The residuals of a staircase are not independent, so the spread is that of whole parts.
        spread = self.parts(start).std(ddof=1) * _PARTS**0.5 / (xs[-1] - xs[0])
        slope = statistics.linear_regression(xs.tolist(), ys.tolist()).slope
        return max(slope, 0.0), float(_STUDENT_99 * spread)

    def roughness(self, start: float) -> float:
        """How far it strays from a straight line after a share, as a part of its gain."""
        first = self._index(start)
        xs, ys = self.xs[first:], self.ys[first:]
        slope, intercept = statistics.linear_regression(xs.tolist(), ys.tolist())
        return float(np.std(ys - intercept - slope * xs) / (ys[-1] - ys[0]))

    def without_a_one_off(self, start: float) -> "Floor":
        """One step after a share that dwarfs all others, such as a late import, is evened out."""
        late = self.xs[1:] > start * self.span
        steps, lengths = np.diff(self.ys), np.diff(self.xs)
        excess = (steps - statistics.median((steps / lengths)[late]) * lengths) * late
        largest = int(excess.argmax())
        # A staircase's median pace is 0, by which a long wait between readings is a one-off.
        late[largest] = False
        expected = steps[late].sum() * lengths[largest] / (lengths[late].sum() or 1)
        unexplained = min(excess[largest], steps[largest] - expected)
        if unexplained <= _ONE_OFF * np.abs(np.delete(excess, largest)).max():
            return self
        after = np.arange(len(self.ys)) > largest
        return dataclasses.replace(self, ys=self.ys - excess[largest] * after)

    def _index(self, share: float) -> int:
        return int(np.searchsorted(self.xs, share * self.span, "right")) - 1


def lowest_from_here(ys: Sequence[float] | Array) -> Array:
    return np.minimum.accumulate(np.array(ys, float)[::-1])[::-1]


def _without_rare_dips(ys: Array, step: float) -> Array:
    """A renderer's threads may be caught with a frame let go. What is back at once wasn't freed."""
    padded = np.pad(ys, 2, "edge")
    before, after = np.maximum(padded[:-4], padded[1:-3]), np.maximum(padded[3:-1], padded[4:])
    dips = (np.abs(after - before) <= step) & (ys < before - 2 * step)
    return np.where(dips, before, ys) if dips.mean() <= _RARE else ys


def _noise(heights: Array) -> float:
    """Readings miss the floor by about what they move, or by less if all troughs come closer."""
    noise = 2 * float(statistics.median(np.abs(np.diff(heights))))
    if len(heights) < _PARTS**2:
        return noise
    return min(noise, 2 * max(part.min() for part in np.array_split(heights, _PARTS)))


def floor_of(xs: Sequence[float], ys: Sequence[float], least_step: float) -> Floor:
    """`xs` rise. The last tooth of a saw is left out, as it has yet to come down."""
    at, readings = np.array(xs, float) - xs[0], _without_rare_dips(np.array(ys, float), least_step)
    lows = lowest_from_here(readings)
    heights = readings - lows
    late = heights[len(heights) // 4 :]
    step, swing = max(least_step, _noise(late)), float(np.sort(late)[len(late) * 4 // 5])

    teeth = sorted(len(list(run)) for up, run in itertools.groupby(heights > step) if up)
    if len(teeth) == 1 or (teeth and teeth[-1] > _ONE_OFF * teeth[-2]):
        teeth.pop()  # what is given back only once is no tooth
    tail = max(round(_TOOTH_MARGIN * teeth[-1]), len(lows) // 8) if teeth else 0
    if tail > _LONGEST_TOOTH * len(lows):
        return Floor(at, lows - lows[0], readings, max(step, late.max()), swing, True)
    end = len(lows) - tail
    if lows[-1] - lows[end - 1] > _TOOTH_MARGIN * late.max():  # more than a tooth explains
        end = len(lows)
    return Floor(at[:end], lows[:end] - lows[0], readings, step, swing)
