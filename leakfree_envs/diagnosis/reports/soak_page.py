"""Results as one web page: for each scenario a chart, with the targets overlaid."""

from collections.abc import Mapping, Sequence
from typing import Any

from leakfree_envs.diagnosis.meters.catalog import METERS
from leakfree_envs.diagnosis.reports import wording
from leakfree_envs.diagnosis.reports.page import (
    Curve,
    Markup,
    badge,
    chart,
    element,
    join,
    page,
    table,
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
        sections += [_chart(shown, meter, list(groups)) for meter in _meters(shown)]
        if any(result.meter not in METERS and result.plain_loop for result in shown):
            sections.append(_plain_loop_chart(shown, list(groups)))
        sections.append(element("ul", *map(_evidence, shown)))
    sections.append(element("p", element("small", wording.provenance(document))))
    return page("leakfree soak", *sections)


def _cell(result: Result | None) -> str:
    if result is None:
        return "–"
    return join(badge(result.verdict), " ", wording.amount(result, result.per_op))


def _meters(results: Sequence[Result]) -> list[str]:
    """The most exact measure of memory, and any other meter that a verdict rests on."""
    sampled = [name for name in METERS if any(name in result.samples for result in results)]
    telling = {result.meter for result in results}
    return [name for position, name in enumerate(sampled) if position == 0 or name in telling]


def _chart(results: Sequence[Result], name: str, labels: list[str]) -> Markup:
    # Against time, since in one run the targets' counts of operations differ a hundredfold.
    curves = []
    for result in results:
        values, seconds = result.samples.get(name), result.samples.get("seconds")
        if values and seconds:
            aligned = [i for i, flag in enumerate(result.samples.get("aligned", ())) if flag]
            judged = aligned if len(aligned) >= MIN_SAMPLES else range(len(values))
            xs, ys = [seconds[i] for i in judged], [values[i] - values[0] for i in judged]
            curves.append(Curve(result.label, xs, ys, result.control, labels.index(result.label)))
    meter = METERS[name]
    resource = "the heap" if name == "heap" else meter.resource
    return chart(
        curves,
        x_title="seconds",
        y_title=f"growth in {resource}",
        y_format="{:,.0f}".format if meter.unit else meter.format,
        min_y_range=max(meter.scale.material, 5),
    )


def _plain_loop_chart(results: Sequence[Result], labels: list[str]) -> Markup:
    curves = []
    for result in results:
        if (ops := result.plain_loop.get("ops")) and (memory := result.plain_loop.get("memory")):
            xs, ys = [op - ops[0] for op in ops], [size - memory[0] for size in memory]
            curves.append(Curve(result.label, xs, ys, result.control, labels.index(result.label)))
    rss = METERS["rss"]
    return chart(
        curves,
        x_title="operations in a plain loop",
        y_title="growth in memory",
        y_format=rss.format,
        min_y_range=rss.scale.material,
    )


def _evidence(result: Result) -> Markup:
    summary, _, rest = wording.evidence(result).partition("\n")
    heading = join(element("b", result.label), " ", badge(result.verdict), " ", summary)
    return element("li", heading, element("pre", rest) if rest else "")
