"""The parts of a web page, or of a notebook's output: no script, and nothing to fetch.

Every function escapes the plain strings it is given, and passes `Markup` through.
"""

import base64
import dataclasses
import html
import math
import re
from collections.abc import Callable, Iterable, Sequence

from leakfree_envs.diagnosis.reports.text import printable

_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#8c564b", "#7b52c9", "#8a9a00", "#808080"),
)
_BADGES = {"leak": "#c62828", "flat": "#2e7d32", "bounded": "#1565c0", "inconclusive": "#946200"}
_INK = "#808080"  # an image can't take the theme's colour, and this reads on white and on black
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 30, 26, 44  # a chart's margins
_STYLE = """
:root { color-scheme: light dark; --rule: #8884; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.2rem; }
table { border-collapse: collapse; min-width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .3rem .6rem; }
tr { border-bottom: 1px solid var(--rule); }
p, li, td:first-child { overflow-wrap: anywhere; }
td:first-child { min-width: 12rem; }
td:not(:first-child, :last-child) { white-space: nowrap; }
pre { background: #8881; padding: .6rem; overflow-x: auto; font-size: 13px; }
figure { margin: 1rem 0; }
svg { width: 100%; height: auto; }
figcaption span { display: inline-block; margin-right: 1.2rem; overflow-wrap: anywhere; }
figcaption i { display: inline-block; width: 1.6rem; margin-right: .4rem; vertical-align: middle; }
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


@dataclasses.dataclass(frozen=True)
class Plot:
    """Curves over shared axes that include zero. `min_y_range` keeps noise from filling it."""

    curves: Sequence[Curve]
    x_title: str
    y_title: str
    y_format: Callable[[float], str]
    min_y_range: float


def join(*parts: str) -> Markup:
    return Markup("".join(_escape(part) for part in parts))


def element(tag: str, *content: str, style: str = "") -> Markup:
    attribute = f' style="{_escape(style)}"' if style else ""
    return Markup(f"<{tag}{attribute}>{join(*content)}</{tag}>")


def badge(verdict: str) -> Markup:
    colours = f"color: #fff; background-color: {_BADGES.get(verdict, '#666')}"
    return element("span", verdict, style=f"{colours}; border-radius: 4px; padding: 1px 6px")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], cell_style: str = "") -> Markup:
    def row(tag: str, cells: Sequence[str]) -> Markup:
        return element("tr", *(element(tag, cell, style=cell_style) for cell in cells))

    head = element("thead", row("th", header))
    body = element("tbody", *(row("td", cells) for cells in rows))
    return element("div", element("table", head, body), style="overflow-x: auto")


def progress_bar(share: float) -> Markup:
    return Markup(f'<progress max="100" value="{100 * share:.0f}"></progress>')


def fragment(*sections: str) -> str:
    """For a notebook. It has no style sheet, which would restyle the page or be stripped."""
    # Notebooks typeset what lies between $ and $, or \( and \), unless an element parts them.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", element("div", *sections))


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


def chart(plot: Plot) -> Markup:
    """As wide as the page, with a legend."""
    legend = []
    for position, curve in enumerate(plot.curves):
        line = f"3px {'dashed' if curve.dashed else 'solid'} {_colour(curve, position)}"
        legend.append(element("span", element("i", style=f"border-top: {line}"), curve.label))
    return element("figure", _svg(plot, 920, 300, "currentColor"), element("figcaption", *legend))


def thumbnail(plot: Plot) -> Markup:
    """Small, and an image, since a notebook that is not trusted loses any inline SVG."""
    width, height = 420, 170
    svg = _svg(plot, width, height, _INK).encode("ascii", "xmlcharrefreplace")
    return Markup(
        f'<img src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}" width="{width}"'
        f' alt="{_escape(f"A curve of {plot.y_title}")}" style="min-width: 320px">'
    )


def _svg(plot: Plot, width: int, height: int, ink: str) -> Markup:
    x_ticks = _ticks([x for curve in plot.curves for x in curve.xs], 1e-3)
    y_ticks = _ticks([y for curve in plot.curves for y in curve.ys], plot.min_y_range)
    right, bottom = width - _RIGHT, height - _BOTTOM

    def across(x: float) -> float:
        return _LEFT + (right - _LEFT) * (x - x_ticks[0]) / (x_ticks[-1] - x_ticks[0])

    def up(y: float) -> float:
        return bottom - (bottom - _TOP) * (y - y_ticks[0]) / (y_ticks[-1] - y_ticks[0])

    shapes = [_label(0, 12, "start", plot.y_title), _label(right, height - 6, "end", plot.x_title)]
    for y in y_ticks:
        shapes.append(f'<path stroke="#8884" d="M{_LEFT} {up(y):.1f}H{right}"/>')
        shapes.append(_label(_LEFT - 8, up(y) + 4, "end", plot.y_format(y)))
    shapes += [_label(across(x), bottom + 18, "middle", _short(x)) for x in x_ticks]
    for position, curve in enumerate(plot.curves):
        pairs = zip(curve.xs, curve.ys, strict=True)
        points = " ".join(f"{across(x):.1f},{up(y):.1f}" for x, y in pairs)
        shapes.append(
            f'<polyline points="{points}" fill="none" stroke="{_colour(curve, position)}"'
            f' stroke-width="2" stroke-dasharray="{"6 4" if curve.dashed else "none"}">'
            f"{element('title', curve.label) if curve.label else ''}</polyline>"
        )
    return Markup(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" fill="{ink}"'
        ' font-size="12" font-family="system-ui, sans-serif" role="img"'
        f' aria-label="{_escape(plot.y_title)}">{"".join(shapes)}</svg>'
    )


def _short(number: float) -> str:
    for letter, size in (("M", 1e6), ("k", 1e3)):
        if number >= size:
            return f"{number / size:,.10g}{letter}"
    return f"{number:.10g}"


def _colour(curve: Curve, position: int) -> str:
    return _COLOURS[(position if curve.colour is None else curve.colour) % len(_COLOURS)]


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
