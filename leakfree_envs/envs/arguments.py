"""Checks an env's arguments before anything is built from them."""

import math
import numbers
from typing import Any


def finite_number(name: str, value: float) -> float:
    """`value`, unless it would fail or put a NaN into the solver in the middle of an episode."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not (
        isinstance(value, numbers.Integral) and low <= int(value) <= high
    ):
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)
