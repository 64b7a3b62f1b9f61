"""Checks what goes into a task's rules, and what comes out of them."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from leakfree_envs.envs.actions import BadAction

Array = NDArray[Any]

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def require_array_space(name: str, space: Any) -> None:
    if not isinstance(space, _ARRAY_SPACES):
        raise TypeError(
            f"{name} must be a Box, Discrete, MultiDiscrete or MultiBinary, not {space!r}"
        )


def checked_actions(space: Any, actions: Any, rows: tuple[int, ...]) -> Array:
    """A copy, of the type that they came in. A Box's may lie past its bounds."""
    shape = (*rows, *space.shape)
    try:
        array = np.array(actions)
    except (TypeError, ValueError):
        array = np.array(None)
    is_box = isinstance(space, spaces.Box)
    if array.dtype.kind not in ("fiub" if is_box else "iub"):
        raise BadAction(f"an action must be {'' if is_box else 'whole '}numbers, not {actions!r}")
    if array.shape != shape:
        whose = "the actions" if rows else "the action"
        raise BadAction(f"{whose} must have the shape {shape}, not {array.shape}")
    if is_box:
        allowed = np.isfinite(array)
    else:
        least = getattr(space, "start", 0)
        count = 2 if isinstance(space, spaces.MultiBinary) else getattr(space, "nvec", None)
        allowed = (least <= array) & (array < least + (space.n if count is None else count))
    if np.count_nonzero(allowed) < allowed.size:
        row = int(np.argwhere(~allowed)[0][0]) if rows else ()
        wanted = "finite" if is_box else f"in {space}"
        whose = f"the action of env {row}" if rows else "the action"
        raise BadAction(f"{whose} must be {wanted}, not {array[row]!r}")
    return array
