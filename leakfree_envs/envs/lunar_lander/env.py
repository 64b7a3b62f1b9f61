"""LunarLander's rules: actions, observations, rewards and endings."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from leakfree_envs.drawing import Scene
from leakfree_envs.engines.box2d.views import BodyView
from leakfree_envs.envs.actions import continuous_action, discrete_action
from leakfree_envs.envs.box2d_env import (
    POSITION_ITERATIONS,
    TIME_STEP,
    VELOCITY_ITERATIONS,
    Box2DEnv,
    require_number,
)
from leakfree_envs.envs.limbs import FootView
from leakfree_envs.envs.lunar_lander import moon, scenery
from leakfree_envs.envs.lunar_lander.exhaust import Exhaust
from leakfree_envs.envs.lunar_lander.flight import Flight, gust

# The main and side throttles for: nothing, left engine, main engine, right engine.
_DISCRETE_THROTTLES = [(0.0, 0.0), (0.0, -1.0), (1.0, 0.0), (0.0, 1.0)]

Observation = NDArray[np.float32]


class LunarLander(Box2DEnv[Flight]):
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
    """

    helipad_x1, helipad_x2, helipad_y = moon.PAD_LEFT, moon.PAD_RIGHT, moon.PAD_HEIGHT

    def __init__(
        self,
        render_mode: str | None = None,
        continuous: bool = False,
        gravity: float = -10.0,
        enable_wind: bool = False,
        wind_power: float = 15.0,
        turbulence_power: float = 1.5,
    ) -> None:
        super().__init__(
            render_mode,
            continuous=continuous,
            gravity=gravity,
            enable_wind=enable_wind,
            wind_power=wind_power,
            turbulence_power=turbulence_power,
        )
        if not -12.0 < require_number("gravity", gravity) < 0.0:
            raise ValueError(f"gravity must be between -12 and 0, not {gravity}")
        self.continuous = continuous
        self.gravity = gravity
        self.enable_wind = enable_wind
        self.wind_power = _advise_range("wind_power", wind_power, 20.0)
        self.turbulence_power = _advise_range("turbulence_power", turbulence_power, 2.0)

        motion = [2.5, 2.5, 10.0, 10.0, 2 * math.pi, 10.0]
        self.observation_space = spaces.Box(
            np.array([*np.negative(motion), 0, 0], np.float32),
            np.array([*motion, 1, 1], np.float32),
        )
        self.action_space = spaces.Box(-1, 1, (2,)) if continuous else spaces.Discrete(4)
        self.lander: BodyView | None = None
        self.legs: list[FootView] = []
        self.game_over = False
        self.wind_idx = self.torque_idx = 0
        self.prev_shaping: float | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        scope, rng = self.episode_scope, self.np_random
        flight = Flight(scope, rng, self.gravity)
        if self.render_mode is not None:
            flight.rocket.exhaust = Exhaust(scope, flight.skyline, self.gravity)
        if self.enable_wind:
            self.wind_idx, self.torque_idx = (int(rng.integers(-9999, 9999)) for _ in range(2))
        self.lander = BodyView(scope, flight.hull)
        self.legs = [FootView(scope, leg, flight.contacts, i) for i, leg in enumerate(flight.legs)]
        self.game_over, self.prev_shaping = False, None
        self._begin(flight)
        return self.step(np.zeros(2) if self.continuous else 0)[0], {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        flight = self._running()
        if self.continuous:
            main, side = _throttles(*continuous_action(action, 2))
        else:
            main, side = _DISCRETE_THROTTLES[discrete_action(action, 4)]
        rocket, contacts = flight.rocket, flight.contacts
        if self.enable_wind and not any(contacts.feet_down):
            flight.blow(
                gust(self.wind_idx) * self.wind_power, gust(self.torque_idx) * self.turbulence_power
            )
            self.wind_idx += 1
            self.torque_idx += 1
        rocket.fire(main, side, self.np_random)
        flight.world.Step(TIME_STEP, VELOCITY_ITERATIONS, POSITION_ITERATIONS)

        observation = rocket.observe(contacts.feet_down)
        shaping = rocket.shaping
        progress = 0.0 if self.prev_shaping is None else shaping - self.prev_shaping
        self.prev_shaping = shaping
        self.game_over = self.game_over or contacts.crashed
        if rocket.asleep:
            reward, terminated = 100.0, True
        elif self.game_over or rocket.off_screen:
            reward, terminated = -100.0, True
        else:
            reward, terminated = progress - main * 0.30 - abs(side) * 0.03, False

        if rocket.exhaust is not None:
            rocket.exhaust.advance()
        if self.render_mode == "human":
            self.render()
        return observation, reward, terminated, False, {}

    def _scene(self, episode: Flight) -> Scene:
        return scenery.scene(episode)


def _throttles(main: float, side: float) -> tuple[float, float]:
    """Neither engine runs below half power."""
    return (
        (min(main, 1.0) + 1.0) * 0.5 if main > 0.0 else 0.0,
        max(-1.0, min(side, 1.0)) if abs(side) > 0.5 else 0.0,
    )


def _advise_range(name: str, value: float, highest: float) -> float:
    value = require_number(name, value)
    if not 0.0 <= value <= highest:
        gym.logger.warn(f"{name} is {value}; the task is meant for 0 to {highest}")
    return value
