"""Sizes and durations, read as people type them and written as people read them."""

import math
import numbers
import re

_QUANTITY = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([a-z]*)\s*")

_BYTES = {"": 1, "b": 1, "byte": 1, "bytes": 1}
for _power, _prefix in enumerate("kmgt", start=1):
    _BYTES[f"{_prefix}b"] = 1000**_power
    # A bare letter is binary, as for Docker, Java and Slurm.
    _BYTES[_prefix] = _BYTES[f"{_prefix}i"] = _BYTES[f"{_prefix}ib"] = 1024**_power

_SECONDS = {
    name: seconds
    for seconds, names in {
        0.001: ("ms",),
        1: ("", "s", "sec", "secs", "second", "seconds"),
        60: ("m", "min", "mins", "minute", "minutes"),
        3600: ("h", "hr", "hrs", "hour", "hours"),
        86400: ("d", "day", "days"),
    }.items()
    for name in names
}


def parse_size(size: str | float) -> int:
    """Bytes in `size`: a number of bytes, `2GB` (decimal), or `2 GiB` and `512m` (binary)."""
    terms = _terms(size)
    if len(terms) != 1 or terms[0][1] not in _BYTES:
        raise ValueError(f"{size!r} is not a size: write it like 2GB, 1.5 GiB, 512m or 1000000")
    amount, unit = terms[0]
    return round(amount * _BYTES[unit])


def parse_duration(duration: str | float) -> float:
    """Seconds in `duration`: a number of seconds, `20s`, `5m`, `1.5h` or `1h30m`."""
    terms = _terms(duration)
    units = [unit for _, unit in terms]
    ambiguous = len(units) > 1 and "" in units
    if not terms or ambiguous or any(unit not in _SECONDS for unit in units):
        raise ValueError(f"{duration!r} is not a duration: write it like 90, 20s, 5m or 1.5h")
    return sum(amount * _SECONDS[unit] for amount, unit in terms)


def format_size(size: float) -> str:
    """`size` bytes in decimal units, to three figures."""
    for unit in ("B", "KB", "MB", "GB"):
        if abs(size) < 999.5:
            return f"{_three_figures(size)} {unit}"
        size /= 1000
    return f"{_three_figures(size)} TB"


def format_duration(seconds: float) -> str:
    """`seconds` in the largest unit of which there are at least two."""
    for unit, length in (("years", 365 * 86400), ("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{_three_figures(seconds / length)} {unit}"
    return f"{_three_figures(seconds)} s"


def _terms(quantity: object) -> list[tuple[float, str]]:
    """The (amount, unit) pairs that make up all of `quantity`; none if it is anything else."""
    if isinstance(quantity, bool) or not isinstance(quantity, str | numbers.Real):
        return []
    text = str(quantity).strip().lower()
    if _QUANTITY.sub("", text):
        return []
    terms = [(float(amount), unit) for amount, unit in _QUANTITY.findall(text)]
    return terms if all(math.isfinite(amount * _BYTES["t"]) for amount, _ in terms) else []


def _three_figures(number: float) -> str:
    if abs(number) >= 100:
        return f"{number:,.0f}"
    return f"{round(number, 2) + 0.0:.3g}"  # adding zero turns -0.0 into 0.0
