"""CarRacing's rules: actions, rewards and endings."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from leakfree_envs.drawing import Scene
from leakfree_envs.drawing.scene import Image
from leakfree_envs.envs.actions import continuous_action, discrete_action
from leakfree_envs.envs.box2d_env import FPS, FRAME_SIZE, TIME_STEP, Box2DEnv, require_number
from leakfree_envs.envs.car_racing.race import Race
from leakfree_envs.envs.car_racing.scenery import Scenery
from leakfree_envs.envs.car_racing.track import PLAYFIELD, random_track
from leakfree_envs.envs.car_racing.views import CarView

_STATE_SIZE = (96, 96)
# pygame's shrinking filter truncates, turning a flat 102 into 100 at 96×96 and 101 at 600×400.
_STATE_DARKENING = 2
_FRAME_DARKENING = 1
# Steering (to the left), gas and brake for: nothing, right, left, gas, brake.
_DISCRETE_CONTROLS = [
    (0.0, 0.0, 0.0),
    (-0.6, 0.0, 0.0),
    (0.6, 0.0, 0.0),
    (0.0, 0.2, 0.0),
    (0.0, 0.0, 0.8),
]


class CarRacing(Box2DEnv[Race]):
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
    """

    metadata = {"render_modes": ["human", "rgb_array", "state_pixels"], "render_fps": FPS}  # noqa: RUF012

    reward: float
    prev_reward: float
    t: float
    tile_visited_count: int
    new_lap: bool

    def __init__(
        self,
        render_mode: str | None = None,
        verbose: bool = False,
        lap_complete_percent: float = 0.95,
        domain_randomize: bool = False,
        continuous: bool = True,
    ) -> None:
        super().__init__(
            render_mode,
            verbose=verbose,
            lap_complete_percent=lap_complete_percent,
            domain_randomize=domain_randomize,
            continuous=continuous,
        )
        self.verbose = verbose
        self.lap_complete_percent = require_number("lap_complete_percent", lap_complete_percent)
        self.domain_randomize = domain_randomize
        self.continuous = continuous
        self.observation_space = spaces.Box(0, 255, (*_STATE_SIZE, 3), np.uint8)
        if continuous:
            self.action_space = spaces.Box(np.array([-1, 0, 0], np.float32), np.ones(3, np.float32))
        else:
            self.action_space = spaces.Discrete(len(_DISCRETE_CONTROLS))

        self.road_color: NDArray[np.number] = np.array([102, 102, 102])
        self.bg_color: NDArray[np.number] = np.array([102, 204, 102])
        self.grass_color: NDArray[np.number] = np.array([102, 230, 102])
        if domain_randomize:
            self._randomize_colors()
        self.car: CarView | None = None
        self.track: list[tuple[float, ...]] = []
        self._zero_score()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Image, dict[str, Any]]:
        super().reset(seed=seed)
        self._zero_score()
        keep_colors = isinstance(options, dict) and not options.get("randomize", True)
        if self.domain_randomize and not keep_colors:
            self._randomize_colors()
        track = random_track(self.np_random, self.verbose)
        scenery = Scenery(track, self.road_color, self.bg_color, self.grass_color)
        race = Race(self.episode_scope, track, scenery)
        self.track = list(map(tuple, track.centre_line.tolist()))
        self.car = CarView(self.episode_scope, race.car)
        self._begin(race)
        return self.step(None)[0], {}

    def step(self, action: Any) -> tuple[Image, float, bool, bool, dict[str, Any]]:
        """Take `action`. With None, time passes, the controls stay and the step is not scored."""
        race = self._running()
        for tile in race.advance(None if action is None else self._controls(action)):
            self._score_tile(tile)
        self.t += TIME_STEP
        scene = race.scenery.scene(race.car, self.t, self.reward, with_skids=False)
        self.state = scene.paint(_STATE_SIZE, darken=_STATE_DARKENING)

        earned, info = 0.0, {}
        if action is not None:
            self.reward -= 0.1
            earned, self.prev_reward = self.reward - self.prev_reward, self.reward
            x, y = race.car.motion.position
            if abs(x) > PLAYFIELD or abs(y) > PLAYFIELD:
                earned, info = -100.0, {"lap_finished": False}
            elif self.new_lap or self.tile_visited_count == len(self.track):
                info = {"lap_finished": True}
        if self.render_mode == "human":
            self.render()
        return self.state, earned, bool(info), False, info

    def _controls(self, action: Any) -> tuple[float, float, float]:
        if not self.continuous:
            return _DISCRETE_CONTROLS[discrete_action(action, len(_DISCRETE_CONTROLS))]
        steer_right, gas, brake = continuous_action(action, 3)
        return -steer_right, gas, brake

    def _zero_score(self) -> None:
        self.reward = self.prev_reward = self.t = 0.0
        self.tile_visited_count = 0
        self.new_lap = False

    def _score_tile(self, tile: int) -> None:
        self.reward += 1000.0 / len(self.track)
        self.tile_visited_count += 1
        if tile == 0 and self.tile_visited_count / len(self.track) > self.lap_complete_percent:
            self.new_lap = True

    def _randomize_colors(self) -> None:
        self.road_color, self.bg_color = self.np_random.uniform(0, 210, size=(2, 3))
        self.grass_color = self.bg_color.copy()
        self.grass_color[self.np_random.integers(3)] += 20

    def _scene(self, episode: Race) -> Scene:
        with_skids = self.render_mode != "state_pixels"
        return episode.scenery.scene(episode.car, self.t, self.reward, with_skids)

    def _frame(self, scene: Scene) -> Image:
        if self.render_mode == "state_pixels":
            return scene.paint(_STATE_SIZE, darken=_STATE_DARKENING)
        return scene.paint(FRAME_SIZE, darken=_FRAME_DARKENING)
