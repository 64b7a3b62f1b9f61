"""The rules of one drive: what a step earns, and what ends it."""

import math

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.engines.panda3d import Terrain
from leakfree_envs.engines.panda3d.vehicle import CarWorld
from leakfree_envs.envs.terrain_drive import car
from leakfree_envs.envs.terrain_drive.scenario import GOAL_RADIUS, Course
from leakfree_envs.envs.terrain_drive.sensors import Sensors

FINAL_REWARDS = {
    "arrival": 100.0,
    "collision": -50.0,
    "rollover": -50.0,
    "off_map": -50.0,
    "time_limit": 0.0,
}
_ROLLED_OVER = math.cos(math.radians(70))


class Episode:
    """A car at the start of `terrain`, facing `turn` radians to the left of the goal."""

    def __init__(self, terrain: Terrain, turn: float, max_steps: int) -> None:
        course: Course = terrain.data
        self.scenario = course.scenario
        self.reason: str | None = None
        self.closed = False
        self._sensors = Sensors(self.scenario)
        self._steps_left = max_steps
        self._steering = 0.0

        ground, rocks = terrain.shapes
        self.world = CarWorld(car.SPEC, ground, course.ground_shape_height, rocks)
        x, y, z = self.scenario.start
        goal_x, goal_y, _ = self.scenario.goal
        heading = math.atan2(x - goal_x, goal_y - y) + turn
        self.world.place((x, y, z + car.RIDE_HEIGHT), math.degrees(heading))
        self.motion = self.world.motion()

    def step(self, steering: float, pedal: float) -> float:
        """Drive for one step and return its reward. Sets `reason` if that ended the episode."""
        distance_before = self._sensors.goal_distance(self.motion)
        self._steering = car.turn_wheel(self._steering, steering)
        car.drive(self.world, self._steering, pedal, speed=self.motion.velocity[1])
        self.motion = self.world.motion()
        self._steps_left -= 1

        distance = self._sensors.goal_distance(self.motion)
        self.reason = self._reason_to_end(distance)
        progress = distance_before - distance
        return progress if self.reason is None else progress + FINAL_REWARDS[self.reason]

    def state(self) -> NDArray[np.float32]:
        return self._sensors.state(self.motion, self._steering)

    def close(self) -> None:
        self.closed = True
        self.world.close()

    def _reason_to_end(self, goal_distance: float) -> str | None:
        x, y, _ = self.motion.position
        if self.world.touches_obstacle():
            return "collision"
        if self.motion.up[2] < _ROLLED_OVER:
            return "rollover"
        if goal_distance < GOAL_RADIUS:
            return "arrival"
        if max(abs(x), abs(y)) > self.scenario.size / 2:
            return "off_map"
        if self._steps_left <= 0:
            return "time_limit"
        return None
