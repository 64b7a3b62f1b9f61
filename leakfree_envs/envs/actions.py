"""Checks an action before it can touch the episode."""

import math
import operator
from typing import Any

import numpy as np
from gymnasium.error import InvalidAction


class BadAction(InvalidAction, ValueError):
    """Caught both as Gymnasium's error for actions and as Python's for bad values."""


def continuous_action(action: Any, size: int) -> list[float]:
    """`action` as `size` finite numbers. Values beyond the action space's bounds pass."""
    try:
        array = np.asarray(action)
    except (TypeError, ValueError) as error:
        raise BadAction(f"the action must be {size} numbers, not {action!r}") from error
    if array.dtype.kind not in "fiub":
        raise BadAction(f"the action must be {size} numbers, not {action!r}")
    if array.shape != (size,):
        raise BadAction(f"the action must have shape ({size},), not {array.shape}: {action!r}")
    values: list[float] = array.tolist()
    if not math.isfinite(sum(values)) and not all(map(math.isfinite, values)):
        raise BadAction(f"the action must be finite, but has a NaN or an infinity: {action!r}")
    return values


def discrete_action(action: Any, count: int) -> int:
    """`action` as a whole number below `count`."""
    try:
        choice = operator.index(action)
    except TypeError:
        choice = -1
    if not 0 <= choice < count:
        raise BadAction(f"the action must be a whole number from 0 to {count - 1}, not {action!r}")
    return choice
