"""LunarLander's arguments, spaces and attributes. Its rules are in lander.hpp."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from leakfree_envs.drawing import Scene
from leakfree_envs.envs.arguments import finite_number
from leakfree_envs.envs.lunar_lander import scenery
from leakfree_envs.envs.lunar_lander._rules import HEIGHT, WIDTH, new_task
from leakfree_envs.envs.runner.batch_env import BatchEnv
from leakfree_envs.envs.runner.env import TaskField
from leakfree_envs.envs.runner.legged import FootView, LeggedEnv, SecondFootView
from leakfree_envs.envs.runner.levels import Key
from leakfree_envs.envs.runner.physics import Physics
from leakfree_envs.envs.runner.vector import BatchVectorEnv
from leakfree_envs.envs.views.bodies import BodyView
from leakfree_envs.envs.views.surroundings import GroundView, Point
from leakfree_envs.envs.views.view import per_episode
from leakfree_envs.stored_names import public


@public("leakfree_envs.envs.lunar_lander")
class LunarLander(LeggedEnv, stock=("lunar_lander", "LunarLander")):
    """Land between the flags.

    Observation:
        Position, velocity, angle, spin, and whether each leg is on the ground.

    Action:
        One of nothing, left engine, main engine and right engine; or, if `continuous`, the main
        throttle (off up to 0) and the side throttle (off between -0.5 and 0.5).

    Reward:
        For getting nearer, slower and more upright and for each leg down, less fuel.

    Ending:
        At rest, for 100; or the hull hits the ground or leaves the screen, for -100.

    Args:
        render_mode: "human" or "rgb_array".
        continuous: Which kind of action to take.
        gravity: Between -12 and 0.
        enable_wind: Whether wind and turbulence push the lander while it is in the air.
        wind_power: The wind's greatest force; 0 to 20 is sensible.
        turbulence_power: The turbulence's greatest torque; 0 to 2 is sensible.
        physics: Other values for Gymnasium's constants, such as `{"main_engine_power": 26.0}`.
    """

    _keeps_its_world = False
    _level_keys = (Key("heights", (11,), "11 numbers"), Key("helipad", (2,), "its x and its y"))

    continuous = TaskField()
    gravity = TaskField()
    enable_wind = TaskField()
    wind_power = TaskField()
    turbulence_power = TaskField()
    wind_idx = TaskField()
    torque_idx = TaskField()
    helipad_y = TaskField()
    helipad_x1 = TaskField()
    helipad_x2 = TaskField()

    def __init__(
        self,
        render_mode: str | None = None,
        continuous: bool = False,
        gravity: float = -10.0,
        enable_wind: bool = False,
        wind_power: float = 15.0,
        turbulence_power: float = 1.5,
        *,
        physics: Physics | None = None,
    ) -> None:
        super().__init__(
            new_task(),
            render_mode,
            physics,
            continuous=continuous,
            gravity=gravity,
            enable_wind=enable_wind,
            wind_power=wind_power,
            turbulence_power=turbulence_power,
        )
        if not -12.0 < finite_number("gravity", gravity) < 0.0:
            raise ValueError(f"gravity must be between -12 and 0, not {gravity}")
        self.continuous = bool(continuous)
        self._slot.write("sparking", render_mode is not None)
        self._slot.write("gravity", gravity)
        self.enable_wind = bool(enable_wind)
        self.wind_power = _advise_range("wind_power", wind_power, 20.0)
        self.turbulence_power = _advise_range("turbulence_power", turbulence_power, 2.0)
        self.physics = physics or {}
        self._slot.write("world_gravity", (0.0, self.gravity))

        self.observation_space = observation_box(position=2.5, speed=10.0, angle=2 * math.pi)
        self.action_space = spaces.Box(-1, 1, (2,)) if continuous else spaces.Discrete(4)

    @per_episode
    def lander(self) -> BodyView | None:
        return BodyView(0) if self._started else None

    @per_episode
    def legs(self) -> list[FootView]:
        return [FootView(1), SecondFootView(2)] if self._started else []

    @per_episode
    def moon(self) -> GroundView | None:
        edges = [((0.0, 0.0), (WIDTH, 0.0)), *itertools.pairwise(self._skyline)]
        return GroundView(dict(enumerate(edges))) if self._started else None

    @per_episode
    def sky_polys(self) -> list[list[Point]]:
        slopes = itertools.pairwise(self._skyline)
        return [[left, right, (right[0], HEIGHT), (left[0], HEIGHT)] for left, right in slopes]

    @per_episode
    def _skyline(self) -> list[Point]:
        return self._points("skyline") if self._started else []

    def _level(self) -> dict[str, Any]:
        heights = [y for _, y in self._skyline]
        return {"heights": heights, "helipad": [self._slot.read("helipad_x"), self.helipad_y]}

    def _idle_action(self) -> Any:
        return np.zeros(2) if self.continuous else 0

    def _fields_for_reset(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return {"sparking": self.render_mode is not None}

    def _scene(self) -> Scene:
        sparks = self._slot.read("sparks").reshape(-1, 5)[:, :3]
        pad = (self.helipad_x1, self.helipad_x2, self.helipad_y)
        hull, (leg,) = self._points("hull_outline"), self._points("leg_half_size")
        return scenery.scene(self._skyline, pad, hull, leg, self._slot.poses(), sparks)


@public("leakfree_envs.envs.lunar_lander")
class BatchLunarLander(BatchEnv, LunarLander):
    """`LunarLander` on the batch engine."""


@public("leakfree_envs.envs.lunar_lander")
class LunarLanderVector(BatchVectorEnv):
    env_class = BatchLunarLander


def observation_box(*, position: float, speed: float, angle: float) -> spaces.Box:
    motion = [position, position, speed, speed, angle, speed]
    return spaces.Box(
        np.array([*np.negative(motion), -0.0, -0.0], np.float32),
        np.array([*motion, 1, 1], np.float32),
    )


def _advise_range(name: str, value: float, highest: float) -> float:
    value = finite_number(name, value)
    if not 0.0 <= value <= highest:
        gym.logger.warn(f"{name} is {value}; the task is meant for 0 to {highest}")
    return value
