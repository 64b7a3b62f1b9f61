"""Puts what a run measured before the judge, as series. Pure functions."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence

from leakfree_envs.diagnosis.meters.catalog import METERS, OWN_MAPPINGS, SINGLE_PAGES
from leakfree_envs.diagnosis.soak.plan import ENOUGH_EPISODES, Job, Part, Run, Sample
from leakfree_envs.diagnosis.verdict.dead import dead_series
from leakfree_envs.diagnosis.verdict.finding import Finding, Reason
from leakfree_envs.diagnosis.verdict.judge import judge
from leakfree_envs.diagnosis.verdict.series import (
    LONG_SECONDS,
    MIN_SAMPLES,
    Allowance,
    Reserve,
    Series,
)

Findings = dict[str, Finding]

HELD = ("rss", "child_rss", "unmapped")
ADDRESSES = ("mapped", "child_mapped")
# A child's leak first fills the holes in pages that it already has: commonly this share of them.
# An allocator that reserves ahead also keeps whole freed pages, and gives some back meanwhile.
_CHILD_SLACK, _SLACK_WITH_RESERVES = 0.02, 0.1
_CHILD_BYTES = 1000  # an operation. A shorter run than a long one must be able to see that.
_OPS_FOR_PAGES = 1000  # with no count of a heap, pages then show 128 B an operation


def live_findings(job: Job, run: Run, part: Part) -> Findings:
    """For each meter. Aligned samples are best compared, though the others can show a leak."""

    def of(samples: Sequence[Sample], least: int) -> list[tuple[str, Finding]]:
        return [(name, judge(series)) for name, series in _series(job, run, part, samples, least)]

    least = MIN_SAMPLES // 2 if part.is_seeded else MIN_SAMPLES
    found = of(part.all.samples, least)
    if len(part.aligned) > ENOUGH_EPISODES and len(part.all) >= least:
        leaks = [(name, one) for name, one in found if one.verdict == "leak"]
        found = [*of(part.aligned.samples, ENOUGH_EPISODES + 1), *leaks]
    return by_meter(found)


def dead_findings(run: Run) -> Findings:
    sampled_ops = (
        run.unseeded.last.ops - sum(one.length for one in run.rounds) if run.unseeded else 0
    )
    scene_ops = sampled_ops / run.unseeded.old_scenes if run.unseeded.old_scenes else 0
    return by_meter((name, judge(series)) for name, series in dead_series(run.rounds, scene_ops))


def limit_findings(run: Run) -> Findings:
    """A run that was stopped at a limit may be too short for samples, but the guard saw it grow."""
    if (breach := run.breach) is None:
        return {}
    name = breach.resource
    if name == "memory":
        samples = [*run.unseeded.all.samples, *run.seeded.all.samples]
        first, last = samples[0].reading, samples[-1].reading
        name = max(HELD, key=lambda meter: last[meter] - first[meter])
    no_more = Allowance(0, breach.ops[-1])
    return {name: judge(Series(breach.ops, breach.levels, METERS[name].scale, allowance=no_more))}


def by_meter(findings: Iterable[tuple[str, Finding]]) -> Findings:
    """The worst for each name. Of equals the first stays, unless a later leak is far faster."""
    found: Findings = {}
    for name, new in findings:
        old = found.setdefault(name, new)
        is_worse = (new.rank, not new.is_tentative) < (old.rank, not old.is_tentative)
        if is_worse or (new.verdict == "leak" and new.low > old.high):
            found[name] = new
    return found


def _series(
    job: Job, run: Run, part: Part, samples: Sequence[Sample], least: int
) -> Iterator[tuple[str, Series]]:
    ops, is_long = [sample.ops for sample in samples], part.worked >= LONG_SECONDS
    names = set.intersection(*(set(sample.reading) for sample in samples)) if samples else set()
    columns = {name: [sample.reading[name] for sample in samples] for name in names}
    series = functools.partial(Series, ops, is_long=is_long, least_samples=least)
    lacks = _lacks(job, run)

    for name in filter(columns.__contains__, METERS):
        one = series(columns[name], METERS[name].scale, lacks=lacks.get(name))
        if name == "child_rss":  # nothing trims a child, so any of its pages could be a freed one
            one = dataclasses.replace(one, spare=max(one.ys), freed=columns["child_freed"])
        if name.endswith("rss"):
            whose = name.removesuffix("rss")
            is_unsure = bool(run.child_allocator if whose else run.blind_to)
            room = (columns.get(f"{whose}room", [0])[-1], run.available_memory, is_unsure)
            if private := columns.get(f"{whose}private"):
                # To the page, where no count of a heap vouches for them.
                fine = SINGLE_PAGES if whose or is_unsure else one.scale
                reserved = columns[f"{whose}in_reserves"]
                tight = Reserve([a - b for a, b in zip(private, reserved, strict=True)], *room)
                yield (
                    name,
                    dataclasses.replace(one, ys=private, scale=fine, reserve=tight, lacks=None),
                )
            one = dataclasses.replace(one, reserve=Reserve(columns[f"{whose}mapped"], *room))
        yield name, one
    if "off_heap" in columns:
        yield "mapped", series(columns["off_heap"], OWN_MAPPINGS)


def _lacks(job: Job, run: Run) -> dict[str, Reason]:
    """What a pass needs and the run doesn't have, by the meter that it bears on."""
    lacks, samples = {}, run.unseeded.all.samples
    needs_endings = job.scenario == "step" or (job.scenario == "render" and not run.has_time_limit)
    if needs_endings and run.episodes < ENOUGH_EPISODES:
        lacks["rss"] = Reason.FEW_EPISODES
    elif "heap" not in samples[0].reading and run.ops < _OPS_FOR_PAGES:
        lacks["rss"] = Reason.NO_HEAP_COUNT
    children = max(sample.reading["processes"] for sample in samples)
    if _spare(run) > _CHILD_BYTES * children * run.ops and run.worked < LONG_SECONDS:
        lacks["child_rss"] = Reason.SPARE_MEMORY
    if "untried" in run.files.values():
        lacks["unmapped"] = Reason.UNTRIED_FILES
    return lacks


def _spare(run: Run) -> float:
    sizes = (sample.reading.get("child_private", 0) for sample in run.unseeded.all.samples)
    slack = _SLACK_WITH_RESERVES if run.child_allocator else _CHILD_SLACK
    return slack * min(filter(None, sizes), default=0)
