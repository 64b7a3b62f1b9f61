"""Leaks that depend on whether a reset is given a seed."""

import dataclasses
import itertools
import statistics
from collections.abc import Sequence

from leakfree_envs.diagnosis.meters.catalog import METERS
from leakfree_envs.diagnosis.soak.cross_checks import SUSPECT, judge_samples
from leakfree_envs.diagnosis.soak.plan import Run, Sample
from leakfree_envs.diagnosis.verdict.trend import Trend


def cleared_by_a_seed(run: Run) -> dict[str, Trend]:
    """The meters that rose while no reset had a seed, and fell back at the first that had one."""
    if len(run.unseeded) < 2:
        return {}
    first, last = run.unseeded[0], run.unseeded[-1]
    found = {}
    for name, trend in judge_samples(run.unseeded, run).items():
        if run.reseeded is None:
            cleared = trend.verdict == "leak"
        else:
            rise = max(trend.slope * (last.ops - first.ops), METERS[name].scale.floor)
            cleared = last.reading[name] - run.reseeded.reading[name] >= rise / 2
        if cleared and trend.verdict in SUSPECT:
            found[name] = trend
    return found


def sized_by_kind(trend: Trend, name: str, samples: Sequence[Sample]) -> tuple[Trend, str | None]:
    """If only "seeded" or only "unseeded" resets leak, that word and the leak for each of them.

    Such a leak comes in fits and starts, so this can also settle a `trend` that was in doubt.
    """
    paces: dict[bool, list[float]] = {True: [], False: []}
    for earlier, later in itertools.pairwise(samples[len(samples) // 4 :]):
        if (resets := later.ops - earlier.ops - 1) > 0:  # the last one is to the fixed scene
            paces[later.seeded].append((later.reading[name] - earlier.reading[name]) / resets)
    if min(map(len, paces.values())) < 4:
        return trend, None
    for seeded, word in ((True, "seeded"), (False, "unseeded")):
        low, pace, _ = statistics.quantiles(paces[seeded])
        alone = low > 4 * max(statistics.quantiles(paces[not seeded])[2], 0)
        to_the_end = trend.verdict == "leak" or min(paces[seeded][-2:]) > pace / 2
        if alone and to_the_end and pace > trend.slope > 0:
            times = pace / trend.slope
            sized = Trend("leak", pace, trend.low * times, trend.high * times, trend.detectable)
            return dataclasses.replace(sized, growth=trend.growth), word
    return trend, None
