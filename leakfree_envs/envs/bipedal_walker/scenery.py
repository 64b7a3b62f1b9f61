"""What BipedalWalker's picture holds, and where its camera is."""

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.drawing import Layer, Scene, shapes
from leakfree_envs.envs.bipedal_walker._rules import GROUND_LEVEL, RAYS, SCALE, STEP
from leakfree_envs.envs.bipedal_walker.lidar import RayView
from leakfree_envs.envs.runner.env import FRAME_SIZE

_SKY, _WHITE, _BLACK, _RED = (215, 215, 255), (255, 255, 255), (0, 0, 0), (255, 0, 0)
_SOIL, _GRASS = (102, 153, 76), np.array([(76, 255, 76), (76, 204, 76)])
_BLOCK_EDGE, _FLAG = (153, 153, 153), (230, 51, 0)
_HULL = ((127, 51, 229), (76, 76, 127))
_FAR_LEG, _NEAR_LEG = ((178, 101, 152), (127, 76, 101)), ((128, 51, 102), (77, 26, 51))
_PIXEL = 1 / SCALE
_VIEW_BEHIND = FRAME_SIZE[0] / SCALE / 5
_SWEEP_PERIOD = 100  # steps; the rays are shown one by one, out and back, at the start of each
_SWEEP = [*range(len(RAYS)), *reversed(range(len(RAYS)))]


class Scenery:
    """The layers of one episode. They are built once, and moved for each frame."""

    def __init__(
        self,
        points: list[shapes.Point],
        blocks: list[list[shapes.Point]],
        clouds: NDArray[np.float64],
        hull: list[shapes.Point],
        leg_half_sizes: list[shapes.Point],
    ) -> None:
        self._clouds = Layer(np.concatenate(list(map(shapes.fan, clouds))), _WHITE)
        self._soil, *self._on_soil = _terrain_layers(np.array(points), blocks)
        thigh, shin = (shapes.box(-x, -y, x, y) for x, y in leg_half_sizes)
        self._parts = [
            shapes.outlined([outline], *colors, _PIXEL)
            for outline, colors in (
                (thigh, _FAR_LEG),
                (shin, _FAR_LEG),
                (thigh, _NEAR_LEG),
                (shin, _NEAR_LEG),
                (hull, _HULL),
            )
        ]
        x, top = 3 * STEP, GROUND_LEVEL + 50 * _PIXEL
        cloth = [(x, top), (x, top - 10 * _PIXEL), (x + 25 * _PIXEL, top - 5 * _PIXEL)]
        self._flag = [
            Layer(shapes.strokes((x, GROUND_LEVEL), (x, top), _PIXEL), _BLACK),
            shapes.outlined([cloth], _FLAG, _BLACK, _PIXEL),
        ]

    def scene(
        self, poses: list[tuple[float, float, float]], steps: int, lidar: list[RayView]
    ) -> Scene:
        hull, *limbs = poses
        for layer, pose in zip(self._parts, [*limbs, hull], strict=True):
            layer.place(*pose)
        scroll = hull[0] - _VIEW_BEHIND
        self._clouds.place(scroll / 2, 0, 0)  # they are far away, so they pass at half the speed
        layers = [self._clouds, self._soil, *_beam(steps, lidar), *self._on_soil]
        camera = (SCALE, 0.0, -int(max(scroll, 0.0) * SCALE), 0.5)
        return Scene(FRAME_SIZE, _SKY, [*layers, *self._parts, *self._flag], camera)


def _beam(steps: int, lidar: list[RayView]) -> list[Layer]:
    if steps % _SWEEP_PERIOD >= len(_SWEEP):
        return []
    ray = lidar[_SWEEP[steps % _SWEEP_PERIOD]]
    return [Layer(shapes.strokes(tuple(ray.p1), tuple(ray.p2), _PIXEL), _RED)]


def _terrain_layers(points: NDArray[np.float64], blocks: list[list[shapes.Point]]) -> list[Layer]:
    starts, ends = points[:-1], points[1:]
    bedrock = points * (1, 0) + (0, min(points[:, 1].min(), 0) - _PIXEL)
    return [
        Layer(np.stack([starts, ends, bedrock[1:], bedrock[:-1]], axis=1), _SOIL),
        Layer(shapes.strokes(starts, ends, _PIXEL), _GRASS[np.arange(len(starts)) % 2]),
        shapes.outlined(blocks, _WHITE, _BLOCK_EDGE, _PIXEL),
    ]
