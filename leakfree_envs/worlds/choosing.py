"""Checks the arguments that choose worlds, or have a value for each."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakfree_envs.worlds._kernel import rows_within
from leakfree_envs.worlds.tables import as_numbers

Rows = NDArray[np.intp]
Which = ArrayLike | None


def rows_of(which: Which, everyone: Rows) -> Rows:
    if which is None:
        return everyone
    given, count = np.asarray(which), len(everyone)
    if given.dtype == np.bool_ and given.shape == (count,):
        return np.flatnonzero(given)
    if given.ndim > 1 or (given.dtype.kind not in "iu" and given.size):
        raise ValueError(f"which must be worlds' numbers, or {count} booleans, not {which!r}")
    rows = given.astype(np.intp).reshape(-1)
    if not rows_within(rows, count):
        raise IndexError(f"which must be from 0 to {count - 1}, not {which!r}")
    return rows


def spread_over(name: str, value: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """`value`, broadcast to a shape whose first axis is the chosen worlds."""
    numbers = as_numbers(name, value)
    if numbers.shape == shape:
        return numbers
    spread = np.empty(shape)
    try:
        if numbers.ndim > len(shape):
            raise ValueError
        spread[...] = numbers
    except ValueError:
        raise ValueError(
            f"{name} must have the shape {shape}, with a row for each chosen world, or "
            f"broadcast to it. Its shape is {numbers.shape}"
        ) from None
    return spread
