"""BipedalWalker's arguments, spaces and attributes. Its rules are in walker.hpp."""

import itertools
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from leakfree_envs.drawing import Scene
from leakfree_envs.envs.bipedal_walker._rules import POINTS, RAYS, new_task
from leakfree_envs.envs.bipedal_walker.lidar import RayView
from leakfree_envs.envs.bipedal_walker.scenery import Scenery
from leakfree_envs.envs.runner.batch_env import BatchEnv
from leakfree_envs.envs.runner.env import TaskField
from leakfree_envs.envs.runner.legged import FootView, LeggedEnv, SecondFootView
from leakfree_envs.envs.runner.levels import Key
from leakfree_envs.envs.runner.physics import Physics
from leakfree_envs.envs.runner.vector import BatchVectorEnv
from leakfree_envs.envs.views.bodies import BodyView, JointView
from leakfree_envs.envs.views.surroundings import GroundView, Point
from leakfree_envs.envs.views.view import per_episode
from leakfree_envs.stored_names import public


@public("leakfree_envs.envs.bipedal_walker")
class BipedalWalker(LeggedEnv, stock=("bipedal_walker", "BipedalWalker")):
    """Walk a two-legged robot to the far end of rough ground.

    Observation:
        The hull's angle, spin and velocity; for each leg the hip's and the knee's angle and speed
        and whether the foot is down; and ten range finders.

    Action:
        The signed effort, up to 1, of the hip and the knee of each leg.

    Reward:
        About 300 over the course, less effort and the hull's tilt.

    Ending:
        The far end; or the hull hits the ground or backs off the start, for -100.

    Args:
        render_mode: "human" or "rgb_array".
        hardcore: Add stumps, stairs and pits.
        physics: Other values for Gymnasium's constants, such as `{"motors_torque": 60.0}`.
    """

    _level_keys = (
        Key("heights", (POINTS,), f"{POINTS} numbers"),
        Key("obstacles", (None, 2), "a polygon, as a list of its corners' (x, y)", is_list=True),
    )

    hardcore = TaskField()

    def __init__(
        self,
        render_mode: str | None = None,
        hardcore: bool = False,
        *,
        physics: Physics | None = None,
    ) -> None:
        super().__init__(new_task(), render_mode, physics, hardcore=hardcore)
        self.hardcore = bool(hardcore)
        self.physics = physics or {}
        hull, joints = [math.pi, 5.0, 5.0, 5.0], [math.pi, 5.0] * 2
        high = np.array(hull + [*joints, 5.0] * 2 + [1.0] * len(RAYS), np.float32)
        low = -np.array(hull + [*joints, 0.0] * 2 + [1.0] * len(RAYS), np.float32)
        self.observation_space = spaces.Box(low, high)
        self.action_space = spaces.Box(-1, 1, (4,))

    @per_episode
    def hull(self) -> BodyView | None:
        return BodyView(0) if self._started else None

    @per_episode
    def legs(self) -> list[BodyView]:
        """A thigh, its shin, the other thigh and its shin."""
        if not self._started:
            return []
        return [BodyView(1), FootView(2), BodyView(3), SecondFootView(4)]

    @per_episode
    def joints(self) -> list[JointView]:
        return [JointView(index) for index in range(4 if self._started else 0)]

    @per_episode
    def lidar(self) -> list[RayView]:
        return [RayView(index) for index in range(len(RAYS) if self._started else 0)]

    @per_episode
    def terrain_x(self) -> list[float]:
        return [x for x, _ in self._ground]

    @per_episode
    def terrain_y(self) -> list[float]:
        return [y for _, y in self._ground]

    @per_episode
    def terrain(self) -> list[GroundView]:
        """A body for each edge from right to left, and then for each block."""
        shapes = [*self._obstacles(), *itertools.pairwise(self._ground)]
        return [GroundView({index: corners}) for index, corners in enumerate(shapes)][::-1]

    @per_episode
    def _ground(self) -> list[Point]:
        return self._points("points") if self._started else []

    def _new_scenery(self) -> Scenery:
        clouds = self._slot.read("clouds").reshape(-1, 5, 2)
        figure = self._points("hull_outline"), self._points("leg_half_sizes")
        return Scenery(self._ground, self._obstacles(), clouds, *figure)

    def _level(self) -> dict[str, Any]:
        heights = self._slot.read("points")[1::2].tolist()
        return {"heights": heights, "obstacles": self._obstacles()}

    def _obstacles(self) -> list[Any]:
        corners = self._slot.read("obstacle_corners").reshape(-1, 2).tolist()
        ends = itertools.accumulate(self._slot.read("obstacle_sizes").tolist(), initial=0)
        return [corners[first:end] for first, end in itertools.pairwise(ends)]

    def _idle_action(self) -> Any:
        return np.zeros(4, np.float32)

    def _scene(self) -> Scene:
        scenery: Scenery = self._host.part(("_scenery",), BipedalWalker._new_scenery, self)
        return scenery.scene(self._slot.poses(), self._slot.read("steps") + 1, self.lidar)


@public("leakfree_envs.envs.bipedal_walker")
class BatchBipedalWalker(BatchEnv, BipedalWalker):
    """`BipedalWalker` on the batch engine."""


@public("leakfree_envs.envs.bipedal_walker")
class BipedalWalkerVector(BatchVectorEnv):
    env_class = BatchBipedalWalker
