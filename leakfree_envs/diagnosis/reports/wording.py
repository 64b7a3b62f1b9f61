"""What the terminal, the web page and a failed assertion all say about results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from leakfree_envs.diagnosis.meters.catalog import METERS
from leakfree_envs.diagnosis.reports.causes import OTHER_THREAD, object_lines, remedies
from leakfree_envs.diagnosis.reports.soak_result import Result, Site
from leakfree_envs.diagnosis.reports.text import printable
from leakfree_envs.units import format_size

OPERATIONS = {
    "reset": "reset",
    "step": "step",
    "render": "render",
    "lifecycle": "make/close",
    "call": "call",
}
_STILL_FILLING = (
    "A buffer or cache that is still filling when the run ends looks like a leak. If there is one,"
    " run for longer than it takes to fill. A cache of scenes also stops growing if only a few are"
    " played: pass --seeds 8, or seeds=8 in Python."
)


def operation(scenario: str) -> str:
    return OPERATIONS.get(scenario, scenario)


def amount(result: Result, value: float | None) -> str:
    """`value` in the units of the result's meter."""
    if value is None:
        return ""
    if result.count_per_op is None:
        return format_size(value)
    meter = METERS.get(result.meter or "")
    return meter.format(value) if meter else f"{value:.3g}"


def pace(result: Result) -> str:
    size = amount(result, result.per_op)
    return size and f"{size} per {operation(result.scenario)}"


def speed(results: Iterable[Result]) -> str:
    """Steps a second, from the step scenario among one target's results."""
    for result in results:
        if result.scenario == "step" and (rate := result.ops_per_second):
            return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"
    return ""


def by_target(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.label, []).append(result)
    return groups


def evidence(result: Result) -> str:
    """All that is known of one result but its name and verdict, in lines."""
    lines = [" ".join([result.message, *result.notes]), result.detail]
    for site in result.sites:
        lines += _site_lines(site, operation(result.scenario))
    holders, types = ([vars(one) for one in found] for found in (result.holders, result.types))
    lines += object_lines(holders, types, f" after {result.traced_ops:,} traced operations")
    lines += remedies(holders, [vars(site) for site in result.sites])
    return printable("\n".join(line for line in lines if line))


def footnotes(results: Sequence[Result]) -> list[str]:
    notes = []
    if any(result.control for result in results):
        notes.append("Controls are there to compare with, and do not decide the exit status.")
    if any(result.patched and not result.fixes and result.ops for result in results):
        notes.append("patch() found no installed library to mend.")
    missing = dict.fromkeys(name for result in results for name in result.missing_meters)
    if missing:
        notes.append(
            f"These meters are not available on this platform: {', '.join(missing)}."
            " The verdicts rest on the others."
        )
    if any(r.verdict == "leak" and r.meter in METERS and not r.control for r in results):
        notes.append(_STILL_FILLING)
    return notes


def provenance(document: Mapping[str, Any]) -> str:
    """When, where and with what a stored soak was run, as far as it says."""
    machine, versions = document.get("machine"), document.get("versions")
    parts = [document.get("created")]
    if isinstance(machine, dict):
        parts += [machine.get("processor"), machine.get("platform")]
    if isinstance(versions, dict):
        parts.append(", ".join(f"{name} {version}" for name, version in versions.items()))
    return printable("; ".join(str(part) for part in parts if part))


def _site_lines(site: Site, operation: str) -> list[str]:
    if site.handle:
        return [f"{site.per_op:.2g} per {operation} left open: {site.handle}"]
    frames = [f"in {frame}" for frame in site.native]
    frames += [f"{'from' if i else 'at'} {frame}" for i, frame in enumerate(site.python)]
    if site.own and site.own not in site.python:
        frames += [f"from {site.own}", *[f"in {OTHER_THREAD}"] * (not site.python)]
    heading = f"{format_size(site.per_op)} per {operation} allocated"
    return [heading, *(f"    {frame}" for frame in frames)]
