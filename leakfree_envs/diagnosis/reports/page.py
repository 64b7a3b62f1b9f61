"""The parts of a self-contained web page: no script, and nothing to fetch.

Every function escapes the plain strings it is given, and passes `Markup` through.
"""

import dataclasses
import html
import math
from collections.abc import Callable, Iterable, Sequence

from leakfree_envs.diagnosis.reports.text import printable

_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#8c564b", "#7b52c9", "#8a9a00", "#808080"),
)
_WIDTH, _HEIGHT = 920, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 890, 26, 256
_STYLE = """
:root { color-scheme: light dark; --rule: #8884; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.2rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; min-width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .3rem .6rem; }
tr { border-bottom: 1px solid var(--rule); }
p, li, td:first-child { overflow-wrap: anywhere; }
td:first-child { min-width: 12rem; }
td:not(:first-child, :last-child) { white-space: nowrap; }
pre { background: #8881; padding: .6rem; overflow-x: auto; font-size: 13px; }
figure { margin: 1rem 0; }
svg { width: 100%; height: auto; }
svg text { fill: currentColor; font-size: 12px; }
svg .grid { stroke: var(--rule); }
figcaption span { display: inline-block; margin-right: 1.2rem; overflow-wrap: anywhere; }
figcaption i { display: inline-block; width: 1.6rem; margin-right: .4rem; vertical-align: middle; }
.verdict { border-radius: .3rem; padding: .05rem .4rem; color: #fff; background: #666; }
.leak { background: #c62828; } .flat { background: #2e7d32; }
.bounded { background: #1565c0; } .inconclusive { background: #946200; }
"""


class Markup(str):
    """HTML that is already safe."""


@dataclasses.dataclass(frozen=True)
class Curve:
    """One line of a chart. `colour` is an index, the curve's own position by default."""

    label: str
    xs: Sequence[float]
    ys: Sequence[float]
    dashed: bool = False
    colour: int | None = None


def join(*parts: str) -> Markup:
    return Markup("".join(_escape(part) for part in parts))


def element(tag: str, *content: str) -> Markup:
    return Markup(f"<{tag}>{join(*content)}</{tag}>")


def badge(verdict: str) -> Markup:
    return Markup(f'<span class="verdict {_escape(verdict)}">{_escape(verdict)}</span>')


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    head = element("tr", *(element("th", cell) for cell in header))
    body = (element("tr", *(element("td", cell) for cell in row)) for row in rows)
    return Markup(f'<div class="scroll">{element("table", head, *body)}</div>')


def page(title: str, *sections: str) -> str:
    body = "\n".join(_escape(section) for section in (element("h1", title), *sections))
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy"'
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"{element('title', title)}\n<style>{_STYLE}</style>\n</head>\n"
        f"<body>\n{body}\n</body>\n</html>\n"
    )


def chart(
    curves: Sequence[Curve],
    *,
    x_title: str,
    y_title: str,
    x_format: Callable[[float], str] = "{:,.10g}".format,
    y_format: Callable[[float], str] = "{:,.10g}".format,
    min_y_range: float = 1,
) -> Markup:
    """Curves over shared axes that include zero. `min_y_range` keeps noise from filling it."""
    x_ticks = _ticks([x for curve in curves for x in curve.xs], 1e-3)
    y_ticks = _ticks([y for curve in curves for y in curve.ys], min_y_range)

    def across(x: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (x - x_ticks[0]) / (x_ticks[-1] - x_ticks[0])

    def up(y: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (y - y_ticks[0]) / (y_ticks[-1] - y_ticks[0])

    shapes = [_label(0, 12, "start", y_title), _label(_RIGHT, _HEIGHT - 6, "end", x_title)]
    for y in y_ticks:
        shapes.append(f'<path class="grid" d="M{_LEFT} {up(y):.1f}H{_RIGHT}"/>')
        shapes.append(_label(_LEFT - 8, up(y) + 4, "end", y_format(y)))
    shapes += [_label(across(x), _BOTTOM + 18, "middle", x_format(x)) for x in x_ticks]

    legend = []
    for position, curve in enumerate(curves):
        colour = _COLOURS[(position if curve.colour is None else curve.colour) % len(_COLOURS)]
        pairs = zip(curve.xs, curve.ys, strict=True)
        points = " ".join(f"{across(x):.1f},{up(y):.1f}" for x, y in pairs)
        dashes, border = ("6 4", "dashed") if curve.dashed else ("none", "solid")
        shapes.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"'
            f' stroke-dasharray="{dashes}">{element("title", curve.label)}</polyline>'
        )
        swatch = f'<i style="border-top: 3px {border} {colour}"></i>'
        legend.append(f"<span>{swatch}{_escape(curve.label)}</span>")
    return Markup(
        f'<figure><svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img"'
        f' aria-label="{_escape(y_title)}">{"".join(shapes)}</svg>'
        f"<figcaption>{''.join(legend)}</figcaption></figure>"
    )


def _escape(text: str) -> str:
    return text if isinstance(text, Markup) else html.escape(printable(text))


def _label(x: float, y: float, anchor: str, text: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{_escape(text)}</text>'


def _ticks(values: Sequence[float], min_range: float) -> list[float]:
    """Round numbers, evenly spaced, from zero or below up to the largest value or beyond."""
    low = min([0.0, *values])
    high = max([low + min_range, 0.0, *values])
    rough = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    first = math.floor(low / step + 0.1)  # a dip just below zero doesn't earn a whole tick
    return [index * step for index in range(first, math.ceil(high / step) + 1)]
