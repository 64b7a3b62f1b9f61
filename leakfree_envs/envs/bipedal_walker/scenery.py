"""What BipedalWalker's picture holds, and where its camera is."""

import numpy as np

from leakfree_envs.drawing import Layer, Scene, shapes
from leakfree_envs.envs.bipedal_walker.terrain import GROUND_LEVEL, SCALE, STEP, Terrain
from leakfree_envs.envs.bipedal_walker.trek import (
    HULL_OUTLINE,
    RAYS,
    SHIN_HALF_SIZE,
    THIGH_HALF_SIZE,
    Trek,
)
from leakfree_envs.envs.box2d_env import FRAME_SIZE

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

    def __init__(self, trek: Trek) -> None:
        self._trek = trek
        self._clouds = Layer(np.concatenate(list(map(shapes.fan, trek.terrain.clouds))), _WHITE)
        self._soil, *self._on_soil = _terrain_layers(trek.terrain)
        thigh, shin = (shapes.box(-x, -y, x, y) for x, y in (THIGH_HALF_SIZE, SHIN_HALF_SIZE))
        self._parts = [
            shapes.outlined([outline], *colors, _PIXEL)
            for outline, colors in (
                (thigh, _FAR_LEG),
                (shin, _FAR_LEG),
                (thigh, _NEAR_LEG),
                (shin, _NEAR_LEG),
                (HULL_OUTLINE, _HULL),
            )
        ]
        x, top = 3 * STEP, GROUND_LEVEL + 50 * _PIXEL
        cloth = [(x, top), (x, top - 10 * _PIXEL), (x + 25 * _PIXEL, top - 5 * _PIXEL)]
        self._flag = [
            Layer(shapes.strokes((x, GROUND_LEVEL), (x, top), _PIXEL), _BLACK),
            shapes.outlined([cloth], _FLAG, _BLACK, _PIXEL),
        ]

    def scene(self, steps: int) -> Scene:
        trek = self._trek
        for layer, body in zip(self._parts, [*trek.limbs, trek.hull], strict=True):
            layer.place(body.position.x, body.position.y, body.angle)
        scroll = trek.hull.position.x - _VIEW_BEHIND
        self._clouds.place(scroll / 2, 0, 0)  # they are far away, so they pass at half the speed
        layers = [self._clouds, self._soil, *self._beam(steps), *self._on_soil]
        camera = (SCALE, 0.0, -int(max(scroll, 0.0) * SCALE), 0.5)
        return Scene(FRAME_SIZE, _SKY, [*layers, *self._parts, *self._flag], camera)

    def _beam(self, steps: int) -> list[Layer]:
        if steps % _SWEEP_PERIOD >= len(_SWEEP):
            return []
        ray, eye = _SWEEP[steps % _SWEEP_PERIOD], tuple(self._trek.hull.position)
        hit = np.add(eye, np.multiply(RAYS[ray], self._trek.lidar.scan(*eye)[ray]))
        return [Layer(shapes.strokes(eye, hit, _PIXEL), _RED)]


def _terrain_layers(terrain: Terrain) -> list[Layer]:
    points = np.array(terrain.points)
    starts, ends = points[:-1], points[1:]
    bedrock = points * (1, 0) - (0, _PIXEL)
    return [
        Layer(np.stack([starts, ends, bedrock[1:], bedrock[:-1]], axis=1), _SOIL),
        Layer(shapes.strokes(starts, ends, _PIXEL), _GRASS[np.arange(len(starts)) % 2]),
        shapes.outlined(terrain.blocks, _WHITE, _BLOCK_EDGE, _PIXEL),
    ]
