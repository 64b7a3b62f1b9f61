"""Results in HTML: a page that overlays the targets, or a notebook's table with a row each."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from leakfree_envs.diagnosis.meters.catalog import METERS
from leakfree_envs.diagnosis.reports import wording
from leakfree_envs.diagnosis.reports.page import (
    Curve,
    Markup,
    Plot,
    badge,
    chart,
    element,
    fragment,
    join,
    page,
    table,
    thumbnail,
)
from leakfree_envs.diagnosis.reports.soak_result import Result
from leakfree_envs.diagnosis.verdict.series import MIN_SAMPLES


def render_html(results: Sequence[Result], document: Mapping[str, Any]) -> str:
    groups = wording.by_target(results)
    scenarios = list(dict.fromkeys(result.scenario for result in results))
    timed = any(map(wording.speed, groups.values()))
    rows = []
    for label, group in groups.items():
        found = {result.scenario: result for result in group}
        speed = [wording.speed(group)] if timed else []
        rows.append([label, *(_cell(found.get(name)) for name in scenarios), *speed])
    header = ["target", *(f"per {wording.operation(name)}" for name in scenarios)]
    header += ["steps/s"] if timed else []

    sections = [table(header, rows)]
    sections += [element("p", note) for note in wording.footnotes(results)]
    for scenario in scenarios:
        shown = [result for result in results if result.scenario == scenario]
        sections.append(element("h2", scenario))
        # Against time, since in one run the targets' counts of operations differ a hundredfold.
        sections += [chart(_plot(shown, name, list(groups), "seconds")) for name in _meters(shown)]
        if any(result.meter not in METERS and result.plain_loop for result in shown):
            sections.append(chart(_plain_loop_plot(shown, list(groups))))
        sections.append(element("ul", *(_evidence(result.label, result) for result in shown)))
    sections.append(element("p", element("small", wording.provenance(document))))
    return page("leakfree soak", *sections)


def render_output(results: Sequence[Result], heading: str = "", footer: str = "") -> str:
    """What a notebook shows under a cell."""
    if not results:
        return fragment(element("p", f"{heading} There are no results.".strip()))
    rows = [(r.label, r.scenario, badge(r.verdict), wording.pace(r), _curve(r)) for r in results]
    header = ("target", "scenario", "verdict", "growth", "curve")
    evidence = (_evidence(f"{r.label}, {r.scenario}", r) for r in results)
    notes = [*wording.footnotes(results), footer]
    return fragment(
        element("p", heading) if heading else "",
        table(header, rows, cell_style="text-align: left"),
        element("ul", *evidence),
        *(element("p", element("small", note)) for note in notes if note),
    )


def _curve(result: Result) -> str:
    """Of the meter that its verdict rests on. Against operations, a steady leak is straight."""
    alone, labels = [result], [result.label]
    if result.meter not in METERS and result.plain_loop:
        plot = _plain_loop_plot(alone, labels)
    elif meters := _meters(alone):
        plot = _plot(alone, meters[-1], labels, against="ops")
    else:
        return ""
    # XML refuses some characters that a name may hold, and the row has the name.
    curves = [dataclasses.replace(curve, label="") for curve in plot.curves]
    return thumbnail(dataclasses.replace(plot, curves=curves))


def _cell(result: Result | None) -> str:
    if result is None:
        return "–"
    return join(badge(result.verdict), " ", wording.amount(result, result.per_op))


def _meters(results: Sequence[Result]) -> list[str]:
    """The most exact measure of memory, and any other meter that a verdict rests on."""
    sampled = [name for name in METERS if any(name in result.samples for result in results)]
    telling = {result.meter for result in results}
    return [name for position, name in enumerate(sampled) if position == 0 or name in telling]


def _plot(results: Sequence[Result], name: str, labels: list[str], against: str) -> Plot:
    curves = []
    for result in results:
        values, moments = result.samples.get(name), result.samples.get(against)
        if values and moments:
            aligned = [i for i, flag in enumerate(result.samples.get("aligned", ())) if flag]
            judged = aligned if len(aligned) >= MIN_SAMPLES else range(len(values))
            xs, ys = [moments[i] for i in judged], [values[i] - values[0] for i in judged]
            curves.append(Curve(result.label, xs, ys, result.control, labels.index(result.label)))
    meter = METERS[name]
    resource = "the heap" if name == "heap" else meter.resource
    return Plot(
        curves,
        x_title="operations" if against == "ops" else against,
        y_title=f"growth in {resource}",
        y_format="{:,.0f}".format if meter.unit else meter.format,
        min_y_range=max(meter.scale.material, 5),
    )


def _plain_loop_plot(results: Sequence[Result], labels: list[str]) -> Plot:
    curves = []
    for result in results:
        if (ops := result.plain_loop.get("ops")) and (memory := result.plain_loop.get("memory")):
            xs, ys = [op - ops[0] for op in ops], [size - memory[0] for size in memory]
            curves.append(Curve(result.label, xs, ys, result.control, labels.index(result.label)))
    rss = METERS["rss"]
    return Plot(
        curves,
        x_title="operations in a plain loop",
        y_title="growth in memory",
        y_format=rss.format,
        min_y_range=rss.scale.material,
    )


def _evidence(name: str, result: Result) -> Markup:
    summary, _, rest = wording.evidence(result).partition("\n")
    heading = join(element("b", name), " ", badge(result.verdict), " ", summary)
    lines = element("pre", rest, style="margin: 6px 0") if rest else ""
    return element("li", heading, lines, style="margin-bottom: 6px")
