"""Simple solids as (n, 3, 3) arrays of triangles, anticlockwise as seen from outside."""

import math
from typing import Any

import numpy as np

from leakfree_envs.engines.panda3d.geometry import Floats


def ring(radius: Any, z: Any, sides: int) -> Floats:
    """The corners of a regular polygon about the z axis, anticlockwise from above."""
    angles = np.arange(sides) * (math.tau / sides)
    return np.stack(np.broadcast_arrays(radius * np.cos(angles), radius * np.sin(angles), z), -1)


def walls(rings: Floats) -> Floats:
    """The surfaces between successive rings, given as (..., rings, sides, 3) from the bottom up."""
    lower, upper = rings[..., :-1, :, :], rings[..., 1:, :, :]
    next_lower, next_upper = np.roll(lower, -1, axis=-2), np.roll(upper, -1, axis=-2)
    corners = (lower, next_lower, upper, next_lower, next_upper, upper)
    return np.stack(corners, axis=-2).reshape(-1, 3, 3)


def fans(rings: Floats, tips: Floats) -> Floats:
    """The cones from rings (..., sides, 3) up to their tips (..., 3)."""
    corners = (rings, np.roll(rings, -1, axis=-2), np.broadcast_to(tips[..., None, :], rings.shape))
    return np.stack(corners, axis=-2).reshape(-1, 3, 3)


def loft(*rings: Floats) -> Floats:
    """The closed solid through `rings`, from the bottom up."""
    bottom, top = rings[0][::-1], rings[-1]
    caps = (fans(cap, cap.mean(axis=0)) for cap in (bottom, top))
    return np.concatenate([walls(np.stack(rings)), *caps])


def rectangle(left: float, right: float, back: float, front: float, z: float) -> Floats:
    return np.array([(left, back, z), (right, back, z), (right, front, z), (left, front, z)])


def box(x: tuple[float, float], y: tuple[float, float], z: tuple[float, float]) -> Floats:
    (left, right), (back, front) = sorted(x), sorted(y)
    return loft(*(rectangle(left, right, back, front, level) for level in sorted(z)))
