"""What LunarLander's picture holds."""

import itertools

import numpy as np

from leakfree_envs.drawing import Layer, Scene, shapes
from leakfree_envs.envs.box2d_env import FRAME_SIZE
from leakfree_envs.envs.lunar_lander import moon
from leakfree_envs.envs.lunar_lander.exhaust import SPARK_RADIUS, Spark
from leakfree_envs.envs.lunar_lander.flight import Flight
from leakfree_envs.envs.lunar_lander.lander import HULL_OUTLINE, LEG_HALF_SIZE

_SKY, _DUST, _FLAG = (0, 0, 0), (255, 255, 255), (204, 204, 0)
_PAINT, _TRIM = (128, 102, 230), (77, 77, 128)
_PIXEL = 1 / moon.SCALE
_CAMERA = (moon.SCALE, 0.0, 0.5, 0.5)  # pygame puts a point in the middle of its pixel


def scene(flight: Flight) -> Scene:
    half_width, half_height = LEG_HALF_SIZE
    leg = shapes.box(-half_width, -half_height, half_width, half_height)
    parts = []
    for body, outline in zip([flight.hull, *flight.legs], [HULL_OUTLINE, leg, leg], strict=True):
        parts.append(shapes.outlined([outline], _PAINT, _TRIM, _PIXEL))
        parts[-1].place(body.position.x, body.position.y, body.angle)
    sparks = _sparks(exhaust.sparks if (exhaust := flight.rocket.exhaust) else [])
    return Scene(FRAME_SIZE, _SKY, [_ground(flight.skyline), sparks, *parts, _FLAGS], _CAMERA)


def _ground(skyline: list[shapes.Point]) -> Layer:
    (_, left_y), *middle, (right_x, right_y) = skyline
    edge_to_edge = [(-_PIXEL, left_y), *middle, (right_x, right_y)]
    columns = [[a, b, (b[0], -1), (a[0], -1)] for a, b in itertools.pairwise(edge_to_edge)]
    ground = Layer(columns, _DUST)
    ground.place(0, -_PIXEL / 2, 0)
    return ground


def _sparks(sparks: list[Spark]) -> Layer:
    heat = np.array([spark.heat for spark in sparks])
    glow = np.clip(np.stack([0.15 + heat, 0.5 * heat, 0.5 * heat], axis=1), 0.2, 1.0)
    centres = [tuple(spark.body.position) for spark in sparks]
    return Layer(shapes.discs(centres, SPARK_RADIUS), glow * 255)


def _flags() -> Layer:
    foot, top = moon.PAD_HEIGHT - _PIXEL, moon.PAD_HEIGHT + 50 * _PIXEL
    polygons = []
    for x in (moon.PAD_LEFT, moon.PAD_RIGHT):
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


_FLAGS = _flags()
