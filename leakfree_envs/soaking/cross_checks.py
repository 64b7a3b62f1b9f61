"""A trend for each meter of a run, corrected by what the other meters show."""

import dataclasses
from collections.abc import Sequence

from leakfree_envs.soaking.meters import METERS
from leakfree_envs.soaking.plan import Run, Sample
from leakfree_envs.soaking.trend import MIN_SAMPLES, Trend, judge

TOUCHED = "is rising only because pages that were already allocated are being touched"
FREED_BY_RESET = "grows during an episode and is freed by reset"
_SUSPECT = ("leak", "inconclusive")


def judge_meters(run: Run) -> dict[str, Trend]:
    samples = run.log.samples
    aligned = [sample for sample in (*samples, run.after_reset) if sample and sample.aligned]
    within_episodes = len(aligned) < MIN_SAMPLES
    judged = samples if within_episodes else aligned

    ops = [sample.ops for sample in judged]
    series = {
        name: [sample.reading[name] for sample in judged]
        for name in METERS
        if judged and all(name in sample.reading for sample in judged)
    }
    trends = {name: judge(ops, values, METERS[name].scale) for name, values in series.items()}
    if len(judged) < MIN_SAMPLES:
        return trends

    if "mapped" in series:
        heap = series.get("heap", [0] * len(ops))
        outside = [mapped - used for mapped, used in zip(series["mapped"], heap, strict=True)]
        trends["mapped"] = _unless_in_the_heap(trends["mapped"], ops, outside)
        trends["rss"] = _unless_touched(trends["rss"], trends["mapped"], ops, outside)
        trends["child_rss"] = _unless_touched(
            trends["child_rss"], trends["child_mapped"], ops, series["child_mapped"]
        )
        for mapped, rss in (("mapped", "rss"), ("child_mapped", "child_rss")):
            trends[mapped] = _unless_only_reserved(trends[mapped], trends[rss])
    if within_episodes and run.after_reset is not None:
        for name, trend in trends.items():
            trends[name] = _unless_freed_by_reset(trend, name, run, aligned)
    return trends


def _unless_in_the_heap(mapped: Trend, ops: Sequence[int], outside: Sequence[int]) -> Trend:
    """Growth that the heap accounts for is left to the heap's finer meter."""
    if mapped.verdict not in _SUSPECT:
        return mapped
    rest = judge(ops, outside, METERS["mapped"].scale)
    return mapped if rest.verdict in (mapped.verdict, "leak") else rest


def _unless_touched(rss: Trend, mapped: Trend, ops: Sequence[int], size: Sequence[int]) -> Trend:
    """Resident memory can't outgrow what is mapped, so alone it shows no leak."""
    if rss.verdict not in _SUSPECT or mapped.verdict in _SUSPECT:
        return rss
    start = len(ops) // 4
    rise = rss.slope * (ops[-1] - ops[start])
    if size[-1] - size[start] >= max(rise / 2, METERS["mapped"].scale.material):
        reason = "is rising inside memory that was mapped in one large step"
        return dataclasses.replace(rss, verdict="inconclusive", reason=reason)
    if rss.growth < METERS["rss"].scale.material:
        return dataclasses.replace(rss, verdict="flat", reason="")
    return dataclasses.replace(rss, verdict="bounded", reason=TOUCHED)


def _unless_only_reserved(mapped: Trend, rss: Trend) -> Trend:
    """Threads reserve stacks and arenas now and then, in large steps that cost no memory."""
    if mapped.verdict == "leak" or rss.verdict in _SUSPECT:
        return mapped
    return dataclasses.replace(mapped, verdict="flat", reason="")


def _unless_freed_by_reset(trend: Trend, name: str, run: Run, aligned: list[Sample]) -> Trend:
    """With few episodes in a run, what an episode gathers looks like a leak until a reset."""
    last, closing = run.log.samples[-1], aligned[-1]
    rise = trend.slope * last.ops / 2
    freed = last.reading[name] - closing.reading[name]
    shrinks = trend.verdict == "flat" and rise < 0  # that too is the episode's doing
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
