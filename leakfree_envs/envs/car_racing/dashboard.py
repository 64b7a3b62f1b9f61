"""The strip along the bottom of the window: the score and the gauges."""

import numpy as np

from leakfree_envs.drawing import Label, Layer
from leakfree_envs.drawing.digits import digits
from leakfree_envs.envs.car_racing._moving_parts import move_gauges
from leakfree_envs.envs.car_racing.car import Car

_STRIP = (0, 700, 1000, 800)
_FONT_SIZE = 42
_SCORE_CENTRE = (60, 750)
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
    def __init__(self) -> None:
        self.gauges = Layer(np.zeros((len(_COLORS), 4, 2)), _COLORS, on_screen=True, bleed=(0.5, 0))
        self.gauges.set_box(0, *_STRIP)
        self._shown: tuple[int, bool] | None = None
        self._label: Label | None = None

    def show(self, car: Car, score: float) -> Label | None:
        """Move the gauges, and return the score as a scene's label."""
        move_gauges(self.gauges, car)
        shown = (round(score), score < 0)  # -0.1 reads "-000"
        if shown != self._shown:
            image = digits(_FONT_SIZE).image(f"{score:04.0f}")
            height, width = image.shape
            self._shown = shown
            self._label = Label(
                image, _SCORE_CENTRE[0] - width // 2, _SCORE_CENTRE[1] - height // 2
            )
        return self._label
