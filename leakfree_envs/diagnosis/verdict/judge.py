"""The one function that judges a series, for all three tools. See docs/reference/verdicts.md."""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from leakfree_envs.diagnosis.meters.catalog import Scale
from leakfree_envs.diagnosis.verdict.finding import Finding, Reason
from leakfree_envs.diagnosis.verdict.floor import Floor, floor_of, lowest_from_here
from leakfree_envs.diagnosis.verdict.series import Allowance, Reserve, Series

_WARM_UP = 1 / 4  # whatever strikes again and again, or doubles, does so in the rest
_RISES = 6  # of a leak. A grain is that many of the smallest.
_ONE_OFFS = 3  # small steps, such as a table's that is resized
_STRAIGHT = {_WARM_UP: 0.012, 1 / 2: 0.008}  # the roughness of 24 and of 36 even steps
_SLOWER = 0.95
_BY_CHANCE = 0.73  # six points of noise correlate so well one time in twenty
_KEEPS_PACE = 0.6  # rare strikes fall under this by chance one time in ten, and a cache soon does
_KEEPS_PACE_BY_CLOCK = 0.5  # the square root of time has 0.62
# Times its longest wait. Random strikes seldom stop for the first, and hardly ever for the second.
_PAUSE, _WAITS = 3, 8
_PLATEAU = 1 / 5
_AT_REST_FROM = 0.4  # even an array that doubles never stands still for more than half of the run


def judge(series: Series) -> Finding:
    found = _by_allowance(series, series.allowance) if series.allowance else _by_shape(series)
    is_open = not found.passed and found.reason is not Reason.FEW_SAMPLES
    if series.reserve and is_open and not _is_excused(series, found):
        found = _by_reserve(series, series.reserve, found)
    if found.passed and any(series.freed):
        found = _by_freed(series, found)
    if series.excuse and _is_excused(series, found):
        reason, to_go = series.excuse
        return dataclasses.replace(found, reason=reason, to_go=min(to_go, found.to_go))
    if not found.passed:
        return found
    hidden = series.spare / max(series.xs[-1] - series.xs[0], 1)
    found = dataclasses.replace(found, least_pace=found.least_pace + hidden)
    if series.lacks:
        return dataclasses.replace(found, reason=series.lacks, is_tentative=False)
    return found


def _is_excused(series: Series, found: Finding) -> bool:
    if series.excuse is None or found.passed:
        return False
    return series.excuse[0] is Reason.RECYCLED or found.may_leak


def _by_shape(series: Series) -> Finding:
    if len(set(series.xs)) < series.least_samples:
        return Finding(Reason.FEW_SAMPLES)
    floor, scale = _floor(series, series.ys), series.scale

    even = floor.without_a_one_off(_WARM_UP)
    for start, roughness in _STRAIGHT.items():
        climbs = len(even.rises(start)) >= _RISES and not _has_paused(even, start)
        if climbs and not _slows(even, start) and even.roughness(start) <= roughness:
            return _found(Reason.STEADY, even, start, to_go=math.inf)
    if _doubles(floor):
        return _found(Reason.DOUBLING, floor, 0, to_go=math.inf)

    rises, gain = floor.rises(_WARM_UP), floor.gain(_WARM_UP)
    settled_at = _settled_at(floor) if rises else _WARM_UP
    is_small = len(rises) <= _ONE_OFFS and gain < scale.material
    if settled_at is None and not is_small:
        return _unsettled(floor, even, series)

    start = settled_at or _WARM_UP
    if _creeps(floor, start, scale):
        return _found(Reason.FAINT, floor, start)
    seen = 1 - floor.seen_from(start)
    if floor.swing >= scale.material:
        reason = Reason.LONG_TEETH if floor.has_long_teeth or seen < _PLATEAU else Reason.SAWTOOTH
    elif gain >= scale.grain and not scale.is_free:
        reason = Reason.LEVELLED if settled_at else Reason.SMALL_STEPS
    else:
        reason = Reason.LEVELLED if floor.gain(0) >= scale.material else Reason.LEVEL
    # More than the one-offs must strike, each clear of the noise, in the part that stood still.
    still = max(seen, _PLATEAU) * floor.span
    least_pace = (2 * _RISES * floor.step + 2 * floor.gain(start)) / still
    unseen = {"least_pace": least_pace, "longest_wait": still / _RISES}
    return _found(reason, floor, start, **unseen, is_tentative=not _is_at_rest(floor, series))


def _floor(series: Series, ys: Sequence[float]) -> Floor:
    readings = dict(zip(series.xs, ys, strict=True))  # of two at one place, the later
    return floor_of(list(readings), list(readings.values()), series.scale.grain / _RISES)


def _found(reason: Reason, floor: Floor, start: float, **fields: Any) -> Finding:
    pace, margin = floor.pace(start)
    return Finding(reason, pace, max(pace - margin, 0), pace + margin, **fields)


def _slows(floor: Floor, start: float) -> bool:
    """Whether each later part gains less than any earlier one, as by chance one time in 70."""
    earlier, later = np.split(floor.parts(start), 2)
    return bool(later.max() < earlier.min() and later.sum() < _SLOWER * earlier.sum())


def _has_paused(floor: Floor, start: float) -> bool:
    still, longest_wait = floor.standstill(start)
    return still > _PAUSE * longest_wait


def _doubles(floor: Floor) -> bool:
    """Whether its last five jumps stand apart, and grew as the run did, as an array's do."""
    last = np.array(floor.rises()[-5:])
    if len(last) < 5 or np.diff(last)[2:].min() < 2 or floor.xs[last[-1]] < _WARM_UP * floor.span:
        return False
    sizes = floor.ys[last] - floor.ys[last - 1]
    paces = sizes / floor.xs[last]
    return bool((sizes[1:] >= 1.3 * sizes[:-1]).all() and paces.max() <= 2.5 * paces.min())


def _creeps(floor: Floor, start: float, scale: Scale) -> bool:
    """Whether the lowest readings of six parts lie on a rising line, too gentle for any rise."""
    troughs = floor.troughs(start, _RISES)
    if len(troughs) < _RISES or troughs[-1] - troughs[0] < scale.grain / _RISES:
        return False
    is_in_line = statistics.correlation(range(_RISES), troughs.tolist()) > _BY_CHANCE
    return is_in_line and bool(np.ptp(troughs) >= scale.material or np.diff(troughs).min() > 0)


def _settled_at(floor: Floor) -> float | None:
    """The share at which it last rose, if it has stood still since for long enough."""
    still, longest_wait = floor.standstill()
    return 1 - still if still >= max(_PLATEAU, _WAITS * longest_wait) else None


def _is_at_rest(floor: Floor, series: Series) -> bool:
    """Before a run is long, only a series that would show the least rise is taken at its word."""
    scale = series.scale
    least = scale.grain if scale.is_coarse else scale.grain / _RISES
    if series.is_long:
        return floor.gain(_AT_REST_FROM) <= min(max(floor.step, least), scale.material)
    return not series.spare and max(floor.step, floor.gain(_WARM_UP)) <= least


def _unsettled(whole: Floor, floor: Floor, series: Series) -> Finding:
    """It grows, though not in a straight line. `floor` is the `whole` without a one-off."""
    if len(floor.rises(_WARM_UP)) < _RISES or floor.parts(_WARM_UP, 4).min() <= 0:
        return _found(Reason.UNSETTLED, whole, _WARM_UP)
    # A program that works through all that it has kept gets slower, and so does its leak.
    may_slow = series.by_clock and series.is_long
    least = _KEEPS_PACE_BY_CLOCK if may_slow else _KEEPS_PACE
    earlier, later = floor.parts(_WARM_UP, 2)
    is_slowing = later < least * earlier or (_slows(floor, _WARM_UP) and not may_slow)
    if is_slowing or _has_paused(floor, _WARM_UP):
        return _found(Reason.SLOWING, floor, 1 / 2)
    # A leak gains in the last doubling of the run as fast as in the two before.
    before, last = floor.gains(1 / 8, 1 / 2, 1) / (3 / 8, 1 / 2)
    keeps_pace = last >= least * before
    reason = Reason.LASTING if series.is_long and keeps_pace else Reason.UNEVEN
    return _found(reason, floor, _WARM_UP, to_go=math.inf)


def _by_reserve(series: Series, reserve: Reserve, found: Finding) -> Finding:
    """A leak asks for ever more. A `np.zeros` buffer only touches pages that it has long had."""
    pages, reserved = (_floor(series, ys) for ys in (series.ys, reserve.asked))
    touched, requests = pages.gain(_WARM_UP), np.sort(reserved.steps(_WARM_UP))
    # A thread's stack or a second buffer is one large request.
    large = requests[-2:][requests[-2:] >= series.scale.material].sum()
    # Over less than half a grain, a leak could be living off one request of its allocator's.
    if requests.sum() - large >= touched / 4 or touched < series.scale.grain / 2:
        return found
    asked = _by_shape(Series(series.xs, reserve.asked, series.scale, series.is_long))
    if asked.verdict == "leak":  # it may be a slow one, beside a buffer that fills faster
        return min(asked, found, key=lambda one: (one.rank, one.pace))
    if reserve.may_be_an_allocators or large >= touched / 4:
        reason = Reason.MAY_BE_FILLING if found.may_leak else found.reason
        return dataclasses.replace(found, reason=reason)
    reason = Reason.FILLING if reserve.untouched <= reserve.free else Reason.FILLING_TOO_MUCH
    seen = (1 - _WARM_UP) * pages.span
    least_pace, wait = 2 * series.scale.grain / seen + found.high, seen / _RISES
    return Finding(reason, found.pace, found.low, found.high, least_pace, wait, reserve.untouched)


def _by_freed(series: Series, passed: Finding) -> Finding:
    """Where pages stand still, a leak may be using up what was freed. That moves all the time."""
    found = _by_shape(dataclasses.replace(series, ys=[-size for size in series.freed]))
    if found.verdict == "leak":
        return dataclasses.replace(found, reason=Reason.REFILLING)
    return found if found.may_leak else passed


def _by_allowance(series: Series, allowance: Allowance) -> Finding:
    """The first rise may be a working set's, so only the later ones prove a pace."""
    xs, ys = series.xs, lowest_from_here(series.ys)
    second = 1 if len(xs) > 2 else 0
    first_gain, gain = ys[second] - ys[0], ys[-1] - ys[second]
    pace = float(gain / max(xs[-1] - xs[second], 1))
    ceiling = pace * (allowance.until - xs[0])
    if allowance.size and (gain < series.scale.grain or ceiling < allowance.size):
        is_notable = ys[-1] - ys[0] >= series.scale.material
        return Finding(Reason.WITHIN_ALLOWANCE if is_notable else Reason.LEVEL, pace, pace, pace)
    repeats = np.count_nonzero(np.diff(ys)) >= 2 and gain >= first_gain / 2
    reason = Reason.PAST_ALLOWANCE if repeats else Reason.MAY_PASS_ALLOWANCE
    return Finding(reason, pace, pace / 2, pace * 2, to_go=ceiling if allowance.size else math.inf)
