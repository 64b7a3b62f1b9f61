"""Checks the numbers that users give an env, before anything is built from them."""

import math
import numbers
from typing import Any

LARGEST = 1e9  # the solver multiplies several such numbers together, in single precision


def finite_number(name: str, value: float) -> float:
    """`value`, unless it would fail or put a NaN into the solver in the middle of an episode."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def checked(name: str, value: Any, lowest: float = -LARGEST, highest: float = LARGEST) -> float:
    if getattr(value, "shape", None) == ():
        value = value.item()
    if not isinstance(value, int | float) or not lowest <= value <= highest:
        raise ValueError(
            f"{name} must be a finite number from {lowest:g} to {highest:g}, not {value!r}"
        )
    return float(value)


def checked_pair(name: str, value: Any) -> tuple[float, float]:
    try:
        x, y = value
        return checked(name, x), checked(name, y)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} must be two finite numbers, of at most {LARGEST:g}, not {value!r}"
        ) from None


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not (
        isinstance(value, numbers.Integral) and low <= int(value) <= high
    ):
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)
