"""`--explain`: runs a leaking scenario again under a tracer, and keeps what accounts for the leak.

`examine` runs in the worker, and `explained` in the runner, which has a notebook's source lines.
"""

import collections
import contextlib
import dataclasses
import gc
import os
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

import psutil

from leakfree_envs.diagnosis.meters.catalog import METERS
from leakfree_envs.diagnosis.meters.heap import settle
from leakfree_envs.diagnosis.meters.holders import Census, worth_telling
from leakfree_envs.diagnosis.meters.tracing import (
    PARTS,
    NativeTrace,
    PythonTrace,
    by_line,
    has_memray,
    in_words,
)
from leakfree_envs.diagnosis.reports.causes import note
from leakfree_envs.diagnosis.reports.soak_result import GrowingType, Holder, Result, Site
from leakfree_envs.diagnosis.soak.cells import frame_with_cell
from leakfree_envs.diagnosis.soak.scenarios import Scenario

_GRAIN = 0.005  # seconds
_SITES = 8
_SMALLEST_SHARE = 0.02
_MOST_GARBAGE_OPS = 4
_HOLDER_FIELDS = [field.name for field in dataclasses.fields(Holder)]
_REUSED_TYPES = ("float", "tuple", "list", "dict")  # Python keeps a free list of each

Json = dict[str, Any]


def examine(
    scenario: Scenario, run: Callable[[int], int], ops: int, folder: str, seeded: bool
) -> Json:
    """`run(n)` does up to n operations, in a part of the time that there is, and counts them."""

    def play(count: int) -> int:
        done = run(count)
        scenario.warm_up(seeded)  # so that every mark sees the same scene
        settle()
        return done + 1

    def new_trace(name: str) -> NativeTrace | PythonTrace:
        capture = os.path.join(folder, name)
        return NativeTrace(capture, _GRAIN) if has_memray() else PythonTrace(capture)

    with new_trace("rehearsal").recording():  # the census would count what a first trace loads
        count = play(max(ops // PARTS, 1)) - 1
    trace = new_trace("capture")
    census, handles = Census(scenario.roots()), collections.Counter(_handles())
    done = []
    with trace.recording():
        for _ in range(PARTS):
            done.append(play(count))
            trace.mark()
        done.append(play(1))
        trace.mark()
    objects = census.growth(scenario.roots())
    return {
        "ops": sum(done),
        "objects": objects,
        "handles": (collections.Counter(_handles()) - handles).most_common(3),
        "sites": [
            {**site, "per_part": site["per_part"] * (PARTS - 2) / sum(done[2:PARTS])}
            for site in trace.growth()
        ],
        "native": isinstance(trace, NativeTrace),
    }


def examine_garbage(scenario: Scenario, run: Callable[[int], int]) -> Json:
    """A few operations with the collector off leave the cycles there to be seen."""
    scenario.warm_up()
    settle()
    census = Census(scenario.roots())
    gc.disable()
    done = run(_MOST_GARBAGE_OPS)
    if not scenario.takes_seeds:  # steps leave their scene behind only at a reset
        scenario.align()
    objects = census.growth(scenario.roots())
    objects |= {"holders": [h for h in objects["holders"] if h["garbage"]], "types": []}
    return {"ops": done, "objects": objects, "handles": [], "sites": [], "native": True}


def explained(result: Result, found: Json) -> Result:
    ops = found["ops"]
    handles = [Site(count / ops, handle=name) for name, count in found["handles"] if count > 2]
    sites = _accounting_for(result, found["sites"])
    leaked = ops * (result.bytes_per_op or sum(site.per_op for site in sites))
    objects = worth_telling(found["objects"], 0 if result.meter == "garbage" else leaked)
    holders = [Holder(*map(holder.get, _HOLDER_FIELDS)) for holder in objects["holders"]]
    result = dataclasses.replace(
        result,
        sites=handles + sites,
        holders=holders,
        types=[GrowingType(**fields) for fields in objects["types"]],
        traced_ops=ops,
    )
    kind = _blind_spot(result, found)
    return result.noting(note(kind, result.resource)) if kind else result


def _accounting_for(result: Result, found: list[Any]) -> list[Site]:
    """A site that grows far faster than the leak is a cache that fills early in a run."""
    measured = result.bytes_per_op
    most = 2 * (result.high or measured) if measured and result.meter == "heap" else float("inf")
    lines = by_line([site for site in found if site["per_part"] <= most])
    # With no size to go by, small sites are often objects that Python has recycled from elsewhere.
    least = _SMALLEST_SHARE * measured if measured else sum(one["per_part"] for one in lines) / 10
    shown = [in_words(line) for line in lines[:_SITES] if line["per_part"] >= max(least, 1 / 4)]
    for line in shown:
        line["own"] = line["own"] and frame_with_cell(line["own"])
        line["python"] = [frame_with_cell(frame) for frame in line["python"]]
    return [Site(line.pop("per_part"), **line) for line in shown]


def _blind_spot(result: Result, found: Json) -> str | None:
    """The kind of note that says why the sites don't account for the leak, if they don't."""
    traced = sum(site.per_op for site in result.sites if not site.handle)
    if result.meter == "garbage" or (result.sites and traced >= (result.bytes_per_op or 0) / 3):
        return None
    if (result.meter or "").startswith("child_"):
        return "children"
    if result.meter in ("gpu", "unmapped"):
        return "unseen"
    reused = sum(kind.bytes for kind in result.types if kind.type in _REUSED_TYPES)
    if result.bytes_per_op and reused >= found["ops"] * result.bytes_per_op / 3:
        return "reused"
    return "missed" if found["native"] or METERS[result.meter or "heap"].unit else "native"


def _handles() -> Iterator[str]:
    """Each open descriptor, thread and child, with the numbers that tell them apart removed."""
    names = [f"thread {thread.name}" for thread in threading.enumerate()]
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            names.append(f"process {child.name()}")
    with contextlib.suppress(OSError):
        for descriptor in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                names.append(f"descriptor {os.readlink(f'/proc/self/fd/{descriptor}')}")
    return (re.sub(r"(?<=/tmp/)tmp\w{8}|\d+", "*", name) for name in names)
