"""One verdict from all that a run measured. A pure function."""

import dataclasses

from leakfree_envs.diagnosis.meters.catalog import DETAILS, METERS, OPTIONAL
from leakfree_envs.diagnosis.reports.soak_result import Result
from leakfree_envs.diagnosis.soak import messages
from leakfree_envs.diagnosis.soak.cross_checks import (
    FILLING,
    has_seen_through_children,
    judge_meters,
)
from leakfree_envs.diagnosis.soak.guard import Breach
from leakfree_envs.diagnosis.soak.plan import FINE_ENOUGH, Job, Run
from leakfree_envs.diagnosis.soak.seed_checks import cleared_by_a_seed, sized_by_kind
from leakfree_envs.diagnosis.verdict.buildup import Buildup, judge_buildup, may_build_up
from leakfree_envs.diagnosis.verdict.trend import Trend
from leakfree_envs.units import format_size

_WORST_FIRST = ("leak", "inconclusive", "bounded", "flat")
# Each of these drags memory along with it, so it is the better name for the leak.
_HANDLES = ("processes", "threads", "descriptors", "child_threads", "child_descriptors")
_HELD = ("rss", "child_rss", "unmapped")
_ADDRESSES = ("mapped", "child_mapped")
_SHOWS_IN_RSS = 32e6
_LEAST_PLAIN_OPS = 4


def assess(job: Job, run: Run) -> Result:
    trends = judge_meters(run)
    if run.breach is not None:
        _blame_breach(trends, run.breach)
    cleared = {
        name: trend
        for name, trend in cleared_by_a_seed(run).items()
        if trends[name].verdict != "leak"
        or (trend.verdict == "leak" and trend.low > trends[name].high)
    }
    result = _from_trends(job, run, trends | cleared, set(cleared))
    if run.rounds:
        result = _with_buildup(job, run, result, judge_buildup(run.rounds))
    if result.passed and (lack := _lack_of_evidence(run, result)):
        message = f"{lack} {messages.run_again(job, run)}"
        return dataclasses.replace(result, verdict="inconclusive", message=message)
    return result


def failed(job: Job, run: Run, cause: str, detail: str) -> Result:
    """The result of a run that the target cut short. A leak that it had shown by then stands."""
    run.stopped = "failure"
    sentence = cause if cause.endswith((".", "?")) else f"{cause}."
    if run.log and (result := assess(job, run)).verdict == "leak":
        return dataclasses.replace(result, notes=[*result.notes, f"Then {sentence}"], detail=detail)
    message = f"Could not run: {sentence}"
    return dataclasses.replace(_facts(job, run, "error"), message=message, detail=detail)


def _from_trends(job: Job, run: Run, trends: dict[str, Trend], cleared: set[str]) -> Result:
    verdict = min((trend.verdict for trend in trends.values()), key=_WORST_FIRST.index)
    name = _telling_meter({n: trend for n, trend in trends.items() if trend.verdict == verdict})
    only_when = "never seeded" if name in cleared else None
    large = trends[name].growth >= METERS[name].scale.material and trends[name].reason != FILLING
    if not only_when and (verdict == "leak" or (verdict == "inconclusive" and large)):
        trends[name], only_when = sized_by_kind(trends[name], name, run.log.samples)
        verdict = trends[name].verdict

    resource, blindest = _resource(name, trends), _blindest_meter(run, trends)
    message = messages.finding(job, run, name, resource, trends, blindest)
    if verdict == "bounded" and METERS[name].unit:  # it has levelled, so the bytes say more
        name = next(iter(trends))
    trend, counted = trends[name], bool(METERS[name].unit)
    exhaustion = _exhaustion(run, trends)
    measured = len(run.log) > 1 or verdict == "leak"
    return dataclasses.replace(
        _facts(job, run, verdict),
        bytes_per_op=trend.slope if measured and not counted else None,
        count_per_op=trend.slope if measured and counted else None,
        meter=name,
        resource=None if verdict == "flat" else resource,
        low=trend.low if measured else None,
        high=trend.high if measured else None,
        detectable_per_op=(trend if counted else trends[blindest]).detectable or None,
        only_when=only_when,
        seconds_to_exhaustion=exhaustion[0] if exhaustion else None,
        message=message + (messages.forecast(*exhaustion) if exhaustion else ""),
        notes=messages.notes(job, run, name, trends, only_when),
        meters={name: trend.verdict for name, trend in trends.items()},
        missing_meters=[name for name in METERS if name not in (*trends, *OPTIONAL)],
    )


def _with_buildup(job: Job, run: Run, result: Result, buildup: Buildup) -> Result:
    """Of a buildup and other growth, the worse is the finding and the other is a note."""
    result = dataclasses.replace(result, meters={**result.meters, buildup.kind: buildup.verdict})
    per_op, words = buildup.size / buildup.ops, messages.buildup(job, run, buildup)
    rank, other_rank = _WORST_FIRST.index(buildup.verdict), _WORST_FIRST.index(result.verdict)
    larger = not result.count_per_op and (
        buildup.descriptors or per_op > (result.bytes_per_op or 0)
    )
    if buildup.verdict == "flat" or rank > other_rank or (rank == other_rank and not larger):
        return dataclasses.replace(result, notes=[*result.notes, *filter(None, [words])])
    return dataclasses.replace(
        result,
        verdict=buildup.verdict,
        meter=buildup.kind,
        resource=messages.DEAD_MEMORY[buildup.kind],
        bytes_per_op=None if buildup.descriptors else per_op,
        count_per_op=per_op if buildup.descriptors else None,
        low=None,
        high=None,
        only_when=None,
        message=words,
        notes=[result.message, *result.notes] if result.verdict == "leak" else result.notes,
    )


def _lack_of_evidence(run: Run, result: Result) -> str:
    if sum(round_.length for round_ in run.rounds) < _LEAST_PLAIN_OPS:
        return "The run ended before a part of it could be left to Python's own collector."
    if may_build_up(run.scene_garbage, run.rounds[-1]):
        return (
            f"A reset leaves {format_size(run.scene_garbage)} of {messages.DEAD_MEMORY['garbage']},"
            " and too few episodes ended to tell whether that builds up."
        )
    if untried := [family for family, maker in run.files.items() if maker == "untried"]:
        return f"Files are piling up in memory, with no time to tell whose: {', '.join(untried)}."
    if not has_seen_through_children(run):
        return f"{result.message} That is too few operations to show a leak in its child processes."
    if "heap" in result.missing_meters and (result.detectable_per_op or 0) > FINE_ENOUGH:
        return f"{result.message} That is too coarse, with no count of {run.blind_to}."
    return ""


def _facts(job: Job, run: Run, verdict: str) -> Result:
    # Where a seed clears the growth, only the samples without one show it.
    samples = run.unseeded if verdict == "leak" and cleared_by_a_seed(run) else run.log.samples
    columns: dict[str, list[float]] = {}
    if samples:
        columns["ops"] = [sample.ops for sample in samples]
        columns["seconds"] = [round(sample.seconds, 3) for sample in samples]
        columns["aligned"] = [int(sample.aligned) for sample in samples]
        for name in (*METERS, *DETAILS):
            if all(name in sample.reading for sample in samples):
                columns[name] = [sample.reading[name] for sample in samples]
    last = run.rounds[-1] if run.rounds else None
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
        plain_loop={"ops": [*last.ops], "memory": [*last.memory]} if last else {},
    )


def _blame_breach(trends: dict[str, Trend], breach: Breach) -> None:
    """A run that was stopped at a limit may be too short to judge, but its growth is plain."""
    name = breach.resource
    if name == "memory":
        name = max(_HELD, key=lambda meter: trends[meter].growth)
    sudden = breach.pace is not None and breach.pace > 2 * trends[name].slope
    if any(trend.verdict == "leak" for trend in trends.values()) and not sudden:
        return
    only_touched = breach.resource == "memory" and not breach.newly_mapped
    if only_touched and trends[name].reason == FILLING:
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
        if "gpu" in sizes:  # the driver reserves addresses for what is on the GPU
            sizes = {name: slope for name, slope in sizes.items() if name not in _ADDRESSES}
        for name, slope in sizes.items():
            if slope >= 0.4 * max(sizes.values()):
                return name
    return next((n for n, trend in showing.items() if trend.reason == FILLING), next(iter(showing)))


def _blindest_meter(run: Run, trends: dict[str, Trend]) -> str:
    """Of the places where the target holds memory, the one where the largest leak could hide."""
    samples = run.log.samples
    places = ["heap", "rss", "mapped"]
    places += [
        n for n in ("child_rss", "unmapped", "gpu") if any(s.reading.get(n) for s in samples)
    ]
    return max((name for name in places if name in trends), key=lambda n: trends[n].detectable)


def _resource(name: str, trends: dict[str, Trend]) -> str:
    objects = trends.get("python_objects")
    if name == "heap" and objects is not None and objects.verdict == trends[name].verdict:
        return "the heap and its Python objects"
    return METERS[name].resource


def _exhaustion(run: Run, trends: dict[str, Trend]) -> tuple[float, str] | None:
    """Seconds until the first thing runs out, with the operations done back to back."""
    leaks = {
        name: trend.slope
        for name, trend in trends.items()
        if trend.verdict == "leak" or trend.reason == FILLING
    }
    in_memory = (slope for name, slope in leaks.items() if not METERS[name].unit and name != "gpu")
    size = max(in_memory, default=0.0)
    if size * run.ops >= _SHOWS_IN_RSS:  # what is allocated and never touched costs nothing
        size = min(size, sum(trends[name].slope for name in _HELD))

    ops_left = []
    if size > 0:
        ops_left.append((run.available_memory / size, "this machine's memory runs out"))
    for name in ("descriptors", "child_descriptors"):
        if name in leaks and run.descriptor_limit:
            ops_left.append((run.descriptor_limit / leaks[name], "descriptors run out"))
    if not ops_left or not run.ops:
        return None
    ops, what = min(ops_left)
    return ops * run.running_seconds / run.ops, what
