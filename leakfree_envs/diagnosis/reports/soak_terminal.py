"""Results as one table, followed by the evidence."""

import io
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from leakfree_envs.diagnosis.reports import wording
from leakfree_envs.diagnosis.reports.console import VERDICT_STYLES
from leakfree_envs.diagnosis.reports.soak_result import Result
from leakfree_envs.diagnosis.reports.text import printable

_UNLIMITED = 10_000


def print_results(results: Sequence[Result], console: Console, *, brief: bool = False) -> None:
    """If `brief`, spell out only what went wrong with a target that isn't a control."""
    if not results:
        console.print("There are no results.")
        return
    groups = wording.by_target(results)
    _print_table(groups, console)
    for label, group in groups.items():
        told = [r for r in group if not brief or r.sites or not (r.passed or r.control)]
        if told:
            console.print()
            console.print(Text(printable(label), style="bold"), soft_wrap=True)
            _print_evidence(told, console)
    for note in wording.footnotes(results):
        console.print()
        console.print(Text(printable(note)), soft_wrap=not console.is_terminal)


def as_text(results: Sequence[Result]) -> str:
    """The brief form, with no colours whatever the environment asks for."""
    text = io.StringIO()
    console = Console(file=text, force_terminal=False, force_jupyter=False, color_system=None)
    print_results(results, console, brief=True)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _print_table(groups: dict[str, list[Result]], console: Console) -> None:
    scenarios = list(dict.fromkeys(r.scenario for group in groups.values() for r in group))
    order = list(wording.OPERATIONS)
    scenarios.sort(key=lambda name: order.index(name) if name in order else len(order))
    timed = "step" in scenarios

    def build(gap: str) -> Table:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        table.add_column("target", overflow="fold")
        for scenario in scenarios:
            header = Text(printable(f"per{gap}{wording.operation(scenario)}"))
            table.add_column(header, justify="right", no_wrap=True)
        if timed:
            table.add_column("steps/s", justify="right", no_wrap=True)
        for label, group in groups.items():
            found = {result.scenario: result for result in group}
            cells = [_cell(found.get(scenario), gap) for scenario in scenarios]
            if timed:
                cells.append(Text(wording.speed(group)))
            table.add_row(Text(printable(label)), *cells)
        return table

    table = build(" ")
    width = console.measure(table, options=console.options.update_width(_UNLIMITED)).maximum
    if not console.is_terminal:  # a log has no edge, and one line a target is easy to search
        table.width = width
        console.size = (max(width, console.width), console.height)
    elif width > console.width:
        table = build("\n")
    console.print(table)


def _cell(result: Result | None, gap: str) -> Text:
    if result is None:
        return Text("-", style="dim")
    size = wording.amount(result, result.per_op)
    return Text.assemble(
        size + gap if size else "", (result.verdict, VERDICT_STYLES[result.verdict])
    )


def _print_evidence(results: list[Result], console: Console) -> None:
    scenarios: dict[tuple[str, str], list[str]] = {}  # one failure often stops several
    for result in results:
        key = (result.verdict, wording.evidence(result))
        scenarios.setdefault(key, []).append(printable(result.scenario))
    for (verdict, evidence), names in scenarios.items():
        summary, _, rest = evidence.partition("\n")
        text = Text.assemble(
            f"{', '.join(names)}: ", (verdict, VERDICT_STYLES[verdict]), f". {summary}"
        )
        if console.is_terminal:
            console.print(Padding(text, (0, 0, 0, 2), expand=False))
        else:
            console.print(Text("  ") + text, soft_wrap=True)
        for line in rest.splitlines():  # paths and code, which wrapping would break
            console.print(Text(f"    {line}"), soft_wrap=True)
