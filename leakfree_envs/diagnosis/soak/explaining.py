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
    Frame,
    NativeTrace,
    PythonTrace,
    has_memray,
)
from leakfree_envs.diagnosis.reports.soak_result import GrowingType, Holder, Result, Site
from leakfree_envs.diagnosis.soak.scenarios import Scenario

_GRAIN = 0.005  # seconds
_SITES = 8
_SMALLEST_SHARE = 0.02
_MOST_GARBAGE_OPS = 4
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
            (growth.per_part * (PARTS - 2) / sum(done[2:PARTS]), growth.python, growth.native)
            for growth in trace.growth()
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
    holders = [Holder(h["path"], h["count"], h["bytes"], h["garbage"]) for h in objects["holders"]]
    result = dataclasses.replace(
        result,
        sites=handles + sites,
        holders=holders,
        types=[GrowingType(**fields) for fields in objects["types"]],
        traced_ops=ops,
    )
    return dataclasses.replace(result, notes=[*result.notes, *_blind_spots(result, found)])


def _accounting_for(result: Result, found: list[Any]) -> list[Site]:
    """A site that grows far faster than the leak is a cache that fills early in a run."""
    measured = result.bytes_per_op
    most = 2 * (result.high or measured) if measured and result.meter == "heap" else float("inf")
    found = [site for site in found if site[0] <= most]
    # With no size to go by, small sites are often objects that Python has recycled from elsewhere.
    least = _SMALLEST_SHARE * measured if measured else sum(site[0] for site in found) / 10
    return [
        Site(per_op, [str(Frame(*frame)) for frame in python], native)
        for per_op, python, native in found[:_SITES]
        if per_op >= max(least, 1 / 4)
    ]


def _blind_spots(result: Result, found: Json) -> list[str]:
    traced = sum(site.per_op for site in result.sites if not site.handle)
    if result.meter == "garbage" or (result.sites and traced >= (result.bytes_per_op or 0) / 3):
        return []
    if (result.meter or "").startswith("child_"):
        return ["Tracing does not follow child processes: soak what runs in them on its own."]
    if result.meter in ("gpu", "unmapped"):
        return [f"Tracing does not see {result.resource}."]
    reused = sum(kind.bytes for kind in result.types if kind.type in _REUSED_TYPES)
    if result.bytes_per_op and reused >= found["ops"] * result.bytes_per_op / 3:
        return [
            "Python makes floats, tuples, lists and dicts from freed ones, which hides their line"
            " from tracing: go by who holds them."
        ]
    if not found["native"] and not METERS[result.meter or "heap"].unit:
        return [
            "Most of the growth is native, which Python cannot trace. To see where it is"
            " allocated, install memray: pip install 'leakfree-envs[memray]'."
        ]
    return ["Tracing did not find most of the growth: a longer --duration gives it more to go on."]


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
