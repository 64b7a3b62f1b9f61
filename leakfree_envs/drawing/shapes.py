"""Lines, discs and dented outlines, as the convex polygons that a layer holds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakfree_envs.drawing import Layer

Point = tuple[float, float]
Color = tuple[int, int, int]
Polygons = NDArray[np.float64]

_DISC_ANGLES = np.linspace(0, 2 * np.pi, 10, endpoint=False)
_UNIT_DISC = np.stack([np.cos(_DISC_ANGLES), np.sin(_DISC_ANGLES)], axis=1)


def box(x0: float, y0: float, x1: float, y1: float) -> list[Point]:
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def padded(polygons: Sequence[Sequence[Point]]) -> Polygons:
    """Polygons of mixed sizes in one array, the smaller ones repeating their last corner."""
    corners = max(map(len, polygons))
    return np.array([[*points, *[points[-1]] * (corners - len(points))] for points in polygons])


def strokes(starts: ArrayLike, ends: ArrayLike, width: float) -> Polygons:
    """A rectangle along each line. A line of no length gives none that shows."""
    start = np.asarray(starts, dtype=np.float64).reshape(-1, 2)
    end = np.asarray(ends, dtype=np.float64).reshape(-1, 2)
    along = end - start
    length = np.maximum(np.hypot(along[:, 0], along[:, 1]), 1e-12)
    aside = along[:, ::-1] * (-width / 2, width / 2) / length[:, None]
    return np.stack([start + aside, end + aside, end - aside, start - aside], axis=1)


def discs(centres: ArrayLike, radius: float) -> Polygons:
    polygons: Polygons = np.reshape(centres, (-1, 1, 2)) + radius * _UNIT_DISC
    return polygons


def outlined(polygons: Sequence[Sequence[Point]], fill: Color, line: Color, width: float) -> Layer:
    """A layer of filled polygons, each with a line around it."""
    if not polygons:
        return Layer(np.empty((0, 4, 2)), fill)
    starts = [point for points in polygons for point in points]
    ends = [point for points in polygons for point in (*points[1:], points[0])]
    lines = strokes(starts, ends, width).tolist()
    return Layer(padded([*polygons, *lines]), [fill] * len(polygons) + [line] * len(lines))


def fan(outline: ArrayLike) -> Polygons:
    """Triangles that fill an outline which may be dented, but is all visible from its centre."""
    corners = np.asarray(outline, dtype=np.float64)
    centre = np.broadcast_to(corners.mean(axis=0), corners.shape)
    return np.stack([centre, corners, np.roll(corners, -1, axis=0)], axis=1)
