"""Pictures of an episode, from on board and from behind."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.engines.panda3d import Terrain, geometry, render
from leakfree_envs.engines.panda3d.stage import Stage
from leakfree_envs.envs.terrain_drive import car, models, solids
from leakfree_envs.envs.terrain_drive.episode import Episode
from leakfree_envs.envs.terrain_drive.scenery import SHADOW_LIFT, TO_SUN
from leakfree_envs.pooling import ResourcePool

CHASE_SIZE = (600, 400)

_NEAR, _FAR = 0.4, 800.0
_ONBOARD_MOUNT = (0.0, 0.4, 1.4)
_ONBOARD_PITCH = -8.0
_CHASE_BEHIND, _CHASE_ABOVE = 8.5, 3.4
_CHASE_LAG = 0.45  # seconds


class View:
    """A stage with the car, the flag and the sky on it. Episodes borrow one and add their map."""

    def __init__(self) -> None:
        self.episode: Episode | None = None
        self._stage = stage = Stage(TO_SUN.tolist(), sunlight=0.55, ambient=0.66)
        self._sky = models.horizon()
        self._sky.reparent_to(stage.sky)
        self._flag = models.flag()
        self._flag.reparent_to(stage.scenery)
        self._car = models.car_body()
        self._car.reparent_to(stage.props)
        wheel = models.wheel()
        self._wheels = [wheel.copy_to(self._car) for _ in car.SPEC.wheel_mounts]
        outline = solids.ring(1.0, 0.0, sides=16)
        outline = np.sign(outline) * np.abs(outline) ** 0.45 * (1.15, 1.95, 0)  # a rounded box
        self._car_shadow = geometry.painted_mesh(solids.fans(outline, np.zeros(3)), np.zeros(3))
        self._car_shadow.reparent_to(stage.shadows)
        self._land = stage.scenery.attach_new_node("land").node()
        self._rock_shadows = stage.shadows.attach_new_node("rocks").node()

    def follow(self, episode: Episode, scenery: Terrain) -> None:
        self.episode = episode
        land, shadows = scenery.node.node().get_children()
        self._land.add_child(land)
        self._rock_shadows.add_child(shadows)
        (start_x, start_y, _), (x, y, z) = episode.scenario.start, episode.scenario.goal
        facing_start = math.degrees(math.atan2(start_x - x, y - start_y))
        self._flag.set_pos_hpr(x, y, z, facing_start, 0, 0)

    def clear(self) -> None:
        self.episode = None
        self._land.remove_all_children()
        self._rock_shadows.remove_all_children()

    def onboard_image(self, size: tuple[int, int], pipe: str) -> NDArray[np.uint8]:
        assert self.episode is not None
        self._car.hide()
        self._car_shadow.hide()
        self._place_car(self.episode)
        self._stage.camera.set_pos_hpr(self._car, _ONBOARD_MOUNT, (0, _ONBOARD_PITCH, 0))
        return self._shoot(size, 80, pipe)

    def chase_image(self, pipe: str) -> NDArray[np.uint8]:
        assert self.episode is not None
        self._car.show()
        self._car_shadow.show()
        self._place_car(self.episode)
        self._place_wheels(self.episode)
        self._place_shadow(self.episode)
        self._place_chase_camera(self.episode)
        width, height = CHASE_SIZE
        # The software pipe cannot smooth edges, so draw four pixels for each.
        return _halved(self._shoot((2 * width, 2 * height), 72, pipe))

    def _shoot(self, size: tuple[int, int], degrees: float, pipe: str) -> NDArray[np.uint8]:
        self._stage.set_lens(size, degrees, _NEAR, _FAR)
        self._sky.set_pos(self._stage.camera.get_pos())
        return render(self._stage.camera, size, pipe=pipe, background=models.ZENITH)

    def _place_car(self, episode: Episode) -> None:
        self._car.set_pos_quat(episode.motion.position, episode.motion.rotation)

    def _place_wheels(self, episode: Episode) -> None:
        states = zip(self._wheels, car.SPEC.wheel_mounts, episode.world.wheels(), strict=True)
        for wheel, (x, y, z), (spring, steered, rolled) in states:
            wheel.set_pos_hpr(x, y, z - spring, math.degrees(steered), -math.degrees(rolled), 0)

    def _place_shadow(self, episode: Episode) -> None:
        """Lay it on the slope under the car, high enough to clear the bumps there."""
        x, y, _ = episode.motion.position - TO_SUN * 0.55
        ahead = _heading(episode.motion.forward)
        points = complex(x, y) + ahead * np.array([0, 1.8, -1.8, -1.1j, 1.1j])
        centre, front, back, right, left = episode.scenario.height_at(points.real, points.imag)
        z = max(centre, (front + back) / 2, (left + right) / 2) + SHADOW_LIFT
        turn = math.atan2(-ahead.real, ahead.imag)
        pitch, roll = math.atan2(front - back, 3.6), math.atan2(left - right, 2.2)
        self._car_shadow.set_pos_hpr(x, y, z, *map(math.degrees, (turn, pitch, roll)))

    def _place_chase_camera(self, episode: Episode) -> None:
        x, y, z = episode.motion.position
        # It trails the car's turns by a moment, which shows the car's side.
        lag = -car.clip(episode.motion.spin[2] * _CHASE_LAG, 0.6)
        ahead = _heading(episode.motion.forward) * complex(math.cos(lag), math.sin(lag))
        eye = complex(x, y) - ahead * _CHASE_BEHIND
        ground = float(episode.scenario.height_at(eye.real, eye.imag))
        self._stage.camera.set_pos(eye.real, eye.imag, max(z + _CHASE_ABOVE, ground + 2.0))
        self._stage.camera.look_at(x, y, z + 1.9)


def _heading(forward: Sequence[float]) -> complex:
    angle = math.atan2(forward[1], forward[0])
    return complex(math.cos(angle), math.sin(angle))


def _halved(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    rows = np.add(image[::2], image[1::2], dtype=np.uint16)
    halved = np.empty((len(rows), rows.shape[1] // 2, 3), np.uint8)
    for channel in range(3):  # several times faster than all channels at once
        halved[..., channel] = (rows[:, ::2, channel] + rows[:, 1::2, channel] + 2) >> 2
    return halved


views = ResourcePool(View, View.clear, View.clear, max_idle=16, name="TerrainDrive views")
