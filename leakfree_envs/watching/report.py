"""A watch's document, checked and then shown in the terminal or as a web page."""

import signal
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from leakfree_envs.soaking import page
from leakfree_envs.soaking.documents import NULL, NUMBER, DocumentError, require
from leakfree_envs.soaking.terminal import VERDICT_STYLES
from leakfree_envs.soaking.text import printable
from leakfree_envs.soaking.wording import provenance
from leakfree_envs.units import format_duration, format_size

Fields = Mapping[str, Any]

_SHOWN = 10  # processes, in the terminal and in the chart
_HEADER = ("process", "memory", "peak", "growth", "verdict")
_DOCUMENT_FIELDS: dict[str, Any] = {
    "command": str,
    "complete": bool,
    "exit_status": (int, NULL),
    "seconds": NUMBER,
    "shared_pages_count_once": bool,
    "limit": dict,
    "total": dict,
    "processes": list,
    "processes_left_out": int,
}
_LIMIT_FIELDS: dict[str, Any] = {"source": str, "bytes": NUMBER, "free_bytes": NUMBER}
_SERIES_FIELDS: dict[str, Any] = {
    "verdict": str,
    "reason": str,
    "bytes_per_second": NUMBER,
    "interval": list,
    "detectable_bytes_per_second": NUMBER,
    "seconds_to_exhaustion": (*NUMBER, NULL),
    "memory_bytes": NUMBER,
    "peak_bytes": NUMBER,
    "samples": dict,
}
_PROCESS_FIELDS: dict[str, Any] = {
    "pid": int,
    "parent": int,
    "child_number": (int, NULL),
    "command": str,
    "ended": bool,
}


def validate(document: Fields) -> None:
    """Raise DocumentError unless all that the report shows is there."""
    _require_fields(document, _DOCUMENT_FIELDS, "")
    _require_fields(document["limit"], _LIMIT_FIELDS, "limit.")
    _validate_series(document["total"], "total.")
    for index, process in enumerate(document["processes"]):
        where = f"processes[{index}]"
        _require_fields(require(process, dict, where), _PROCESS_FIELDS, f"{where}.")
        _validate_series(process, f"{where}.")


def print_report(document: Fields, console: Console) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in _HEADER:
        table.add_column(title, justify="left" if title in ("process", "verdict") else "right")
    for series in [*document["processes"][:_SHOWN], document["total"]]:
        verdict = Text(
            printable(series["verdict"]), style=VERDICT_STYLES.get(series["verdict"], "")
        )
        table.add_row(*map(Text, _cells(series)), verdict)
    console.print(Text(printable(_heading(document))), soft_wrap=True)
    console.print(table)
    for line in _findings(document, shown=_SHOWN):
        console.print(Text(printable(line)), soft_wrap=True)


def render_html(document: Fields) -> str:
    total, processes = document["total"], document["processes"]
    rows = [
        (*_cells(series), page.badge(series["verdict"]), series.get("command", ""))
        for series in [*processes, total]
    ]
    return page.page(
        "leakfree watch",
        page.element("p", _heading(document)),
        *(page.element("p", line) for line in _findings(document, shown=len(processes))),
        page.element("h2", "All processes"),
        _chart([total], document["seconds"]),
        page.element("h2", "Each process"),
        _chart(processes[:_SHOWN], document["seconds"]),
        page.table((*_HEADER, "command"), rows),
        page.element("p", page.element("small", provenance(document))),
    )


def leaks(document: Fields) -> list[str]:
    """A sentence for each process that leaks, the fastest first."""
    leaking = [process for process in document["processes"] if process["verdict"] == "leak"]
    return [f"{_name(process)} {_growth(process)}: {process['command']}" for process in leaking]


def outlook(document: Fields) -> str:
    """When memory runs out, or why it doesn't."""
    limit, total = document["limit"], document["total"]
    owner = "the cgroup's" if limit["source"] == "cgroup" else "this machine's"
    room = f"{format_size(limit['free_bytes'])} of {owner} {format_size(limit['bytes'])}"
    # The others' rise and fall can hide one worker's leak in the total.
    for series in (total, *(process for process in document["processes"] if not process["ended"])):
        if (seconds := series.get("seconds_to_exhaustion")) is not None:
            pace = "this pace" if series is total else f"the pace of {_name(series)}"
            return f"At {pace}, memory runs out in {format_duration(seconds)}: {room} is left."
    return f"{room} is left."


def _heading(document: Fields) -> str:
    status = document.get("exit_status")
    if not document["complete"]:
        ending = "The watch was still running, or was killed"
    elif status is None:
        ending = "Its exit status is not known"
    elif status >= 0:
        ending = f"It exited with status {status}"
    else:
        names = {int(number): number.name for number in signal.Signals}
        ending = f"It was killed by {names.get(-status, f'signal {-status}')}"
    return f"Watched {document['command']} for {format_duration(document['seconds'])}. {ending}."


def _findings(document: Fields, shown: int) -> list[str]:
    total, leaking = document["total"], leaks(document)
    lines = [*leaking[:_SHOWN], f"The total {_growth(total)}.", outlook(document)]
    if leaking or total["verdict"] == "leak":
        lines.append(
            "A buffer that is still filling looks like a leak. To tell the env from the trainer,"
            " wrap the env in leakfree_envs.MemoryMonitor."
        )
    elif total["verdict"] == "inconclusive":
        lines.append("Watch it for longer.")
    if unlisted := document["processes_left_out"] + len(document["processes"][shown:]):
        lines.append(f"Processes that are in the total but not in the table: {unlisted}.")
    if not document["shared_pages_count_once"]:
        lines.append("Only RSS could be read, which counts a shared page in every process.")
    return lines


def _growth(series: Fields) -> str:
    if series["verdict"] == "leak":
        low, high = map(_pace, series["interval"])
        return f"grows by {_pace(series['bytes_per_second'])} ({low} to {high})"
    if series["verdict"] == "flat":
        return f"is flat: a leak of {_pace(series['detectable_bytes_per_second'])} would have shown"
    return str(series["reason"])


def _pace(bytes_per_second: float) -> str:
    return f"{format_size(bytes_per_second * 3600)}/h"


def _name(series: Fields) -> str:
    if "pid" not in series:
        return "total"
    if series.get("child_number") is None:
        return f"pid {series['pid']}"
    return f"pid {series['pid']} (child {series['child_number']} of {series['parent']})"


def _cells(series: Fields) -> tuple[str, ...]:
    grows = series["verdict"] != "flat" and series["interval"][0] > 0
    return (
        printable(_name(series)),
        format_size(series["memory_bytes"]),
        format_size(series["peak_bytes"]),
        _pace(series["bytes_per_second"]) if grows else "",
    )


def _chart(all_series: list[Fields], seconds: float) -> page.Markup:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    unit, length = next((unit for unit in units if seconds >= 3 * unit[1]), ("seconds", 1))
    curves = [
        page.Curve(
            _name(series),
            [moment / length for moment in series["samples"]["seconds"]],
            series["samples"]["memory_bytes"],
        )
        for series in all_series
    ]
    return page.chart(curves, x_title=unit, y_title="memory", y_format=format_size, min_y_range=1e6)


def _require_fields(fields: Fields, kinds: Mapping[str, Any], where: str) -> None:
    for name, kind in kinds.items():
        require(fields.get(name), kind, where + name)


def _validate_series(series: Fields, where: str) -> None:
    _require_fields(series, _SERIES_FIELDS, where)
    samples = series["samples"]
    _require_fields(samples, {"seconds": list, "memory_bytes": list}, f"{where}samples.")
    for number in (*samples["seconds"], *samples["memory_bytes"], *series["interval"]):
        require(number, NUMBER, f"each of {where}samples and {where}interval")
    if len(samples["seconds"]) != len(samples["memory_bytes"]):
        raise DocumentError(f"the lists in {where}samples differ in length")
    if len(series["interval"]) != 2:
        raise DocumentError(f"{where}interval should hold two numbers")
