"""The strip along the bottom: score, speed, wheel spin, steering and yaw rate."""

import math

import numpy as np

from leakfree_envs.drawing import Layer
from leakfree_envs.drawing.digits import digits
from leakfree_envs.drawing.scene import Image
from leakfree_envs.envs.car_racing.car import Car

_FONT_SIZE = 42
_SCORE_CENTRE = (60, 750)
_GRID = 40  # gauges are laid out on this many cells each way
_AT_REST = 1e-4  # a gauge below this is not drawn
_COLORS = [
    (0, 0, 0),  # the strip itself
    (255, 255, 255),  # speed
    (0, 0, 255),  # front wheels
    (0, 0, 255),
    (51, 0, 255),  # rear wheels
    (51, 0, 255),
    (0, 255, 0),  # steering
    (255, 0, 0),  # yaw rate
]


class Dashboard:
    def __init__(self, size: tuple[int, int], bleed: tuple[float, float]) -> None:
        width, self._bottom = size
        self._cell_width, self._cell_height = width / _GRID, self._bottom / _GRID
        self.gauges = Layer(np.zeros((len(_COLORS), 4, 2)), _COLORS, on_screen=True, bleed=bleed)
        self.gauges.set_box(0, 0, self._bottom - 5 * self._cell_height, width, self._bottom)
        self._text = ""
        self._label: tuple[Image, int, int] | None = None

    def show(self, car: Car, score: float) -> tuple[Image, int, int] | None:
        """Move the gauges, and return the score as a scene's label."""
        self._upright(1, 5, math.hypot(car.velocity.x, car.velocity.y), 0.02)
        for index, wheel in enumerate(car.wheels):
            self._upright(2 + index, 7 + index, wheel.omega, 0.01)
        self._level(6, 20, car.wheels[0].joint.angle, -10.0)
        self._level(7, 30, car.hull.angularVelocity, -0.8)

        text = f"{score:04.0f}"
        if text != self._text:
            image = digits(_FONT_SIZE).image(text)
            height, width = image.shape
            self._text = text
            self._label = (image, _SCORE_CENTRE[0] - width // 2, _SCORE_CENTRE[1] - height // 2)
        return self._label

    def _upright(self, gauge: int, column: int, reading: float, gain: float) -> None:
        if abs(reading) <= _AT_REST:
            self.gauges.hide(gauge)
            return
        left, cell = column * self._cell_width, self._cell_height
        top = self._bottom - (cell + cell * (gain * reading))
        self.gauges.set_box(gauge, left, top, left + self._cell_width, self._bottom - cell)

    def _level(self, gauge: int, column: int, reading: float, gain: float) -> None:
        if abs(reading) <= _AT_REST:
            self.gauges.hide(gauge)
            return
        start, end = column * self._cell_width, (column + gain * reading) * self._cell_width
        cell = self._cell_height
        self.gauges.set_box(gauge, start, self._bottom - 4 * cell, end, self._bottom - 2 * cell)
