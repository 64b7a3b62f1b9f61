"""One verdict from all the meters of a run, and the words that go with it. A pure function."""

import dataclasses
import math

from leakfree_envs.soaking.cross_checks import TOUCHED, judge_meters
from leakfree_envs.soaking.guard import Breach
from leakfree_envs.soaking.meters import METERS
from leakfree_envs.soaking.plan import Job, Run
from leakfree_envs.soaking.result import Result
from leakfree_envs.soaking.trend import MIN_SAMPLES, Trend
from leakfree_envs.soaking.wording import OPERATIONS
from leakfree_envs.units import format_duration, format_size

# Each of these drags memory along with it, so it is the better name for the leak.
_HANDLES = ("processes", "threads", "descriptors")
_NOTABLE_GARBAGE = 16e6
_SHOWS_IN_RSS = 32e6


def assess(job: Job, run: Run) -> Result:
    trends = judge_meters(run)
    if run.breach is not None:
        _blame_breach(trends, run.breach, run)
    verdicts = {trend.verdict for trend in trends.values()}
    verdict = next(v for v in ("leak", "inconclusive", "bounded", "flat") if v in verdicts)
    showing = {name: trend for name, trend in trends.items() if trend.verdict == verdict}
    name = _telling_meter(showing)

    resource = _resource(name, trends)
    message = _message(job, run, name, trends[name], resource)
    if verdict == "bounded" and METERS[name].unit:  # it has levelled, so the bytes say more
        name = next(iter(trends))
    trend, counted = trends[name], bool(METERS[name].unit)
    exhaustion = _exhaustion(run, trends)
    if exhaustion is not None:
        seconds, what = exhaustion
        message += f" At this pace, {what} in {format_duration(seconds)}."
    measured = len(run.log) > 1 or verdict == "leak"
    return dataclasses.replace(
        _facts(job, run, verdict),
        bytes_per_op=trend.slope if measured and not counted else None,
        count_per_op=trend.slope if measured and counted else None,
        meter=name,
        resource=None if verdict == "flat" else resource,
        low=trend.low if measured else None,
        high=trend.high if measured else None,
        detectable_per_op=trend.detectable or None,
        seconds_to_exhaustion=exhaustion[0] if exhaustion else None,
        message=message,
        notes=_notes(run, name, trends),
        meters={name: trend.verdict for name, trend in trends.items()},
        missing_meters=[name for name in METERS if name not in trends],
    )


def failed(job: Job, run: Run, cause: str, detail: str) -> Result:
    """The result of a run that the target cut short. A leak that it had shown by then stands."""
    run.stopped = "failure"
    sentence = cause if cause.endswith((".", "?")) else f"{cause}."
    if len(run.log) >= MIN_SAMPLES and (result := assess(job, run)).verdict == "leak":
        return dataclasses.replace(result, notes=[*result.notes, f"Then {sentence}"], detail=detail)
    message = f"Could not run: {sentence}"
    return dataclasses.replace(_facts(job, run, "error"), message=message, detail=detail)


def _facts(job: Job, run: Run, verdict: str) -> Result:
    samples = run.log.samples
    columns: dict[str, list[float]] = {}
    if samples:
        columns["ops"] = [sample.ops for sample in samples]
        columns["seconds"] = [round(sample.seconds, 3) for sample in samples]
        columns["aligned"] = [int(sample.aligned) for sample in samples]
        for name in METERS:
            if all(name in sample.reading for sample in samples):
                columns[name] = [sample.reading[name] for sample in samples]
    # Drawing random actions can cost more than a fast step, and is no part of the environment.
    seconds = run.env_seconds if job.scenario == "step" else run.running_seconds
    return Result(
        job.target,
        job.scenario,
        verdict,
        control=job.control,
        patched=job.patched,
        fixes=run.fixes,
        render_mode=run.render_mode,
        ops=run.ops,
        seconds=round(run.seconds, 3),
        ops_per_second=run.ops / seconds if seconds else None,
        stopped=run.stopped,
        pools=run.pools,
        samples=columns,
    )


def _blame_breach(trends: dict[str, Trend], breach: Breach, run: Run) -> None:
    """A run that was stopped at a limit may be too short to judge, but its growth is plain."""
    name = breach.resource
    if name == "memory":
        name = max(("rss", "child_rss"), key=lambda meter: trends[meter].growth)
    sudden = breach.pace is not None and breach.pace > 2 * trends[name].slope
    if any(trend.verdict == "leak" for trend in trends.values()) and not sudden:
        return
    only_touched = breach.resource == "memory" and not breach.newly_mapped
    if only_touched and trends[name].reason == TOUCHED:
        return
    if breach.pace is None or only_touched:
        reason = "reached the limit before it could be told from a warm-up"
        trends[name] = dataclasses.replace(trends[name], verdict="inconclusive", reason=reason)
        return
    trends[name] = Trend("leak", breach.pace, breach.pace / 2, breach.pace * 2)
    heap = trends.get("heap")
    if name == "rss" and heap is not None and 0.8 < heap.slope / breach.pace < 1.25:
        trends["heap"] = dataclasses.replace(heap, verdict="leak", reason="")


def _telling_meter(showing: dict[str, Trend]) -> str:
    """Of the meters that agree with the verdict, the most exact one that sees most of it."""
    if any(trend.verdict == "leak" for trend in showing.values()):
        for name in _HANDLES:
            if name in showing:
                return name
        sizes = {name: trend.slope for name, trend in showing.items() if not METERS[name].unit}
        for name, slope in sizes.items():
            if slope >= 0.4 * max(sizes.values()):
                return name
    return next(iter(showing))


def _resource(name: str, trends: dict[str, Trend]) -> str:
    objects = trends.get("python_objects")
    if name == "heap" and objects is not None and objects.verdict == trends[name].verdict:
        return "the heap and its Python objects"
    return METERS[name].resource


def _message(job: Job, run: Run, name: str, trend: Trend, resource: str) -> str:
    show, operation = METERS[name].format, OPERATIONS[job.scenario]
    count = "1 operation" if run.ops == 1 else f"{run.ops:,} operations"
    slope = (
        f"{show(trend.slope)} per {operation}"
        f" (99% interval {show(trend.low)} to {show(trend.high)}, over {count})"
    )
    could_see = f"The smallest leak it could have seen: {show(trend.detectable)} per {operation}."
    if trend.verdict == "leak":
        return f"Growth in {resource}: {slope}."
    if trend.verdict == "flat":
        return f"{slope}. {could_see}"
    if trend.reason == TOUCHED:
        return f"Use of {resource} {trend.reason}, as in a replay buffer: {slope}."
    if trend.verdict == "bounded":
        return f"Use of {resource} {trend.reason}; since warm-up, {slope}. {could_see}"

    longer = max(4 * run.seconds, 1.0)
    if len(run.log) < MIN_SAMPLES:
        finding = f"The run took {len(run.log)} of the {MIN_SAMPLES} samples that a verdict needs."
        longer = max(longer, 3 * MIN_SAMPLES * run.seconds / max(len(run.log) - 1, 1))
    else:
        finding = f"Use of {resource} {trend.reason}: {slope}."
    if run.breach is not None and run.breach.resource == "memory":
        return f"{finding} Run again with --max-memory {math.ceil(4 * run.breach.limit / 1e6)}MB."
    duration = f"{math.ceil(longer)}s" if longer < 120 else f"{math.ceil(longer / 60)}m"
    return f"{finding} Run again with --scenario {job.scenario} --duration {duration}."


def _exhaustion(run: Run, trends: dict[str, Trend]) -> tuple[float, str] | None:
    """Seconds until the first thing runs out, with the operations done back to back."""
    leaks = {name: trend.slope for name, trend in trends.items() if trend.verdict == "leak"}
    size = max((slope for name, slope in leaks.items() if not METERS[name].unit), default=0.0)
    if size * run.ops >= _SHOWS_IN_RSS:  # what is allocated and never touched costs nothing
        size = min(size, sum(trends[name].slope for name in ("rss", "child_rss")))

    ops_left = []
    if size > 0:
        ops_left.append((run.available_memory / size, "this machine's memory runs out"))
    if "descriptors" in leaks and run.descriptor_limit:
        ops_left.append((run.descriptor_limit / leaks["descriptors"], "descriptors run out"))
    if not ops_left or not run.ops:
        return None
    ops, what = min(ops_left)
    return ops * run.running_seconds / run.ops, what


def _notes(run: Run, shown: str, trends: dict[str, Trend]) -> list[str]:
    notes = []
    others = [
        f"{METERS[name].resource} ({METERS[name].format(trend.slope)})"
        for name, trend in trends.items()
        if trend.verdict == "leak" and name != shown
        if shown != "heap" or name not in ("mapped", "rss", "mappings", "python_objects")
    ]
    if others:
        notes.append(f"Also growing, per operation: {', '.join(others)}.")
    if run.breach is not None:
        meter = METERS.get(run.breach.resource)
        limit = meter.format(run.breach.limit) if meter else format_size(run.breach.limit)
        flag = "" if meter else " (--max-memory)"
        notes.append(f"Stopped early, at the limit of {limit}{flag}.")
    elif run.stopped == "limit":
        notes.append("Stopped early, after a gigabyte of growth. To go on, set --max-memory.")
    elif run.stopped == "interrupted":
        notes.append(f"Interrupted after {format_duration(run.seconds)}.")
    if run.garbage >= _NOTABLE_GARBAGE:
        notes.append(
            f"Up to {format_size(run.garbage)} of garbage in reference cycles built up between"
            " samples. The soak collects it; a trainer may hold far more before Python does."
        )
    return notes
