"""One description of a picture, for both the kernel and the window."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.drawing import _raster

Image = NDArray[np.uint8]


@dataclasses.dataclass(slots=True)
class Scene:
    """Layers of polygons, back to front, seen through a camera.

    Attributes:
        size: The window's width and height.
        camera: Zoom, turn and shift: a world point is scaled and turned about the origin, then
            moved by that many pixels from the window's bottom left.
        snap: Truncate corners to whole pixels, as pygame does.
    """

    size: tuple[int, int]
    background: tuple[int, int, int]
    layers: Sequence[_raster.Layer] = ()
    camera: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    label: _raster.Label | None = None
    snap: bool = False

    def paint(self, size: tuple[int, int], darken: int = 0) -> Image:
        """A new image of `size`, each pixel the mean colour of its area, less `darken` levels."""
        return _raster.paint(self, size[0], size[1], darken)

    def triangles(self) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        """Every triangle's corners, in pixels from the bottom left, and each corner's colour."""
        layers = list(self.layers)
        if self.label is not None:
            layers.append(_label_as_layer(self.label))
        positions, colors = [np.empty((0, 2))], [np.empty((0, 3), dtype=np.uint8)]
        for layer in layers:
            shown = np.isfinite(layer.points).all(axis=(1, 2))
            fan = [i for k in range(1, layer.points.shape[1] - 1) for i in (0, k, k + 1)]
            points = layer.points[shown][:, fan].reshape(-1, 2)
            points = _moved(points, 1.0, layer.angle, layer.x, layer.y)
            if layer.on_screen:
                points[:, 1] = self.size[1] - points[:, 1]
            else:
                points = _moved(points, *self.camera)
            positions.append(points)
            colors.append(np.repeat(layer.colors[shown], len(fan), axis=0))
        return np.concatenate(positions).astype(np.float32), np.concatenate(colors)


def _moved(
    points: NDArray[np.float64], zoom: float, turn: float, x: float, y: float
) -> NDArray[np.float64]:
    cos, sin = zoom * math.cos(turn), zoom * math.sin(turn)
    xs, ys = points.T
    return np.stack([cos * xs - sin * ys + x, sin * xs + cos * ys + y], axis=1)


def _label_as_layer(label: _raster.Label) -> _raster.Layer:
    light = label.image
    rows, columns = np.nonzero(light)
    origins = np.stack([columns + label.left, rows + label.top], axis=1)
    squares = origins[:, None] + np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    return _raster.Layer(squares, light[rows, columns, None], on_screen=True)
