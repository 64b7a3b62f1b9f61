"""The words that go with a verdict."""

import math

from leakfree_envs.diagnosis.meters.catalog import METERS
from leakfree_envs.diagnosis.reports.wording import OPERATIONS
from leakfree_envs.diagnosis.soak.cross_checks import FILLING, TOUCHED
from leakfree_envs.diagnosis.soak.plan import Job, Run
from leakfree_envs.diagnosis.verdict.buildup import NOTABLE, Buildup
from leakfree_envs.diagnosis.verdict.trend import MIN_SAMPLES, Trend
from leakfree_envs.units import format_duration, format_size

DEAD_MEMORY = {"garbage": "garbage in reference cycles", "freed": "freed memory that malloc keeps"}
_REMEDIES = {
    "garbage": "Break the cycle, call gc.collect() before each reset",
    "freed": "Call malloc_trim before each reset",
}
_ONLY_WHEN = {
    "seeded": "Only resets that are given a new seed lose it.",
    "unseeded": "Only resets that are given no seed lose it, as a trainer's are.",
    "never seeded": "A reset with a seed frees it, but a trainer seeds only once.",
}
_FILES = {
    "own": "It left files that hold memory until they are removed",
    "other": "Files that did not grow in step with the target were taken for another program's",
}
_FOLLOWERS = {  # the meters that merely grow along with one
    "heap": ("mapped", "rss", "mappings", "python_objects"),
    "child_rss": ("child_mapped", "child_mappings"),
}


def finding(
    job: Job, run: Run, name: str, resource: str, trends: dict[str, Trend], blindest: str
) -> str:
    """What meter `name` shows. A pass also says how well the `blindest` meter could see."""
    trend, show, operation = trends[name], METERS[name].format, OPERATIONS[job.scenario]
    slope = (
        f"{show(trend.slope)} per {operation}"
        f" (99% interval {show(trend.low)} to {show(trend.high)}, over {_count(run.ops)})"
    )
    could_see = (
        f"The smallest leak it could have seen: {format_size(trends[blindest].detectable)}"
        f" per {operation}, in {METERS[blindest].resource}"
    )
    if blindest != "heap" and "heap" in trends:
        could_see += f" ({format_size(trends['heap'].detectable)} in the malloc heap)"
    if trend.verdict == "leak":
        return f"Growth in {resource}: {slope}."
    if trend.verdict == "flat":
        return f"{slope}. {could_see}."
    if trend.reason == TOUCHED:
        return f"Use of {resource} {trend.reason}, as in a replay buffer: {slope}. {could_see}."
    if trend.verdict == "bounded":
        return f"Use of {resource} {trend.reason}; since warm-up, {slope}. {could_see}."
    if len(run.log) < MIN_SAMPLES:
        too_few = f"The run took {len(run.log)} of the {MIN_SAMPLES} samples that a verdict needs."
        return f"{too_few} {run_again(job, run)}"
    return f"Use of {resource} {trend.reason}: {slope}. {run_again(job, run)}"


def run_again(job: Job, run: Run) -> str:
    if run.breach is not None and run.breach.resource == "memory":
        return f"Run again with --max-memory {math.ceil(4 * run.breach.limit / 1e6)}MB."
    longer = max(4 * run.seconds, 1.0)
    if len(run.log) < MIN_SAMPLES:
        longer = max(longer, 3 * MIN_SAMPLES * run.seconds / max(len(run.log) - 1, 1))
    duration = f"{math.ceil(longer)}s" if longer < 120 else f"{math.ceil(longer / 60)}m"
    return f"Run again with --scenario {job.scenario} --duration {duration}."


def forecast(seconds: float, what: str) -> str:
    return f" At this pace, {what} in {format_duration(seconds)}."


def buildup(job: Job, run: Run, buildup: Buildup) -> str:
    """Nothing for a buildup that is too small to mention."""
    if buildup.verdict == "flat" and buildup.size < NOTABLE:
        return ""
    show = METERS["descriptors" if buildup.descriptors else "rss"].format
    link = "held by" if buildup.descriptors else "of"
    what = f"{show(buildup.size)} {link} {DEAD_MEMORY[buildup.kind]}"
    found = f"In a plain loop, {what} built up in {_count(buildup.ops)}"
    if buildup.verdict == "flat":
        return f"{found}, and was not on course for much more."
    if buildup.ceiling is not None and buildup.ceiling > 1.5 * buildup.size:
        fits = buildup.ceiling < run.available_memory
        reach = f"reach about {show(buildup.ceiling)}" if fits else "fill memory"
        found += f", and may {reach} before Python collects it"
    if buildup.verdict == "leak":
        return (
            f"{found}. {_REMEDIES[buildup.kind]}, or wrap the env in leakfree_envs.ReclaimMemory."
        )
    if run.rounds[-1].cut:
        return f"{found}, and there was no room to see where it stops. Raise --max-memory."
    return f"{found}, and the run was too short to tell where it stops. {run_again(job, run)}"


def notes(
    job: Job, run: Run, shown: str, trends: dict[str, Trend], only_when: str | None
) -> list[str]:
    notes = [_ONLY_WHEN[only_when]] if only_when else []
    others = [
        f"{METERS[name].resource} ({METERS[name].format(trend.slope)})"
        for name, trend in trends.items()
        if name != shown
        if (trend.verdict == "leak" and name not in _FOLLOWERS.get(shown, ()))
        or (trend.reason == FILLING and trend.slope > 2 * trends[shown].slope)
    ]
    if others:
        notes.append(f"Also growing, per operation: {', '.join(others)}.")
    if job.scenario in ("step", "render") and run.episodes < 1 and trends[shown].verdict != "leak":
        notes.append("No episode ran to its end, so a leak at an episode's end was not looked for.")
    if trends["rss"].reason == FILLING and run.blind_to:
        notes.append(f"The soak can't count {run.blind_to}.")
    if shown == "child_rss" and trends[shown].reason == FILLING and run.child_allocator:
        notes.append(f"A child runs on {run.child_allocator}, which reserves far ahead.")
    if run.gpu_is_shared:
        notes.append(
            "GPU memory is the whole device's, other programs' included: the driver doesn't"
            " say what these processes use."
        )
    for maker, sentence in _FILES.items():
        if families := [family for family, found in run.files.items() if found == maker]:
            notes.append(f"{sentence}: {', '.join(families)}.")
    if run.left_out:
        notes.append(f"It was not rendered, as that failed: {run.left_out.rstrip('.')}.")
    return [*notes, *filter(None, [_why_it_stopped(run)])]


def _why_it_stopped(run: Run) -> str:
    if run.breach is not None:
        meter = METERS.get(run.breach.resource)
        limit = meter.format(run.breach.limit) if meter else format_size(run.breach.limit)
        return f"Stopped early, at the limit of {limit}{'' if meter else ' (--max-memory)'}."
    if run.stopped == "limit":
        return "Stopped early, after a gigabyte of growth. To go on, set --max-memory."
    if run.stopped == "interrupted":
        return f"Interrupted after {format_duration(run.seconds)}."
    return ""


def _count(ops: int) -> str:
    return "1 operation" if ops == 1 else f"{ops:,} operations"
