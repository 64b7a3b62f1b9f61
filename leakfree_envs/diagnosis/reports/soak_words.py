"""The sentences that go with the verdict of a soak."""

import dataclasses
import math
from typing import NamedTuple

from leakfree_envs.diagnosis.meters.catalog import ALL_METERS, DEAD, METERS
from leakfree_envs.diagnosis.reports.causes import HANDLE_REMEDIES
from leakfree_envs.diagnosis.reports.reasons import phrase
from leakfree_envs.diagnosis.reports.soak_result import Result
from leakfree_envs.diagnosis.reports.wording import operation
from leakfree_envs.diagnosis.verdict.finding import Finding, Reason
from leakfree_envs.diagnosis.verdict.series import LONG_SECONDS, MIN_SAMPLES
from leakfree_envs.units import format_duration, format_size

_RECLAIM = "before each reset, or wrap the env in leakfree_envs.ReclaimMemory."
_ONLY_WHEN = {
    "seeded": "Only resets that are given a new seed lose it.",
    "unseeded": "Only resets that are given no seed lose it, as a trainer's are.",
    "never seeded": "A reset with a seed frees it, but a trainer seeds only once.",
}
_FILES = {
    "own": "It left files that hold memory until they are removed",
    "other": "Files that did not grow in step with the target were taken for another program's",
    "untried": "These files were not tried",
}
_RUNS_OUT = {
    "memory": "this machine's memory runs out",
    "addresses": "the address space that ulimit -v allows runs out",
    "descriptors": "descriptors run out",
}
_FOLLOWERS = {  # the meters that merely grow along with one
    "heap": ("mapped", "rss", "mappings", "python_objects"),
    "child_rss": ("child_mapped", "child_mappings"),
}


class Answer(NamedTuple):
    """`telling` and `blindest` are names in `found`. `runs_out` is what does so first."""

    found: dict[str, Finding]
    telling: str
    blindest: str
    runs_out: str


class Breach(NamedTuple):
    """The limit of a meter, or of "memory", with its last few `levels` after so many `ops`."""

    resource: str
    limit: int
    ops: list[int]
    levels: list[int]


@dataclasses.dataclass
class Circumstances:
    """What a reader should know of a run.

    Attributes:
        replays: How many of the episodes were of the one scene that samples are taken in.
        blind_to: What the count of the heap leaves out, if anything.
        left_out: Why it was not rendered, where that is optional.
        files: For each family of tmpfs files that kept growing, whose it was found to be.
        breach: What stopped it early.
    """

    episodes: float = 0.0
    replays: int = 0
    available_memory: int = 0
    blind_to: str = ""
    child_allocator: str | None = None
    gpu_is_shared: bool = False
    left_out: str = ""
    files: dict[str, str] = dataclasses.field(default_factory=dict)
    breach: Breach | None = None


def worded(result: Result, answer: Answer, run: Circumstances) -> Result:
    """With its `resource`, `message` and `notes`."""
    found, name = answer.found, answer.telling
    resource, objects = ALL_METERS[name].resource, found.get("python_objects")
    if name == "heap" and objects and objects.verdict == result.verdict:
        resource = "the heap and its Python objects"
    sentences = [_finding(result, name, found[name], resource, run)]
    if result.passed:
        sentences.append(_could_see(result, answer))
    elif result.verdict == "inconclusive":
        sentences.append(_what_next(result, found[name], run))
    if seconds := result.seconds_to_exhaustion:
        sentences.append(
            f"At this pace, {_RUNS_OUT[answer.runs_out]} in {format_duration(seconds)}."
        )
    return dataclasses.replace(
        result,
        resource=None if result.verdict == "flat" else resource,
        message=" ".join(sentences),
        notes=list(filter(None, _notes(result, answer, run))),
    )


def with_failure(result: Result, cause: str) -> Result:
    sentence = cause if cause.endswith((".", "?")) else f"{cause}."
    if result.verdict == "leak":
        return result.noting(f"Then {sentence}")
    return dataclasses.replace(result, message=f"Could not run: {sentence}")


def _finding(result: Result, name: str, finding: Finding, resource: str, run: Circumstances) -> str:
    show, reason = (
        ALL_METERS[name].format,
        phrase(finding, run.child_allocator if "child" in name else ""),
    )
    each = f"{show(finding.pace)} per {operation(result.scenario)}"
    if name in DEAD and finding.verdict != "flat":
        if finding.verdict != "leak":
            return f"In a plain loop, {resource} {reason}."
        reach = ""
        if name != "freed":
            fits = finding.to_go < run.available_memory
            reach = f"reach about {show(finding.to_go)}" if fits else "fill memory"
            reach = f", and may {reach} before Python collects it"
        remedy = "Call malloc_trim" if name == "freed" else "Break the cycle, call gc.collect()"
        return f"In a plain loop, {resource} builds up by {each}{reach}. {remedy} {_RECLAIM}"
    count = "1 operation" if result.ops == 1 else f"{result.ops:,} operations"
    pace = f"{each} (99% interval {show(finding.low)} to {show(finding.high)}, over {count})"
    if finding.reason is Reason.FEW_SAMPLES:
        return f"The run {reason}."
    if finding.verdict == "leak":
        return f"Growth in {resource}: {pace}{f', which {reason}' if reason else ''}."
    return f"{pace}." if finding.verdict == "flat" else f"Use of {resource} {reason}: {pace}."


def _could_see(result: Result, answer: Answer) -> str:
    unit, heap = operation(result.scenario), answer.found.get("heap")
    in_heap = f" ({format_size(heap.least_pace)} in its own malloc heap)" if heap else ""
    return (
        f"The smallest leak it could have seen: {format_size(result.detectable_per_op or 0)} per"
        f" {unit}, in {METERS[answer.blindest].resource}{in_heap}, if it strikes at least once in"
        f" {max(int(result.detectable_every or 0), 1):,} operations."
    )


def _what_next(result: Result, finding: Finding, run: Circumstances) -> str:
    if run.breach and run.breach.resource == "memory":
        return f"Run again with --max-memory {math.ceil(4 * run.breach.limit / 1e6)}MB."
    longer = max(4 * result.seconds, 1.0)
    if finding.reason is Reason.FEW_SAMPLES:
        taken = len(result.samples.get("ops", ()))
        longer = max(longer, 3 * MIN_SAMPLES * result.seconds / max(taken - 1, 1))
    if finding.reason is Reason.UNEVEN:
        longer = max(longer, 2 * LONG_SECONDS)
    duration = f"{math.ceil(longer)}s" if longer < 120 else f"{math.ceil(longer / 60)}m"
    advice = f"Run again with --scenario {result.scenario} --duration {duration}"
    if finding.reason is Reason.FEW_EPISODES:
        advice += ", or end its episodes sooner, as with max_episode_steps"
    return f"{advice}."


def _notes(result: Result, answer: Answer, run: Circumstances) -> list[str]:
    shown = answer.telling
    notes = [_ONLY_WHEN.get(result.only_when or "", "")]
    if result.verdict == "leak":
        notes.append(HANDLE_REMEDIES.get(shown.removeprefix("child_"), ""))
    share = run.replays / max(run.episodes, run.replays, 1)
    if result.verdict == "leak" and shown in METERS and result.scenario != "call" and share > 0.2:
        notes.append(
            f"{share:.0%} of its episodes replayed one scene, for the samples' sake. A leak that"
            " needs new scenes is faster in training."
        )
    others = [
        f"{ALL_METERS[name].resource} ({ALL_METERS[name].format(finding.pace)})"
        for name, finding in answer.found.items()
        if name != shown and ALL_METERS[name].resource != ALL_METERS[shown].resource
        if (finding.verdict == "leak" and name not in _FOLLOWERS.get(shown, ()))
        or (finding.reason is Reason.MAY_BE_FILLING and finding.pace > 2 * answer.found[shown].pace)
    ]
    if others:
        notes.append(f"Also growing, per operation: {', '.join(others)}.")
    if result.scenario in ("step", "render") and run.episodes < 1 and result.verdict != "leak":
        notes.append("No episode ran to its end, so a leak at an episode's end was not looked for.")
    if run.blind_to and answer.found["rss"].verdict == "inconclusive":
        notes.append(f"The soak can't count {run.blind_to}.")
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
    return [*notes, _why_it_stopped(result, run)]


def _why_it_stopped(result: Result, run: Circumstances) -> str:
    if run.breach:
        name, size, *_ = run.breach
        limit = (
            METERS[name].format(size) if name in METERS else f"{format_size(size)} (--max-memory)"
        )
        return f"Stopped early, at the limit of {limit}."
    if result.stopped == "limit":
        return "Stopped early, after a gigabyte of growth. To go on, set --max-memory."
    return f"Interrupted after {format_duration(result.seconds)}." * (
        result.stopped == "interrupted"
    )
