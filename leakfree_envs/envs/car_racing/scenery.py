"""What CarRacing's picture holds, and where its camera is."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.drawing import Layer, Scene, shapes
from leakfree_envs.envs.car_racing._moving_parts import move_wheels
from leakfree_envs.envs.car_racing.car import Car, Skid
from leakfree_envs.envs.car_racing.dashboard import Dashboard
from leakfree_envs.envs.car_racing.outlines import HULL_PARTS, WHEEL_OUTLINE
from leakfree_envs.envs.car_racing.track import PLAYFIELD, SCALE, Track

_WINDOW_SIZE = (1000, 800)
_CAR_ON_SCREEN = (500.0, 200.0)
_FIRST_ZOOM, _ZOOM = 0.1 * SCALE, 2.7 * SCALE

# How far pygame's paint spreads past an edge, with and without its anti-aliased outline.
_SMOOTH_BLEED = (0.6, 0.55)
_PLAIN_BLEED = (0.3, 0.0)

_HULL_RED, _TYRE_BLACK, _STRIPE_GREY = (204, 0, 0), (0, 0, 0), (77, 77, 77)
_MUD, _KERB_COLORS = (102, 102, 0), np.array([(255, 255, 255), (255, 0, 0)])
_SKID_PIXELS = 2

_PATCH = PLAYFIELD / 20.0
_FIELD = [shapes.box(-PLAYFIELD, -PLAYFIELD, PLAYFIELD, PLAYFIELD)]
_PATCHES = np.array(
    [
        shapes.box(_PATCH * x, _PATCH * y, _PATCH * x + _PATCH, _PATCH * y + _PATCH)
        for x in range(-20, 20, 2)
        for y in range(-20, 20, 2)
    ]
)
_HULL = shapes.padded(HULL_PARTS)

Color = NDArray[np.number]


class Scenery:
    """The layers of one episode. They are built once, and moved for each frame."""

    def __init__(self, track: Track, road: Color, ground: Color, grass: Color) -> None:
        field = Layer(_FIELD, ground, bleed=_SMOOTH_BLEED)
        patches = Layer(_PATCHES, grass, bleed=_SMOOTH_BLEED)

        tiles = np.arange(len(track.tiles))
        fresh_colors = road + 0.01 * (tiles[:, None] % 3) * 255
        colors = np.concatenate([fresh_colors, _KERB_COLORS[track.kerbed_tiles % 2]])
        # Each kerb is painted right after its tile, which matters where the road overlaps itself.
        order = np.argsort(np.concatenate([tiles, track.kerbed_tiles]), kind="stable")
        polygons = np.concatenate([track.tiles, track.kerbs])
        self._road = Layer(polygons[order], colors[order], bleed=_SMOOTH_BLEED)
        self._polygon_of_tile = np.argsort(order)
        self._worn_color = road.astype(np.uint8)

        self._wheels = [
            Layer([WHEEL_OUTLINE] * 2, [_TYRE_BLACK, _STRIPE_GREY], bleed=_PLAIN_BLEED)
            for _ in range(4)
        ]
        self._hull = Layer(_HULL, _HULL_RED, bleed=_PLAIN_BLEED)
        self._dashboard = Dashboard()
        self._below_skids = (field, patches, self._road)
        self._above_skids = (*self._wheels, self._hull, self._dashboard.gauges)
        self._scene = Scene(_WINDOW_SIZE, background=(0, 0, 0), snap=True)

    def wear(self, tile: int) -> None:
        """Take the fresh tint off a tile that the car has touched."""
        self._road.colors[self._polygon_of_tile[tile]] = self._worn_color

    def scene(self, car: Car, seconds: float, score: float, with_skids: bool) -> Scene:
        (x, y), angle = car.motion.position, car.motion.angle
        self._hull.place(x, y, angle)
        move_wheels(self._wheels, car.wheels)

        scene = self._scene
        zoom = _FIRST_ZOOM * (1 - seconds) + _ZOOM * seconds if seconds < 1 else _ZOOM
        cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
        shift_x = _CAR_ON_SCREEN[0] - (cos * x + sin * y)
        shift_y = _CAR_ON_SCREEN[1] - (cos * y - sin * x)
        scene.camera = (zoom, -angle, shift_x, shift_y)
        skids = (_skid_marks(car.skids, _SKID_PIXELS / zoom),) if with_skids else ()
        scene.layers = self._below_skids + skids + self._above_skids
        scene.label = self._dashboard.show(car, score)
        return scene


def _skid_marks(skids: Iterable[Skid], width: float) -> Layer:
    starts: list[shapes.Point] = []
    ends: list[shapes.Point] = []
    colors: list[shapes.Color] = []
    for on_grass, points in skids:
        starts += points[:-1]
        ends += points[1:]
        colors += [_MUD if on_grass else _TYRE_BLACK] * (len(points) - 1)
    return Layer(shapes.strokes(starts, ends, width), np.reshape(colors, (-1, 3)))
