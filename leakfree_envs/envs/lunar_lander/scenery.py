"""What LunarLander's picture holds."""

import functools
import itertools

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.drawing import Layer, Scene, shapes
from leakfree_envs.envs.lunar_lander._rules import SCALE, SPARK_RADIUS
from leakfree_envs.envs.runner.env import FRAME_SIZE

_SKY, _DUST, _FLAG = (0, 0, 0), (255, 255, 255), (204, 204, 0)
_PAINT, _TRIM = (128, 102, 230), (77, 77, 128)
_PIXEL = 1 / SCALE
_CAMERA = (SCALE, 0.0, 0.5, 0.5)  # pygame puts a point in the middle of its pixel


def scene(
    skyline: list[shapes.Point],
    pad: tuple[float, float, float],
    hull: list[shapes.Point],
    leg_half_size: shapes.Point,
    poses: list[tuple[float, float, float]],
    sparks: NDArray[np.float64],
) -> Scene:
    """`pad` is its left, right and height; each of `sparks` is its x, y and heat."""
    half_width, half_height = leg_half_size
    leg = shapes.box(-half_width, -half_height, half_width, half_height)
    parts = []
    for pose, outline in zip(poses, [hull, leg, leg], strict=True):
        parts.append(shapes.outlined([outline], _PAINT, _TRIM, _PIXEL))
        parts[-1].place(*pose)
    return Scene(
        FRAME_SIZE, _SKY, [_ground(skyline), _sparks(sparks), *parts, _flags(*pad)], _CAMERA
    )


def _ground(skyline: list[shapes.Point]) -> Layer:
    (_, left_y), *middle, (right_x, right_y) = skyline
    edge_to_edge = [(-_PIXEL, left_y), *middle, (right_x, right_y)]
    columns = [[a, b, (b[0], -1), (a[0], -1)] for a, b in itertools.pairwise(edge_to_edge)]
    ground = Layer(columns, _DUST)
    ground.place(0, -_PIXEL / 2, 0)
    return ground


def _sparks(sparks: NDArray[np.float64]) -> Layer:
    heat = sparks[:, 2]
    glow = np.clip(np.stack([0.15 + heat, 0.5 * heat, 0.5 * heat], axis=1), 0.2, 1.0)
    return Layer(shapes.discs(sparks[:, :2], SPARK_RADIUS), glow * 255)


@functools.lru_cache(maxsize=1)
def _flags(pad_left: float, pad_right: float, height: float) -> Layer:
    foot, top = height - _PIXEL, height + 50 * _PIXEL
    polygons = []
    for x in (pad_left, pad_right):
        left = x - _PIXEL / 2
        polygons.append(shapes.box(left, foot, left + _PIXEL, top))
        polygons.append(
            [
                (left, top + _PIXEL / 2),
                (left, top - 11 * _PIXEL),
                (x + 27 * _PIXEL, top - 5 * _PIXEL),
            ]
        )
    return Layer(shapes.padded(polygons), [_DUST, _FLAG] * 2)
