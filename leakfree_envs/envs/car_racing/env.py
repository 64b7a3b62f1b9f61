"""CarRacing as Gymnasium sees it, on each engine. Its rules are in race.hpp."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from leakfree_envs.drawing import Scene
from leakfree_envs.drawing.scene import Image
from leakfree_envs.envs.arguments import finite_number
from leakfree_envs.envs.car_racing import _rules
from leakfree_envs.envs.car_racing.colors import ColorField
from leakfree_envs.envs.car_racing.pixels import PICTURE_SIZE, checked_pixels
from leakfree_envs.envs.car_racing.scenery import scene_with_skids
from leakfree_envs.envs.car_racing.views import CarView, Color, TileView, road_polygons, tiles
from leakfree_envs.envs.runner.batch_env import BatchEnv
from leakfree_envs.envs.runner.env import FPS, FRAME_SIZE, TaskEnv, TaskField
from leakfree_envs.envs.runner.levels import Key
from leakfree_envs.envs.runner.physics import Physics
from leakfree_envs.envs.runner.vector import BatchVectorEnv
from leakfree_envs.envs.views.surroundings import Point
from leakfree_envs.envs.views.view import per_episode, read_only
from leakfree_envs.stored_names import public

_FRAME_DARKENING = 1  # pygame's shrinking filter turns a flat 102 into 101 at 600×400
_SEAM_DIGITS = 12  # short of rounding's, so that a level reads back as it was given


@public("leakfree_envs.envs.car_racing")
class CarRacing(TaskEnv, stock=("car_racing", "CarRacing")):
    """Drive one lap of a random track, seen from above.

    Observation:
        A 96×96 RGB image, with the dashboard along the bottom.

    Action:
        Steering (-1 is full left), gas and brake; or, if not `continuous`, one of nothing, right,
        left, gas and brake.

    Reward:
        1000 spread over the track's tiles, less 0.1 a step.

    Ending:
        The lap is done, or the car leaves the field, for -100. `info["lap_finished"]` says which.

    Args:
        render_mode: "human", "rgb_array" or "state_pixels".
        verbose: Print a line for each track that is tried.
        lap_complete_percent: The share of tiles after which reaching the first one ends the lap.
        domain_randomize: New colours on each reset, unless `options={"randomize": False}`.
        continuous: Which kind of action to take.
        physics: Constants to change, by name.
        grayscale: Observe gray levels, with no axis for the channels.
        observation_size: The height and width to resize observations to.
        frame_stack: Observe this many frames, oldest first, along a new first axis.
        frame_skip: Repeat each action for this many frames, and draw only the last.
        max_episode_frames: Truncate an episode at this frame; with `frame_skip`, 1,000 by default.
    """

    metadata = {"render_modes": ["human", "rgb_array", "state_pixels"], "render_fps": FPS}  # noqa: RUF012

    _level_keys = (Key("points", (None, 2), "a list of (x, y)"), Key("seam", (2,), "two angles"))
    _own_options = ("randomize",)

    continuous = TaskField()
    verbose = TaskField()
    domain_randomize = TaskField()
    lap_complete_percent = TaskField()
    reward = TaskField()
    prev_reward = TaskField()
    t = TaskField()
    tile_visited_count = TaskField()
    new_lap = TaskField()
    road_color = ColorField()
    bg_color = ColorField()
    grass_color = ColorField()

    def __init__(
        self,
        render_mode: str | None = None,
        verbose: bool = False,
        lap_complete_percent: float = 0.95,
        domain_randomize: bool = False,
        continuous: bool = True,
        *,
        physics: Physics | None = None,
        grayscale: bool = False,
        observation_size: tuple[int, int] = PICTURE_SIZE,
        frame_stack: int | None = None,
        frame_skip: int = 1,
        max_episode_frames: int | None = None,
    ) -> None:
        self._pixels = pixels = checked_pixels(
            grayscale, observation_size, frame_stack, frame_skip, max_episode_frames
        )
        super().__init__(
            _rules.new_task(pixels),
            render_mode,
            physics,
            verbose=verbose,
            lap_complete_percent=lap_complete_percent,
            domain_randomize=domain_randomize,
            continuous=continuous,
            grayscale=grayscale,
            observation_size=pixels.size,
            frame_stack=frame_stack,
            frame_skip=frame_skip,
            max_episode_frames=max_episode_frames,
        )
        self.verbose = bool(verbose)
        self.lap_complete_percent = finite_number("lap_complete_percent", lap_complete_percent)
        self.domain_randomize = bool(domain_randomize)
        self.continuous = bool(continuous)
        self.physics = physics or {}
        self.observation_space = spaces.Box(0, 255, pixels.shape, np.uint8)
        if continuous:
            self.action_space = spaces.Box(np.array([-1, 0, 0], np.float32), np.ones(3, np.float32))
        else:
            self.action_space = spaces.Discrete(5)
        if pixels.frame_skip > 1:  # so that a window or a video runs at the true speed
            self.metadata = {**self.metadata, "render_fps": FPS / pixels.frame_skip}
        if domain_randomize:
            self.np_random  # noqa: B018 - seeds it
            _rules.randomize_colors(self._slot)

    def step(self, action: Any) -> tuple[Image, float, bool, bool, dict[str, Any]]:
        """Take `action`. With None, time passes, the controls stay and the step is not scored."""
        result = super().step(action)
        self.state = result[0]
        return result

    @per_episode
    def car(self) -> CarView | None:
        return CarView() if self._started else None

    @per_episode
    def track(self) -> list[tuple[float, ...]]:
        """The bearing, heading, x and y of each tile's point on the centre line."""
        return list(map(tuple, self._slot.read("centre_line").reshape(-1, 4).tolist()))

    @read_only
    def road(self) -> list[TileView]:
        return tiles(self._host)

    @per_episode
    def road_poly(self) -> list[tuple[list[Point], Color]]:
        return road_polygons(self._host)

    def _level(self) -> dict[str, Any]:
        points = self._slot.read("centre_line").reshape(-1, 4)[:, 2:].tolist()
        seam = [round(turn, _SEAM_DIGITS) + 0.0 for turn in _rules.seam(self._slot)]
        return {"points": points, "seam": seam} if any(seam) else {"points": points}

    def _idle_action(self) -> None:
        return None

    def _fields_for_reset(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return {"keep_colors": not options.get("randomize", True)}

    def _scene(self) -> Scene:
        with_skids = self.render_mode != "state_pixels"
        return scene_with_skids(self._slot) if with_skids else _rules.scene(self._slot)

    def _frame(self, scene: Scene) -> Image:
        if self.render_mode == "state_pixels":
            return scene.paint(PICTURE_SIZE, darken=_rules.PICTURE_DARKENING)
        return scene.paint(FRAME_SIZE, darken=_FRAME_DARKENING)


@public("leakfree_envs.envs.car_racing")
class BatchCarRacing(BatchEnv, CarRacing):
    """CarRacing on the batch engine."""

    step = TaskEnv.step  # which keeps no `state`

    @read_only
    def state(self) -> Image:
        """Drawn anew, since a vector's step or a snapshot can replace the observation too."""
        if not self._slot.running:
            raise AttributeError("there is no state without an episode")
        return _rules.observe(self._slot, self._pixels.shape)


@public("leakfree_envs.envs.car_racing")
class CarRacingVector(BatchVectorEnv):
    env_class = BatchCarRacing
