"""A trend for each meter of a run, corrected by what the other meters show."""

import dataclasses
from collections.abc import Mapping, Sequence

from leakfree_envs.diagnosis.meters.catalog import DETAILS, METERS, SINGLE_PAGES
from leakfree_envs.diagnosis.soak.plan import Run, Sample
from leakfree_envs.diagnosis.verdict.trend import MIN_SAMPLES, Trend, judge

TOUCHED = "is rising only because pages that were already allocated are being touched"
FILLING = "is rising inside memory that was reserved earlier, as a leak or a buffer would"
FREED_BY_RESET = "grows during an episode and is freed by reset"
SUSPECT = ("leak", "inconclusive")
# A child's leak first fills the holes in pages that it already has: up to this share of them.
# An allocator that reserves ahead also keeps whole freed pages, and gives some back meanwhile.
_CHILD_SLACK, _SLACK_WITH_RESERVES = 0.02, 0.1
_CHILD_BYTES, _CHILD_SECONDS = 1000, 60


def judge_meters(run: Run) -> dict[str, Trend]:
    samples = run.log.samples
    aligned = [sample for sample in (*samples, run.after_reset) if sample and sample.aligned]
    if len(aligned) >= MIN_SAMPLES:
        return judge_samples(aligned, run)
    trends = judge_samples(samples, run)
    if len(samples) < MIN_SAMPLES or run.after_reset is None:
        return trends
    return {name: _unless_freed_by_reset(t, name, run, aligned) for name, t in trends.items()}


def has_seen_through_children(run: Run) -> bool:
    """Whether a child that loses 1 KB an operation, or that leaks for a minute, would show."""
    children = max(sample.reading["processes"] for sample in run.log.samples)
    return _hidden_in_children(run) <= _CHILD_BYTES * children or run.seconds >= _CHILD_SECONDS


def _hidden_in_children(run: Run) -> float:
    sizes = (sample.reading.get("child_private", 0) for sample in run.log.samples)
    slack = _SLACK_WITH_RESERVES if run.child_allocator else _CHILD_SLACK
    return slack * min(filter(None, sizes), default=0) / max(run.ops, 1)


def judge_samples(samples: Sequence[Sample], run: Run) -> dict[str, Trend]:
    ops = [sample.ops for sample in samples]
    series = {
        name: [sample.reading[name] for sample in samples]
        for name in (*METERS, *DETAILS)
        if samples and all(name in sample.reading for sample in samples)
    }
    trends = {
        name: judge(ops, series[name], METERS[name].scale) for name in METERS if name in series
    }
    if len(samples) < MIN_SAMPLES:
        return trends

    # From here on, what the heap accounts for is left to its finer meter.
    series["mapped"] = _less(series["mapped"], series.get("heap"))
    if trends["mapped"].verdict in SUSPECT:
        rest = judge(ops, series["mapped"], METERS["mapped"].scale)
        if rest.verdict not in (trends["mapped"].verdict, "leak"):
            trends["mapped"] = rest

    for prefix, unsure in (("", run.blind_to), ("child_", run.child_allocator)):
        rss, mapped = f"{prefix}rss", f"{prefix}mapped"
        trends[rss] = _unless_touched(trends[rss], trends[mapped], ops, series[mapped])
        if f"{prefix}private" in series and trends[rss].verdict != "leak":
            trends[rss] = _page_by_page(trends[rss], ops, series, prefix, bool(unsure))
        # A buffer that memory can't hold is no bound, and one at the limit was none for this run.
        too_large = samples[-1].reading.get(f"{prefix}room", 0) > run.available_memory
        if trends[rss].reason == TOUCHED and (too_large or run.breach is not None):
            trends[rss] = dataclasses.replace(trends[rss], verdict="inconclusive", reason=FILLING)
        trends[mapped] = _unless_only_reserved(trends[mapped], trends[rss])
    detectable = trends["child_rss"].detectable + _hidden_in_children(run)
    trends["child_rss"] = dataclasses.replace(trends["child_rss"], detectable=detectable)
    return trends


def _less(values: Sequence[int], part: Sequence[int] | None) -> list[int]:
    return [value - taken for value, taken in zip(values, part or [0] * len(values), strict=True)]


def _unless_touched(rss: Trend, mapped: Trend, ops: Sequence[int], size: Sequence[int]) -> Trend:
    """Resident memory can't outgrow what is mapped, so alone it shows no leak."""
    if rss.verdict not in SUSPECT or mapped.verdict in SUSPECT:
        return rss
    start = len(ops) // 4
    rise = rss.slope * (ops[-1] - ops[start])
    if size[-1] - size[start] >= max(rise / 2, METERS["mapped"].scale.material):
        return dataclasses.replace(rss, verdict="inconclusive", reason=FILLING)
    if rss.growth < METERS["rss"].scale.material:
        return dataclasses.replace(rss, verdict="flat", reason="")
    return dataclasses.replace(rss, verdict="bounded", reason=TOUCHED)


def _page_by_page(
    rss: Trend, ops: Sequence[int], series: Mapping[str, Sequence[int]], prefix: str, unsure: bool
) -> Trend:
    """Look closer where no count of a heap vouches for the pages.

    If `unsure`, the allocator reserves so far ahead that a leak fills pages as a buffer does.
    """
    vouched_for = not prefix and not unsure
    scale = METERS["rss"].scale if vouched_for else SINGLE_PAGES
    private = judge(ops, series[f"{prefix}private"], scale)
    if private.verdict not in SUSPECT:
        return dataclasses.replace(rss, detectable=private.detectable) if rss.reason == "" else rss
    doubtful = dataclasses.replace(
        private, verdict="inconclusive", reason=private.reason or FILLING
    )
    if unsure:
        return doubtful

    outside_reserves = _less(series[f"{prefix}private"], series[f"{prefix}in_reserves"])
    tight = judge(ops, _less(outside_reserves, None if prefix else series.get("heap")), scale)
    if tight.verdict == "leak":
        return private if private.verdict == "leak" else tight
    return rss if vouched_for or rss.reason == TOUCHED else doubtful


def _unless_only_reserved(mapped: Trend, rss: Trend) -> Trend:
    """Threads reserve stacks and arenas now and then, in large steps that cost no memory."""
    if mapped.verdict == "leak" or rss.verdict in SUSPECT:
        return mapped
    return dataclasses.replace(mapped, verdict="flat", reason="")


def _hides_under_episodes(name: str, run: Run, aligned: list[Sample]) -> bool:
    """Whether resets left more and more behind, beneath what episodes gather and give back."""
    material, closing = METERS[name].scale.material, aligned[-1].reading[name]
    peak = max(sample.reading[name] for sample in run.log.samples)
    kept = closing - aligned[1 if len(aligned) > 3 else 0].reading[name]
    return run.episodes >= 1 and kept >= material and peak - closing >= 2 * kept / run.episodes


def _unless_freed_by_reset(trend: Trend, name: str, run: Run, aligned: list[Sample]) -> Trend:
    """With few episodes in a run, what an episode gathers looks like a leak until a reset."""
    last, closing = run.log.samples[-1], aligned[-1]
    rise = trend.slope * last.ops / 2
    freed = last.reading[name] - closing.reading[name]
    shrinks = trend.verdict == "flat" and rise < 0  # that too is the episode's doing
    if trend.verdict in ("flat", "bounded") and _hides_under_episodes(name, run, aligned):
        reason = "was higher after each of too few episodes to tell a leak from a warm-up"
        return dataclasses.replace(trend, verdict="inconclusive", reason=reason)
    if trend.verdict == "bounded" or not (shrinks or 0 < rise <= freed):
        return trend

    opening = aligned[1] if len(aligned) > 2 else aligned[0]
    kept = closing.reading[name] - opening.reading[name]
    ops = max(closing.ops - opening.ops, 1)
    slope, margin = max(kept, 0) / ops, max(abs(kept), METERS[name].scale.floor) / ops
    across_resets = Trend("flat", slope, slope - margin, slope + margin, slope + margin, kept)
    material = METERS[name].scale.material
    if trend.verdict == "flat":
        return across_resets if slope < abs(trend.slope) else trend
    if kept >= material:
        reason = "grows during an episode, and reset frees only part of that"
        return dataclasses.replace(trend, verdict="inconclusive", reason=reason)
    if freed < material:
        return across_resets
    if run.episodes_end:
        return dataclasses.replace(across_resets, verdict="bounded", reason=FREED_BY_RESET)
    reason = f"{FREED_BY_RESET}, but no episode ended: if none ever does, this is a leak"
    return dataclasses.replace(trend, verdict="inconclusive", reason=reason)
