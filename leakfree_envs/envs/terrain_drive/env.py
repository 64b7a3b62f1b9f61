"""TerrainDrive's Gymnasium interface."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import EzPickle
from numpy.typing import NDArray

from leakfree_envs.engines.panda3d import acquire_terrain, library, rendering
from leakfree_envs.engines.pyglet import acquire_window
from leakfree_envs.envs.actions import continuous_action
from leakfree_envs.envs.terrain_drive import car, sensors
from leakfree_envs.envs.terrain_drive import options as check
from leakfree_envs.envs.terrain_drive.episode import Episode
from leakfree_envs.envs.terrain_drive.scenario import build_course
from leakfree_envs.envs.terrain_drive.scenery import build_scenery
from leakfree_envs.envs.terrain_drive.view import CHASE_SIZE, View, views
from leakfree_envs.pooling import PooledEnv
from leakfree_envs.stored_names import public

_SECONDS_PER_METRE = 0.4  # of terrain_size, for the default time limit
_MAX_START_TURN = math.radians(60)


@public("leakfree_envs.envs.terrain_drive")
class TerrainDrive(PooledEnv[Any, NDArray[np.float32]], EzPickle):
    """Drive a car over procedural hills to a flag, without touching a rock.

    ## Actions
    Steering (-1 is left, 1 right) and the pedal (-1 is full brake, 1 full throttle).

    ## Observations
    With `observation="state"`, 43 numbers from -1 to 1: the car's motion and tilt, the goal's
    bearing and distance, and 31 ranges. With `"camera"`, a dict of that `"state"` and an `"image"`.

    ## Rewards
    1 for each metre closer to the goal, 100 for arriving, and -50 for any other termination.

    ## Episode end
    `info["reason"]` is `"arrival"`, `"collision"`, `"rollover"` or `"off_map"` on termination, and
    `"time_limit"` on truncation.

    Args:
        observation: `"state"` or `"camera"`.
        image_size: The camera's `(width, height)`, or one number for a square.
        terrain_size: The side of the map, from 40 to 500 metres.
        roughness: Scales the hills, from 0 (flat) to 2.
        num_rocks: By default 60 to the hectare.
        num_scenarios: How many maps resets choose from. By default, no limit.
        start_scenario: The number of the first of those maps.
        time_limit: Simulated seconds. By default 0.4 for each metre of `terrain_size`.
        pipe: What draws images: `"software"` or `"egl"`.
        render_mode: `"rgb_array"` or `"human"`, both from a chase camera.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": car.STEPS_PER_SECOND}  # noqa: RUF012

    def __init__(
        self,
        *,
        observation: str = "state",
        image_size: int | Sequence[int] = 84,
        terrain_size: float = 100,
        roughness: float = 1.0,
        num_rocks: int | None = None,
        num_scenarios: int | None = None,
        start_scenario: int = 0,
        time_limit: float | None = None,
        pipe: str = "software",
        render_mode: str | None = None,
    ) -> None:
        EzPickle.__init__(
            self,
            observation=observation,
            image_size=image_size,
            terrain_size=terrain_size,
            roughness=roughness,
            num_rocks=num_rocks,
            num_scenarios=num_scenarios,
            start_scenario=start_scenario,
            time_limit=time_limit,
            pipe=pipe,
            render_mode=render_mode,
        )
        library.load("bullet")  # so that a missing extra shows on make, not on reset
        check.choice("observation", observation, ("state", "camera"))
        check.choice("render_mode", render_mode, (None, "human", "rgb_array"))
        check.choice("pipe", pipe, rendering.PIPES)
        self._image_size = rendering.checked_size("image_size", image_size)
        self._map = check.map_options(terrain_size, roughness, num_rocks)
        self._scenarios = check.scenario_range(start_scenario, num_scenarios)
        self._scenarios_recur = num_scenarios is not None
        if time_limit is None:
            time_limit = self._map.size * _SECONDS_PER_METRE
        seconds = check.number("time_limit", time_limit, 1 / car.STEPS_PER_SECOND, 1_000_000)
        self._max_steps = round(seconds * car.STEPS_PER_SECOND)
        self._has_camera = observation == "camera"
        self._pipe = pipe
        self.render_mode = render_mode

        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = gym.spaces.Box(-1, 1, (sensors.STATE_SIZE,), np.float32)
        if self._has_camera:
            width, height = self._image_size
            image = gym.spaces.Box(0, 255, (height, width, 3), np.uint8)
            self.observation_space = gym.spaces.Dict(image=image, state=self.observation_space)

        self._episode: Episode | None = None
        self._view: View | None = None
        self._window: Any = None
        self._keep_terrain = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        requested = check.requested_scenario(options)
        super().reset(seed=seed)
        drawn = int(self.np_random.integers(self._scenarios.start, self._scenarios.stop))
        turn = self.np_random.uniform(-_MAX_START_TURN, _MAX_START_TURN)
        number = drawn if requested is None else requested

        # A map drawn from billions will not come up again, and would only push others out.
        self._keep_terrain = self._scenarios_recur or seed is not None or requested is not None
        terrain = acquire_terrain(
            self.episode_scope,
            ("TerrainDrive course", self._map, number),
            functools.partial(build_course, self._map, number),
            keep=self._keep_terrain,
        )
        self._episode = episode = Episode(terrain, turn, self._max_steps)
        self.episode_scope.defer_always(episode.close)
        return self._observe(episode), {"scenario": number}

    def step(self, action: NDArray[np.float32]) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        episode = self._running_episode("step")
        if episode.reason is not None:
            raise gym.error.ResetNeeded(f"the episode has ended ({episode.reason}): call reset()")
        steering, pedal = continuous_action(action, 2)
        reward = episode.step(steering, pedal)

        reason = episode.reason
        info: dict[str, Any] = {"scenario": episode.scenario.number}
        if reason is not None:
            info.update(reason=reason, is_success=reason == "arrival")
        truncated = reason == "time_limit"
        return self._observe(episode), reward, reason is not None and not truncated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn("render() does nothing unless the env is made with a render_mode")
            return None
        episode = self._running_episode("render")
        frame = self._view_of(episode).chase_image(self._pipe)
        if self.render_mode == "rgb_array":
            return frame
        self._show(frame)
        return None

    def close(self) -> None:
        self._episode = self._view = self._window = None
        super().close()

    def _observe(self, episode: Episode) -> Any:
        if self.render_mode == "human":
            self.render()
        if not self._has_camera:
            return episode.state()
        image = self._view_of(episode).onboard_image(self._image_size, self._pipe)
        return {"image": image, "state": episode.state()}

    def _running_episode(self, method: str) -> Episode:
        if self._episode is None or self._episode.closed:
            raise gym.error.ResetNeeded(f"call reset() before {method}(), and again after close()")
        return self._episode

    def _view_of(self, episode: Episode) -> View:
        """The episode's view, set up for its first image."""
        if self._view is None or self._view.episode is not episode:
            scenery = acquire_terrain(
                self.episode_scope,
                ("TerrainDrive scenery", self._map, episode.scenario.number),
                functools.partial(build_scenery, episode.scenario),
                keep=self._keep_terrain,
            )
            self._view = self.episode_scope.acquire(views)
            self._view.follow(episode, scenery)
        return self._view

    def _show(self, frame: NDArray[np.uint8]) -> None:
        if self._window is None:
            self._window = acquire_window(self.lifetime_scope, "TerrainDrive", CHASE_SIZE)
        with self._window.frame(self.metadata["render_fps"]):
            self._window.draw_image(frame)
