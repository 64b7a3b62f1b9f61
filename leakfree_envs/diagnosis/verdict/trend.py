"""The verdict on one series of readings: a pure function of the numbers.

What leaks never comes back, so a series is judged by its troughs, which a sawtooth or a spike
doesn't move. A leak is a rise of the troughs that is spread over the run, stands clear of every
fall, survives the removal of its largest steps and keeps its pace to the end.
"""

import dataclasses
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import Literal, NamedTuple

from leakfree_envs.diagnosis.meters.catalog import Scale
from leakfree_envs.diagnosis.verdict.doubling import find_doubling

Verdict = Literal["leak", "flat", "bounded", "inconclusive"]

MIN_SAMPLES = 12
_TROUGHS, _COARSE_TROUGHS = 16, 7
_FEW = 8  # fewer points than this line up by chance too often
_ONE_OFFS = 3  # a table that doubles or a late import is one step: a leak needs more than these
_SLOWING = 0.8  # a later pace under this share of the earlier one is a curve that may level off
# Student's t for a two-sided 99% interval, by degrees of freedom from 1.
_T_99 = (63.66, 9.92, 5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25, 3.17, 3.11, 3.05, 3.01, 2.98)


@dataclasses.dataclass(frozen=True)
class Trend:
    """A verdict and its evidence. Slopes are in units of y for each unit of x.

    Attributes:
        slope: The pace after warm-up; for `bounded`, after the series levelled.
        low: The lower end of the slope's 99% interval.
        high: Its upper end.
        detectable: The smallest steady slope that would have been called a leak.
        growth: The last trough less the first reading.
        reason: Why the verdict is `bounded` or `inconclusive`, as a phrase.
    """

    verdict: Verdict
    slope: float = 0.0
    low: float = 0.0
    high: float = 0.0
    detectable: float = 0.0
    growth: float = 0.0
    reason: str = ""


class _Point(NamedTuple):
    x: float
    y: float


def judge(xs: Sequence[float], ys: Sequence[float], scale: Scale) -> Trend:
    """Judge readings `ys`, taken at roughly even, rising `xs` (operations or seconds)."""
    points = [_Point(x, y) for x, y in dict(zip(xs, ys, strict=True)).items()]
    if len(points) < MIN_SAMPLES:
        return _too_short(points)

    body = points[len(points) // 4 :]  # the first quarter is left to warm-up
    late = points[len(points) // 2 :]
    growth = _troughs(body)[-1].y - points[0].y

    def conclude(verdict: Verdict, window: list[_Point], reason: str = "") -> Trend:
        troughs = _troughs(window)
        slope, margin = _fit(troughs)
        if verdict == "leak":  # rare strikes make a staircase, which a line fits too well
            margin = min(max(margin, _step_margin(troughs)), 0.9 * slope)
        detectable = _detectable(_troughs(body), scale)
        if verdict != "leak":
            detectable = max(detectable, slope + margin)
        return Trend(verdict, slope, slope - margin, slope + margin, detectable, growth, reason)

    if window := _leaking_window(points, body, late, scale):
        leak = conclude("leak", window)
        if not _may_be_a_saw(leak, points, window):
            return leak
        return conclude("inconclusive", window, "rose unevenly, as a leak or a sawtooth might")
    if doubled := _doubled(points, scale, growth):
        return doubled
    if doubt := _doubt(body, late, scale):
        return conclude("inconclusive", late, doubt)
    plateau, _ = _last_plateau(body)
    settled = plateau if 4 <= len(plateau) < len(late) else late
    if _creeps(_troughs(settled), scale):
        return conclude("inconclusive", settled, "was still creeping up at the end")
    if _swing(late) >= scale.material:
        return conclude("bounded", settled, "rises and falls, and its troughs stay level")
    if growth >= scale.material:
        return conclude("bounded", settled, "grew, then levelled")
    return conclude("flat", late)


def _too_short(points: list[_Point]) -> Trend:
    reason = f"has {len(points)} of the {MIN_SAMPLES} samples that a verdict needs"
    if len(points) < 2:
        return Trend("inconclusive", reason=reason)
    slope, margin = _fit(points[len(points) // 4 :])
    growth = points[-1].y - points[0].y
    return Trend("inconclusive", slope, slope - margin, slope + margin, 0.0, growth, reason)


def _may_be_a_saw(leak: Trend, points: list[_Point], window: list[_Point]) -> bool:
    """Sampled sparsely, a few teeth line up into a rough slope, or the last one into a fine one."""
    is_rough = leak.low <= leak.slope / 8
    longest_gap = max(later.x - earlier.x for earlier, later in itertools.pairwise(points))
    if len(points) < 2 * MIN_SAMPLES and longest_gap > _span(points) / 6:
        return is_rough or leak.growth < leak.slope * _span(points) / 2
    return is_rough and _swing(points) >= _rise(_troughs(window)) / 4


def _doubled(points: list[_Point], scale: Scale, growth: float) -> Trend | None:
    found = find_doubling([point.x for point in points], [low.y for low in _floor_of(points)])
    if found is None or found.growth < 4 * max(scale.floor, _swing(points)):
        return None
    plain = found.slope >= scale.tolerance and found.jumps > _ONE_OFFS
    steep = found.slope >= 4 * scale.tolerance and found.growth >= scale.material / 4
    if not (plain or steep or found.growth >= scale.material):
        return None
    figures = (found.slope, found.slope / 2, found.slope * 2, found.slope / 2, growth)
    if found.jumps > _ONE_OFFS + 1:
        return Trend("leak", *figures)
    return Trend(
        "inconclusive",
        *figures,
        "grew in a few jumps that kept pace with the run, as an array that doubles does",
    )


def _leaking_window(
    points: list[_Point], body: list[_Point], late: list[_Point], scale: Scale
) -> list[_Point] | None:
    """The part of the series that shows a leak, if one does."""
    troughs = _troughs(body)
    if _climbs(troughs, scale) and not _slows(troughs) and not _has_stalled(body):
        # A pool that grows to hold the largest scene so far also takes a few late steps,
        # but it has done most of its growing early.
        keeps_pace = _pace(troughs) >= _pace([points[0], troughs[0]]) / 2
        if _is_dense(troughs) or keeps_pace:
            speeds_up = _pace_ratio(troughs) > 2 and _climbs_steadily(late, scale)
            return late if speeds_up else body
    if _climbs_under_sawtooth(body, scale):
        return _troughs(body, _COARSE_TROUGHS)

    # A long warm-up or a late start leaves only the second half. The slow tooth of a saw looks
    # the same, until it passes the tooth before it.
    troughs = _troughs(late)
    earlier_peak = max(point.y for point in body[: -len(late)])
    passes_peak = troughs[-1].y - earlier_peak >= _rise(troughs) / 2
    if len(late) >= MIN_SAMPLES and passes_peak and _climbs_steadily(late, scale):
        return late
    return None


def _doubt(body: list[_Point], late: list[_Point], scale: Scale) -> str:
    """Why a series that shows no sure leak can't be cleared either; empty if it can."""
    troughs = _troughs(body)
    tail = _troughs(late[len(late) // 2 :])
    tail_climbs = len(tail) >= _FEW and _is_dense(tail) and _climbs(tail, scale)
    if tail_climbs and tail[-1].y >= max(point.y for point in body[: -len(late) // 2]):
        return "was still growing at the end, but not at a steady pace"

    rise = _rise(troughs)
    if rise >= scale.material and rise > 2 * _fall(troughs) and not _has_levelled(body):
        return "grew in a few steps or at an uneven pace, and had not levelled by the end"

    coarse = _troughs(body, 5)
    slope, margin = _fit(coarse)
    rising = slope > margin and min(_steps(coarse)) > 0 and _rise(coarse) >= scale.material
    if rising and _is_sawtooth(body, coarse):
        return "rises and falls, and its troughs may be rising"

    faint = Scale(scale.floor / 8, scale.tolerance, math.inf)
    if any(_climbs_steadily(window, faint) for window in (body, late)):
        return "grew steadily, but by too little to be sure"
    return ""


def _creeps(troughs: list[_Point], scale: Scale) -> bool:
    """Whether the slope is surely above the tolerance, and not just for a few steps."""
    slope, margin = _fit(troughs)
    surely = len(troughs) >= _FEW and slope - margin > scale.tolerance
    return surely and _persistent_rise(troughs) >= scale.floor


def _climbs_steadily(window: list[_Point], scale: Scale) -> bool:
    troughs = _troughs(window)
    straight = _is_dense(troughs) and _pace_ratio(troughs) >= _SLOWING
    return len(window) >= _FEW and straight and _climbs(troughs, scale) and not _has_stalled(window)


def _climbs(troughs: list[_Point], scale: Scale) -> bool:
    """Whether the troughs rise by enough, in more than a few steps, in every third."""
    floor = _floor_of(troughs)
    persistent, rise = _persistent_rise(troughs), _rise(troughs)
    third = (len(floor) - 1) // 3
    thirds = (floor[: third + 1], floor[third:-third], floor[-third - 1 :])
    return (
        persistent >= scale.floor
        and persistent > 2 * _fall(troughs)
        and all(_pace(part) >= persistent / _span(floor) / 4 for part in thirds)
        and (persistent >= scale.material or rise >= scale.tolerance * _span(troughs))
        and (persistent >= rise / 8 or _is_dense(troughs))
    )


def _persistent_rise(troughs: list[_Point]) -> float:
    """The part of the rise that a few one-off steps can't account for."""
    floor = _floor_of(troughs)
    without_largest = sum(sorted(_steps(floor))[:-_ONE_OFFS])
    # On a busy machine the largest steps may be merely the longest.
    paces = sorted(_paces(floor))
    return max(without_largest, min(paces[len(paces) // 8] * _span(floor), _rise(floor)))


def _climbs_under_sawtooth(body: list[_Point], scale: Scale) -> bool:
    """Whether troughs taken far enough apart to skip whole teeth lie on a rising line."""
    if len(body) < 24:
        return False
    troughs = _troughs(body, _COARSE_TROUGHS)
    slope, margin = _fit(troughs)
    return (
        _is_sawtooth(body, troughs)
        and min(_steps(troughs)) > 0
        and slope > 5 * margin
        and _climbs(troughs, scale)
    )


def _is_sawtooth(body: list[_Point], troughs: list[_Point]) -> bool:
    return _fall(body) > _rise(troughs) / 4


def _is_dense(troughs: list[_Point]) -> bool:
    """Whether most steps carry a fair share of the rise, the largest few aside."""
    paces = sorted(_paces(troughs))[:-_ONE_OFFS]
    fair = max(statistics.fmean(paces) / 4, 0.0)
    return sum(pace > fair for pace in paces) >= 0.75 * len(paces)


def _slows(troughs: list[_Point]) -> bool:
    """Whether the second half is slower than the first by more than chance explains."""
    paces = _paces(troughs)
    early, late = paces[: len(paces) // 2], paces[len(paces) // 2 :]
    error = math.sqrt(sum(statistics.variance(half) / len(half) for half in (early, late)))
    loss = statistics.fmean(early) - statistics.fmean(late)
    return _pace_ratio(troughs) < _SLOWING and loss > 2 * error


def _has_stalled(window: list[_Point]) -> bool:
    """Whether the series has stood still at the end for far longer than it ever did before."""
    usual_step = sum(sorted(_steps(_floor_of(window)))[:-_ONE_OFFS]) / len(window)
    plateau, longest_wait = _last_plateau(window, usual_step / 4)
    long_enough = len(plateau) > 2 and _span(plateau) >= _span(window) / 12
    return long_enough and _span(plateau) > 3 * longest_wait > 0


def _has_levelled(body: list[_Point]) -> bool:
    plateau, longest_wait = _last_plateau(body)
    long_enough = len(plateau) > 2 and _span(plateau) >= _span(body) / 8
    return long_enough and _span(plateau) > 2 * longest_wait


def _last_plateau(window: list[_Point], notable: float | None = None) -> tuple[list[_Point], float]:
    """The points since the last notable rise, and the longest wait between two such rises."""
    if notable is None:
        notable = _rise(window) / len(window) / 8
    notable = max(notable, 1.5 * _fall(window[-len(window) // 4 :]))
    floor = _floor_of(window)
    rises, mark = [], floor[-1].y
    for index in reversed(range(len(floor))):
        if mark - floor[index].y > notable:
            rises.append(index + 1)
            mark = floor[index].y
    if not rises:
        return window, 0.0
    # Nothing is known to have stood still across a gap in the samples.
    spacing = 2 * statistics.median(b.x - a.x for a, b in itertools.pairwise(window))
    waits = [
        min(window[new].x - window[old].x, (new - old) * spacing)
        for new, old in itertools.pairwise(rises)
    ]
    # Where nearly every sample rose, a long wait is only a sample that came late.
    typical = len(rises) >= _FEW and len(rises) >= 0.9 * rises[0]
    return window[rises[0] :], statistics.median(waits) if typical else max(waits, default=0.0)


def _detectable(troughs: list[_Point], scale: Scale) -> float:
    steps = len(troughs) - 1
    counted = _span(troughs) * (steps - _ONE_OFFS) / steps
    above_noise = max(scale.floor, 2 * _fall(troughs)) / counted
    return max(above_noise, min(scale.tolerance, scale.material / counted))


def _troughs(points: list[_Point], count: int = _TROUGHS) -> list[_Point]:
    """The lowest point in each of `count` equal parts."""
    count = min(count, len(points))
    edges = [len(points) * part // count for part in range(count + 1)]
    parts = (points[start:stop] for start, stop in itertools.pairwise(edges))
    return [min(part, key=lambda point: point.y) for part in parts]


def _floor_of(points: list[_Point]) -> list[_Point]:
    """At each point, the level that the series never again goes below."""
    lows = list(itertools.accumulate((point.y for point in reversed(points)), min))
    return [_Point(point.x, low) for point, low in zip(points, reversed(lows), strict=True)]


def _heights(points: list[_Point]) -> list[float]:
    return [point.y - low.y for point, low in zip(points, _floor_of(points), strict=True)]


def _fall(points: list[_Point]) -> float:
    """The most that was ever given back."""
    return max(_heights(points))


def _swing(points: list[_Point]) -> float:
    """How much is commonly given back, spikes aside."""
    return sorted(_heights(points))[len(points) * 4 // 5]


def _rise(points: list[_Point]) -> float:
    return points[-1].y - min(point.y for point in points)


def _span(points: list[_Point]) -> float:
    return points[-1].x - points[0].x


def _pace(points: list[_Point]) -> float:
    return (points[-1].y - points[0].y) / _span(points)


def _steps(points: list[_Point]) -> list[float]:
    return [later.y - earlier.y for earlier, later in itertools.pairwise(points)]


def _paces(points: list[_Point]) -> list[float]:
    return [_pace(list(pair)) for pair in itertools.pairwise(points)]


def _pace_ratio(troughs: list[_Point]) -> float:
    """The pace of the second half over that of the first."""
    middle = len(troughs) // 2
    early, late = _pace(troughs[: middle + 1]), _pace(troughs[middle:])
    return late / early if early > 0 else math.inf


def _fit(points: list[_Point]) -> tuple[float, float]:
    """The least-squares slope, and half the width of its interval."""
    xs, ys = [point.x for point in points], [point.y for point in points]
    slope, intercept = statistics.linear_regression(xs, ys)
    freedom = len(points) - 2
    if freedom == 0:
        return slope, abs(slope)
    residual = sum((y - intercept - slope * x) ** 2 for x, y in points) / freedom
    error = math.sqrt(residual / (statistics.pvariance(xs) * len(xs)))
    return slope, _student(freedom) * error


def _step_margin(troughs: list[_Point]) -> float:
    """Half the width of the slope's interval, if each step were drawn on its own."""
    pace = _pace(troughs)
    misses = [b.y - a.y - pace * (b.x - a.x) for a, b in itertools.pairwise(troughs)]
    error = statistics.stdev(misses) * math.sqrt(len(misses)) / _span(troughs)
    return _student(len(misses) - 1) * error


def _student(freedom: int) -> float:
    return _T_99[min(freedom, len(_T_99)) - 1]
