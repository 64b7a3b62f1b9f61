"""The random course: rolling grass, and in hardcore stumps, stairs and pits. Pure geometry.

Episodes equal Gymnasium's bit for bit, so the order in which random numbers are drawn is fixed.
"""

import math

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.drawing.shapes import Point, box

SCALE = 30.0  # pixels a metre
STEP = 14 / SCALE  # between two points of the ground
POINTS = 200
GROUND_LEVEL = 400 / SCALE / 4
START_PAD = 20  # level points
FINISH = (POINTS - 10) * STEP
_STAIR_WIDTH = 4  # points
_PIT_DEPTH = 4 * STEP
_CLOUDS = 10
_CLOUD_OUTLINE = np.array(
    [
        (15 * STEP * math.sin(3.14 * 2 * k / 5), 5 * STEP * math.cos(3.14 * 2 * k / 5))
        for k in range(5)
    ]
)


class Terrain:
    """The ground as a line through `points`, the `blocks` on it, and the `clouds` above."""

    def __init__(self, rng: np.random.Generator, hardcore: bool) -> None:
        self._rng = rng
        self._heights = [GROUND_LEVEL] * START_PAD
        self._climb = 0.0
        self.blocks: list[list[Point]] = []
        self._lay_sections(hardcore)
        self.points = [(index * STEP, y) for index, y in enumerate(self._heights[:POINTS])]
        self.clouds = _random_clouds(rng)

    def _lay_sections(self, hardcore: bool) -> None:
        obstacles = {1: self._stump, 2: self._stairs, 3: self._pit}
        obstacle_next = hardcore
        # A section that ends on the very last point still draws the next one's length and kind.
        while (room := POINTS - len(self._heights)) >= 0:
            length = int(self._rng.integers(5, 10))
            obstacle = obstacles[int(self._rng.integers(1, 4))] if obstacle_next else None
            if room == 0:
                return
            if obstacle is not None:
                self._heights += obstacle(len(self._heights) * STEP, self._heights[-1])
            else:
                self._heights += self._grass(min(length, room), self._heights[-1])
                if length > room:
                    return
            obstacle_next = hardcore and obstacle is None

    def _grass(self, length: int, y: float) -> list[float]:
        heights = [y]
        for draw in self._rng.random(length - 1).tolist():
            homeward = (y < GROUND_LEVEL) - (y > GROUND_LEVEL)
            self._climb = 0.8 * self._climb + 0.01 * homeward + (2.0 * draw - 1.0) / SCALE
            y += self._climb
            heights.append(y)
        return heights

    def _stump(self, x: float, y: float) -> list[float]:
        size = int(self._rng.integers(1, 3))
        self.blocks.append(box(x, y, x + size * STEP, y + size * STEP))
        return [y] * size

    def _stairs(self, x: float, y: float) -> list[float]:
        rise = 1 if self._rng.random() > 0.5 else -1
        stairs = int(self._rng.integers(3, 5))
        for stair in range(stairs):
            left, right = (x + (side * _STAIR_WIDTH) * STEP for side in (stair, stair + 1))
            top, bottom = (y + level * STEP for level in (stair * rise, stair * rise - 1))
            self.blocks.append(box(left, top, right, bottom))
        ramp = range(1, stairs * _STAIR_WIDTH)
        return [y, *(y + ((point - rise) / _STAIR_WIDTH * rise) * STEP for point in ramp)]

    def _pit(self, x: float, y: float) -> list[float]:
        width = int(self._rng.integers(3, 5))
        for offset in (0.0, STEP * width):
            self.blocks.append(box(x + offset, y, x + STEP + offset, y - _PIT_DEPTH))
        return [y, *[y - _PIT_DEPTH] * width, y]


def _random_clouds(rng: np.random.Generator) -> NDArray[np.float64]:
    draws = rng.random((_CLOUDS, 1 + _CLOUD_OUTLINE.size))  # where it is, then its corners' jitter
    jitter = 5 * STEP * draws[:, 1:].reshape(_CLOUDS, -1, 2)
    clouds: NDArray[np.float64] = _CLOUD_OUTLINE + jitter
    clouds[:, :, 0] += POINTS * STEP * draws[:, :1]
    clouds[:, :, 1] += 3 * GROUND_LEVEL
    return clouds
