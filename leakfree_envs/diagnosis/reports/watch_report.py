"""A watch's document, shown in the terminal or as a web page."""

import itertools
import signal
import textwrap

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from leakfree_envs.diagnosis.meters.catalog import METERS
from leakfree_envs.diagnosis.reports import page
from leakfree_envs.diagnosis.reports.causes import HANDLE_REMEDIES, explanation_lines
from leakfree_envs.diagnosis.reports.console import VERDICT_STYLES
from leakfree_envs.diagnosis.reports.text import printable
from leakfree_envs.diagnosis.reports.watch_document import Fields
from leakfree_envs.diagnosis.reports.wording import provenance
from leakfree_envs.units import format_duration, format_size

_SHOWN = 10  # processes, in the terminal and in the chart
_LIMITS = {
    "cgroup": "the cgroup's {}",
    "ulimit": "the {} of address space that ulimit -v allows",
    "user": "the {} given as --max-memory",
}
_HEADER = ("process", "memory", "peak", "growth", "verdict")


def print_report(document: Fields, console: Console) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in _HEADER:
        table.add_column(title, justify="left" if title in ("process", "verdict") else "right")
    for *cells, verdict, _ in _rows(document, _SHOWN):
        styled = Text(printable(verdict), style=VERDICT_STYLES.get(verdict, ""))
        table.add_row(*(Text(printable(cell)) for cell in cells), styled)
    console.print(Text(printable(_heading(document))), soft_wrap=True)
    console.print(table)
    for line in [*_findings(document, shown=_SHOWN), *causes(document)]:
        console.print(Text(printable(line)), soft_wrap=True)


def render_html(document: Fields) -> str:
    processes = document["processes"]
    rows = [
        (*cells, verdict and page.badge(verdict), command)
        for *cells, verdict, command in _rows(document, len(processes))
    ]
    return page.page(
        "leakfree watch",
        page.element("p", _heading(document)),
        *(page.element("p", line) for line in _findings(document, shown=len(processes))),
        *_causes_section(causes(document)),
        page.element("h2", "All processes"),
        _chart([("total", document["total"]), *_beside(document)], document["seconds"]),
        page.element("h2", "Each process"),
        _chart([(_name(one), one) for one in processes[:_SHOWN]], document["seconds"]),
        page.table((*_HEADER, "command"), rows),
        page.element("p", page.element("small", provenance(document))),
    )


def leaks(document: Fields) -> list[str]:
    """A sentence for each thing that leaks or may, the fastest process first."""
    return [
        *(
            f"{_name(process)} {_growth(process)}: {process['command']}"
            for process in document["processes"]
            if _may_leak(process)
        ),
        *(
            f"{_name(process)} {_piling_up(count)}"
            for process in document["processes"]
            for count in process.get("piling_up", ())
        ),
        *(
            f"The {name} {_growth(series)}."
            for name, series in _beside(document)
            if _may_leak(series)
        ),
    ]


def causes(document: Fields, pid: int | None = None) -> list[str]:
    """What `--explain` found in one process or in all."""
    return [
        line
        for process in document["processes"]
        if process.get("explanation") and pid in (None, process["pid"])
        for line in explanation_lines(_name(process), process["explanation"], _still_grows(process))
    ]


def outlook(document: Fields) -> str:
    """When memory runs out, or why it doesn't."""
    limit, total = document["limit"], document["total"]
    whole = _LIMITS.get(limit["source"], "this machine's {}").format(format_size(limit["bytes"]))
    room = f"{format_size(limit['free_bytes'])} of {whole}"
    if not limit["free_bytes"]:
        return f"All of {whole} is used up."
    # The others' rise and fall can hide one worker's leak in the total.
    for series in (total, *(process for process in document["processes"] if not process["ended"])):
        if (seconds := series.get("seconds_to_exhaustion")) is not None:
            pace = "this pace" if series is total else f"the pace of {_name(series)}"
            return f"At {pace}, memory runs out in {format_duration(seconds)}: {room} is left."
    return f"{room} is left."


def _may_leak(series: Fields) -> bool:
    if _of_memory(series) == "inconclusive":
        return series.get("seconds_to_exhaustion") is not None
    return _of_memory(series) == "leak"


def _still_grows(series: Fields) -> bool:
    return _of_memory(series) in ("leak", "inconclusive")


def _of_memory(series: Fields) -> str:
    """Its `verdict` also covers what it counts, such as threads."""
    return str(series.get("memory_verdict", series["verdict"]))


def _piling_up(count: Fields) -> str:
    what, verb = count["what"], "piles up" if count["verdict"] == "leak" else "may be piling up"
    name = METERS[what].resource if what in METERS else what
    pace = f"{count['per_second'] * 3600:,.0f} an hour"
    return f"{verb} {name}: {count['count']:,} so far, at {pace}. {HANDLE_REMEDIES.get(what, '')}"


def _beside(document: Fields) -> list[tuple[str, Fields]]:
    """The memory that is in no process's figure, by name."""
    gpu = document.get("gpu") or {}
    named = {
        "unmapped memory": document.get("unmapped"),
        "GPU memory" + (" (whole device)" if gpu.get("whole_device") else ""): gpu,
    }
    return [(name, series) for name, series in named.items() if series]


def _rows(document: Fields, shown: int) -> list[tuple[str, ...]]:
    """The cells under `_HEADER`, and then the command."""
    rows = [_cells(_name(process), process) for process in document["processes"][:shown]]
    if folded := document.get("short_lived"):
        commands = "; ".join(map(str, folded["commands"]))
        name, peak = f"{folded['count']:,} short-lived", format_size(folded["peak_bytes"])
        rows.append((name, "", peak, "", "", commands))
    beside = [_cells(*named) for named in _beside(document)]
    in_total = 1 if document.get("unmapped") else 0
    return [*rows, *beside[:in_total], _cells("total", document["total"]), *beside[in_total:]]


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
    if any(map(_may_leak, [total, *document["processes"], *dict(_beside(document)).values()])):
        lines.append("A buffer that is still filling looks like a leak.")
        if not any(process.get("explanation") for process in document["processes"]):
            lines[-1] += (
                " --explain finds the lines and who holds the memory, in a Python program that"
                " runs for a minute or more."
            )
        lines.append(
            "`leakfree run` mends the known leaks of simulators such as Box2D. To outlive any"
            " other, `leakfree run --relaunch` saves and restarts the program."
        )
    elif total["verdict"] == "inconclusive":
        lines.append("A longer run would tell more.")
    if (unmapped := document.get("unmapped")) and _may_leak(unmapped):
        lines.append("Unmapped memory is in memfds, shared memory or files on a tmpfs.")
    if unclaimed := document.get("unclaimed"):
        lines.append(
            f"{unclaimed['files']} {_growth(unclaimed)}. Those files are held in memory. They are"
            " not in the total, since another program may be making them."
        )
    if (document.get("gpu") or {}).get("whole_device"):
        lines.append("The GPU's driver does not name these processes, so its figure has all users.")
    folded = (document.get("short_lived") or {}).get("count", 0)
    if unlisted := document["processes_left_out"] - folded + len(document["processes"][shown:]):
        lines.append(f"Processes that are in the total but not in the table: {unlisted}.")
    if not document["shared_pages_count_once"]:
        lines.append("Only RSS could be read, which counts a shared page in every process.")
    return lines


def _growth(series: Fields) -> str:
    if _of_memory(series) == "leak":
        low, high = map(_pace, series["interval"])
        how = f", which {series['reason']}" if series["reason"] else ""
        return f"grows by {_pace(series['bytes_per_second'])} ({low} to {high}){how}"
    if _of_memory(series) in ("flat", "bounded"):
        told = series["reason"] or "is flat in memory"
        least, every = series["detectable_bytes_per_second"], series.get("detectable_every_seconds")
        often = f", if it struck at least once in {format_duration(every)}" if every else ""
        return f"{told}: a leak of {_pace(least)} would have shown{often}" if least else told
    if _may_leak(series):
        return f"grows by {_pace(series['bytes_per_second'])} and {series['reason']}"
    return str(series["reason"])


def _pace(bytes_per_second: float) -> str:
    return f"{format_size(bytes_per_second * 3600)}/h"


def _name(series: Fields) -> str:
    if series.get("child_number") is None:
        return f"pid {series['pid']}"
    return f"pid {series['pid']} (child {series['child_number']} of {series['parent']})"


def _cells(name: str, series: Fields) -> tuple[str, ...]:
    grows = _of_memory(series) != "flat" and series["interval"][0] > 0
    return (
        name,
        format_size(series["memory_bytes"]),
        format_size(series["peak_bytes"]),
        _pace(series["bytes_per_second"]) if grows else "",
        series["verdict"],
        series.get("command", ""),
    )


def _causes_section(lines: list[str]) -> list[page.Markup]:
    section = [page.element("h2", "The cause")] if lines else []
    for is_code, group in itertools.groupby(lines, lambda line: line.startswith(" ")):
        if is_code:
            section.append(page.element("pre", textwrap.dedent("\n".join(group))))
        else:
            section += [page.element("p", line) for line in group]
    return section


def _chart(all_series: list[tuple[str, Fields]], seconds: float) -> page.Markup:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    unit, length = next((unit for unit in units if seconds >= 3 * unit[1]), ("seconds", 1))
    curves = [
        page.Curve(
            name,
            [moment / length for moment in series["samples"]["seconds"]],
            series["samples"]["memory_bytes"],
        )
        for name, series in all_series
    ]
    return page.chart(page.Plot(curves, unit, "memory", format_size, min_y_range=1e6))
