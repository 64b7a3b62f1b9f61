"""One result from all the findings of a run: the worst of them. Pure functions."""

import dataclasses

from leakfree_envs.diagnosis.meters.catalog import ALL_METERS, DEAD, DETAILS, METERS, OPTIONAL
from leakfree_envs.diagnosis.reports import soak_words
from leakfree_envs.diagnosis.reports.soak_result import Result
from leakfree_envs.diagnosis.soak.findings import (
    ADDRESSES,
    HELD,
    Findings,
    by_meter,
    dead_findings,
    limit_findings,
    live_findings,
)
from leakfree_envs.diagnosis.soak.plan import Job, Run
from leakfree_envs.diagnosis.verdict.finding import Reason, worst

# Each of these drags memory along with it, so it is the better name for the leak.
_HANDLES = (
    *("processes", "threads", "descriptors", "child_threads", "child_descriptors"),
    "garbage_descriptors",
)
_SHOWS_IN_RSS = 32e6


def assess(job: Job, run: Run) -> Result:
    unseeded = live_findings(job, run, run.unseeded)
    seeded = live_findings(job, run, run.seeded) if run.seeded else {}
    sources = (unseeded, seeded, limit_findings(run), dead_findings(run))
    found = by_meter(pair for source in sources for pair in source.items())
    name = _telling_meter(found)
    finding, blindest = found[name], _blindest_meter(run, found)
    # What has levelled says less than the most exact meter of bytes.
    sized = (
        next(iter(found)) if finding.passed and (ALL_METERS[name].unit or name in DEAD) else name
    )
    pace, is_count = found[sized], bool(ALL_METERS[sized].unit)
    measured, seen = pace.reason is not Reason.FEW_SAMPLES, found[blindest]
    exhaustion = _exhaustion(run, found)
    result = dataclasses.replace(
        _facts(job, run, finding.verdict),
        rule=finding.reason.value,
        bytes_per_op=pace.pace if measured and not is_count else None,
        count_per_op=pace.pace if measured and is_count else None,
        meter=sized.removesuffix("_descriptors") if sized in DEAD else sized,
        low=pace.low if measured else None,
        high=pace.high if measured else None,
        detectable_per_op=seen.least_pace or None,
        detectable_every=_longest_wait(found) if finding.passed else None,
        only_when=_only_when(run, name, unseeded, seeded),
        seconds_to_exhaustion=exhaustion[0] if exhaustion else None,
        meters={name: found[name].verdict for name in found if name != "garbage_descriptors"},
        missing_meters=[name for name in METERS if name not in (*found, *OPTIONAL)],
    )
    answer = soak_words.Answer(found, name, blindest, exhaustion[1] if exhaustion else "")
    return soak_words.worded(result, answer, run)


def failed(job: Job, run: Run, cause: str, detail: str) -> Result:
    """The result of a run that the target cut short. A leak that it had shown by then stands."""
    run.stopped = "failure"
    so_far = assess(job, run) if run.unseeded else None
    result = so_far if so_far and so_far.verdict == "leak" else _facts(job, run, "error")
    return dataclasses.replace(soak_words.with_failure(result, cause), detail=detail)


def _telling_meter(found: Findings) -> str:
    """Of the meters with the worst verdict, the most exact one that sees most of the growth."""
    verdict = worst(found.values()).verdict
    names = [name for name, one in found.items() if one.verdict == verdict]
    names = [name for name in names if verdict == "leak" or found[name].may_leak] or names
    if verdict != "leak":
        return names[0]
    if handles := [name for name in _HANDLES if name in names]:
        return handles[0]
    paces = {
        name: found[name].pace for name in ALL_METERS if name in names and not ALL_METERS[name].unit
    }
    if "gpu" in paces:  # the driver reserves addresses for what is on the GPU
        paces = {name: pace for name, pace in paces.items() if name not in ADDRESSES}
    return next((n for n, pace in paces.items() if pace >= 0.4 * max(paces.values())), names[0])


def _blindest_meter(run: Run, found: Findings) -> str:
    """Of the places where the target holds memory, the one where the largest leak could hide."""
    samples = run.unseeded.all.samples
    used = (n for n in (*HELD, "gpu") if n == "rss" or any(s.reading.get(n) for s in samples))
    return max(filter(found.__contains__, used), key=lambda name: found[name].least_pace)


def _longest_wait(found: Findings) -> float:
    return min(one.longest_wait for one in found.values() if one.longest_wait)


def _only_when(run: Run, name: str, unseeded: Findings, seeded: Findings) -> str | None:
    """Only a steady leak is sure to show in the other part of the run, if it is there."""
    if name not in seeded:
        return None
    for word, own, other in (("seeded", seeded, unseeded), ("unseeded", unseeded, seeded)):
        if own[name].reason is Reason.STEADY and 0 < other[name].least_pace < own[name].pace:
            first, last = run.unseeded.all.samples[0], run.unseeded.last
            freed = last.reading[name] - run.seeded.all.samples[0].reading[name]
            is_freed = word == "unseeded" and freed >= own[name].pace * (last.ops - first.ops) / 2
            return "never seeded" if is_freed else word
    return None


def _facts(job: Job, run: Run, verdict: str) -> Result:
    columns: dict[str, list[float]] = {}
    if samples := [*run.unseeded.all.samples, *run.seeded.all.samples]:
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


def _exhaustion(run: Run, found: Findings) -> tuple[float, str] | None:
    """Seconds until the first thing runs out, with the operations done back to back."""
    paces = {
        n: one.pace for n, one in found.items() if n in METERS and one.lasts(run.available_memory)
    }
    size = max((p for n, p in paces.items() if not METERS[n].unit and n != "gpu"), default=0.0)
    rooms = [(run.address_room, size, "addresses")]
    if size * run.ops >= _SHOWS_IN_RSS:  # what is allocated and never touched costs nothing
        size = min(size, sum(found[name].pace for name in HELD))
    rooms.append((run.available_memory, size, "memory"))
    for name in ("descriptors", "child_descriptors"):
        rooms.append((run.descriptor_limit, paces.get(name, 0), "descriptors"))
    ops_left = [(room / pace, what) for room, pace, what in rooms if room and pace > 0]
    if not ops_left or not run.ops:
        return None
    ops, what = min(ops_left)
    return ops * run.running_seconds / run.ops, what
