"""BipedalWalker's rules: actions, observations, rewards and endings."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from leakfree_envs.drawing import Scene
from leakfree_envs.engines.box2d.views import BodyView, JointView
from leakfree_envs.envs.bipedal_walker.scenery import Scenery
from leakfree_envs.envs.bipedal_walker.terrain import FINISH, SCALE
from leakfree_envs.envs.bipedal_walker.trek import RAYS, Trek
from leakfree_envs.envs.box2d_env import (
    POSITION_ITERATIONS,
    TIME_STEP,
    VELOCITY_ITERATIONS,
    Box2DEnv,
)
from leakfree_envs.envs.limbs import FootView

Observation = NDArray[np.float32]


class BipedalWalker(Box2DEnv[Trek]):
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
    """

    def __init__(self, render_mode: str | None = None, hardcore: bool = False) -> None:
        super().__init__(render_mode, hardcore=hardcore)
        self.hardcore = hardcore
        hull, joints = [math.pi, 5.0, 5.0, 5.0], [math.pi, 5.0] * 2
        high = np.array(hull + [*joints, 5.0] * 2 + [1.0] * len(RAYS), np.float32)
        low = -np.array(hull + [*joints, 0.0] * 2 + [1.0] * len(RAYS), np.float32)
        self.observation_space = spaces.Box(low, high)
        self.action_space = spaces.Box(-1, 1, (4,))
        self.hull: BodyView | None = None
        self.legs: list[BodyView] = []
        self.joints: list[JointView] = []
        self.game_over = False
        self.prev_shaping: float | None = None
        self._steps = 0
        self._scenery: Scenery | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        scope = self.episode_scope
        trek = Trek(scope, self.np_random, self.hardcore)
        self.hull = BodyView(scope, trek.hull)
        self.legs = [
            FootView(scope, limb, trek.contacts, index // 2) if index % 2 else BodyView(scope, limb)
            for index, limb in enumerate(trek.limbs)
        ]
        self.joints = [JointView(scope, joint) for joint in trek.joints]
        self.game_over, self.prev_shaping = False, None
        self._steps = 0
        self._begin(trek)
        return self.step(np.zeros(4, np.float32))[0], {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        trek = self._running()
        walker = trek.walker
        walker.drive(action)
        trek.world.Step(TIME_STEP, VELOCITY_ITERATIONS, POSITION_ITERATIONS)
        self._steps += 1

        (x, _), tilt = walker.hull.position, walker.hull.angle
        shaping = 130 * x / SCALE - 5.0 * abs(tilt)
        progress = 0.0 if self.prev_shaping is None else shaping - self.prev_shaping
        self.prev_shaping = shaping
        self.game_over = self.game_over or trek.contacts.crashed
        fell = self.game_over or x < 0

        if self.render_mode == "human":
            self.render()
        reward = -100.0 if fell else walker.less_effort(progress)
        return walker.observe(trek.contacts.feet_down), reward, fell or x > FINISH, False, {}

    def _scene(self, episode: Trek) -> Scene:
        if self._scenery is None:
            self._scenery = Scenery(episode)
            self._unset_with(self.episode_scope, "_scenery")
        return self._scenery.scene(self._steps)
