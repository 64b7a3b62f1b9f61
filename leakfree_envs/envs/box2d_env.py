"""What the Box2D environments share: their life cycle, and the way from a scene to a frame."""

import abc
import math
import numbers
import weakref
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import gymnasium as gym
from gymnasium.error import ResetNeeded
from gymnasium.utils import EzPickle

from leakfree_envs.drawing import Scene
from leakfree_envs.drawing.scene import Image
from leakfree_envs.pooling import PooledEnv, Scope

if TYPE_CHECKING:
    from leakfree_envs.engines.pyglet import SceneWindow

FPS = 50
TIME_STEP = 1.0 / FPS
VELOCITY_ITERATIONS = 180
POSITION_ITERATIONS = 60
FRAME_SIZE = (600, 400)

Episode = TypeVar("Episode")


class Box2DEnv(PooledEnv[Any, Any], EzPickle, Generic[Episode], abc.ABC):
    """Keeps all of an episode's native objects behind one reference that dies with the episode."""

    metadata: dict[str, Any] = {"render_modes": ["human", "rgb_array"], "render_fps": FPS}  # noqa: RUF012

    def __init__(self, render_mode: str | None, **arguments: Any) -> None:
        EzPickle.__init__(self, render_mode, **arguments)
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(
                f"render_mode must be None or one of {self.metadata['render_modes']}, "
                f"not {render_mode!r}"
            )
        self.render_mode = render_mode
        self._episode: Episode | None = None
        self._window: SceneWindow | None = None

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn('render() does nothing without a render_mode, such as "rgb_array"')
            return None
        scene = self._scene(self._running())
        if self.render_mode != "human":
            return self._frame(scene)
        if self._window is None:
            from leakfree_envs.engines.pyglet import window_pool

            self._window = self.lifetime_scope.acquire(window_pool(type(self).__name__, scene.size))
            self._unset_with(self.lifetime_scope, "_window")
        self._window.show(scene, self.metadata["render_fps"])
        return None

    @abc.abstractmethod
    def _scene(self, episode: Episode) -> Scene:
        """The picture of this moment."""

    def _frame(self, scene: Scene) -> Image:
        return scene.paint(FRAME_SIZE)

    def _begin(self, episode: Episode) -> None:
        self._episode = episode
        self._unset_with(self.episode_scope, "_episode")

    def _unset_with(self, scope: Scope, attribute: str) -> None:
        # Weakly, or a view that the user keeps would keep a dropped env from being cleaned up.
        scope.defer(_unset, weakref.ref(self), attribute)

    def _running(self) -> Episode:
        if self._episode is None:
            state = "was closed" if self.lifetime_scope.closed else "has no episode"
            raise ResetNeeded(f"{type(self).__name__} {state}: call reset() first")
        return self._episode


def _unset(reference: "weakref.ref[Any]", attribute: str) -> None:
    if (env := reference()) is not None:
        setattr(env, attribute, None)


def require_number(name: str, value: float) -> float:
    """`value`, unless it would fail or put a NaN into the solver in the middle of an episode."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)
