"""One env of a task: its life cycle, its attributes, and the way from a scene to a frame."""

import abc
import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NoReturn

import gymnasium as gym
from gymnasium.error import DependencyNotInstalled, ResetNeeded
from gymnasium.utils import EzPickle

from leakfree_envs.drawing import Scene
from leakfree_envs.drawing.scene import Image
from leakfree_envs.engines.pyglet import Window, acquire_window
from leakfree_envs.envs.runner._batch import Batch, OwnedTask, Slot
from leakfree_envs.envs.runner._batch import TaskField as TaskField
from leakfree_envs.envs.runner._turn import Turn
from leakfree_envs.envs.runner.levels import Key
from leakfree_envs.envs.runner.options import checked_options
from leakfree_envs.envs.runner.physics import Constants, Physics, apply_physics, checked_physics
from leakfree_envs.envs.runner.stock_names import Guarded, notice_detours
from leakfree_envs.envs.runner.time_limit import rewind_callers
from leakfree_envs.envs.views.host import Host
from leakfree_envs.envs.views.surroundings import LastingWorldView, WorldView
from leakfree_envs.envs.views.view import per_episode
from leakfree_envs.pooling import PooledEnv, Scope

FPS = 50
FRAME_SIZE = (600, 400)

# A copy of an env makes these for itself.
_NOT_COPIED = {"_slot", "_turn", "_host", "_window", "_env_scopes", "_pixels", "_new_mirror"}


class TaskEnv(PooledEnv[Any, Any], EzPickle, metaclass=Guarded):
    """Runs a compiled task on Box2D, in a new world for each episode."""

    metadata: dict[str, Any] = {"render_modes": ["human", "rgb_array"], "render_fps": FPS}  # noqa: RUF012

    _keeps_its_world: ClassVar[bool] = True  # whether stock's does, and so its gravity
    _pickles_its_episode: ClassVar[bool] = False  # which a checkpoint asks

    _level_keys: ClassVar[Sequence[Key]]  # in the order of the task's parts
    _own_options: ClassVar[Sequence[str]] = ()  # of a reset
    _usual_physics: ClassVar[dict[str, Any]]  # its task's, once an env has been made
    _path = ()  # to it from the env, as a view has
    _limit_is_behind = False  # whether no time limit has stepped it since a restore
    _left_episode = False  # whether it is a copy, made in the middle of one

    _of_this_process: ClassVar[frozenset[str]] = frozenset(_NOT_COPIED)  # for a recycled worker

    def __init__(
        self, task: OwnedTask, render_mode: str | None, physics: Physics | None, **arguments: Any
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(
                f"render_mode must be None or one of {self.metadata['render_modes']}, "
                f"not {render_mode!r}"
            )
        self.render_mode = render_mode
        self._slot = Batch(task, 1).slot(0)
        if not self._usual_physics:
            self._usual_physics.update(self.physics)
        self._turn = Turn()
        self._host = Host(self._slot, self._turn, self._vector_type())
        self._window: Window | None = None
        if physics is not None:
            checked_physics([self._slot], physics)
            arguments["physics"] = dict(physics)
        EzPickle.__init__(self, render_mode, **arguments)

    @property
    def physics(self) -> Physics:
        """The task's constants. Assign a dict to change those that it names."""
        return Constants({name: v[0] for name, v in self._slot.physics().items()})

    @physics.setter
    def physics(self, values: Physics) -> None:
        apply_physics(self._slot, checked_physics([self._slot], values))

    @property
    def level(self) -> dict[str, Any] | None:
        """A new copy of this episode's level, for `reset(options={"level": ...})` or for JSON."""
        return self._level() if self._started else None

    @level.setter
    def level(self, level: Any) -> NoReturn:
        raise AttributeError('level cannot be assigned: call reset(options={"level": level})')

    def readings(self) -> dict[str, Any]:
        """The bodies, the joints, and the terms and the ending of the last step."""
        if not self._slot.running:
            raise self._reset_needed()
        return {
            name: {key: row[0] for key, row in each.items()} if type(each) is dict else each[0]
            for name, each in self._slot.readings().items()
        }

    @per_episode
    def world(self) -> WorldView:
        return LastingWorldView() if self._keeps_its_world else WorldView()

    @property
    def _started(self) -> bool:
        """Whether there has been an episode. Until then, views and geometry are None or empty."""
        return self._slot.started

    @property
    def _np_random(self) -> Any:  # where Gymnasium keeps `np_random`
        return self._slot.generator

    @_np_random.setter
    def _np_random(self, generator: Any) -> None:
        self._slot.generator = generator

    @property
    def _np_random_seed(self) -> int | None:
        return self._slot.seed

    @_np_random_seed.setter
    def _np_random_seed(self, seed: int | None) -> None:
        self._slot.seed = seed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        slot = self._slot
        checked = checked_options(self, [slot], options)
        notice_detours(self)
        super().reset(seed=seed)
        checked.give([(0, slot)])
        self.np_random  # noqa: B018 - seeds it, if nothing has
        self._lend_world()
        slot.begin()
        return self.step(self._idle_action())[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._limit_is_behind:
            steps = self._slot.read("steps")  # -1 in a reset, which restarts any limit
            self._limit_is_behind = steps >= 0 and not rewind_callers(self, steps)
        try:
            with self._turn:
                result = self._slot.step(action)
        except ResetNeeded:
            raise self._reset_needed() from None
        if self.render_mode == "human":
            self.render()
        return result

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn('render() does nothing without a render_mode, such as "rgb_array"')
            return None
        if not self._slot.running:
            raise self._reset_needed()
        with self._turn:
            scene = self._scene()
        if self.render_mode != "human":
            return self._frame(scene)
        if self._window is None:
            self._window = acquire_window(self.lifetime_scope, self._slot.name, scene.size)
            self.lifetime_scope.defer_always(_forget_window, weakref.ref(self))
        with self._window.frame(self.metadata["render_fps"], scene.background):
            self._window.draw_triangles(*scene.triangles())
        return None

    def close(self) -> None:
        self._turn.chores.clear()
        with self._turn:
            self._slot.batch.stop()
            self._host.close()
            super().close()

    def __getstate__(self) -> dict[str, Any]:
        """Box2D's world can't be copied, so the episode is left behind, as Gymnasium's is."""
        settings = {"settings": self._settings(self._slot), "left_episode": self._slot.running}
        return super().__getstate__() | settings

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        apply_settings(self._slot, state.get("settings", {}))
        self._left_episode = state.get("left_episode", False)

    def _settings(self, slot: Slot) -> dict[str, Any]:
        """What users can set in the task, of this env or of another in its vector."""
        with self._turn:
            names = ("world_gravity", *_field_names(type(self)), *slot.physics())
            return {name: slot.read(name) for name in names}

    @classmethod
    def _settable(cls) -> list[str]:
        return _field_names(cls)

    def _native_settings(self) -> dict[str, Any]:
        """What the task keeps from one episode to the next."""
        return self._settings(self._slot) | random_settings(self._slot)

    def _set_native_settings(self, settings: Mapping[str, Any]) -> None:
        apply_settings(self._slot, settings)

    def _points(self, field: str) -> list[tuple[float, float]]:
        return list(map(tuple, self._slot.read(field).reshape(-1, 2).tolist()))

    @abc.abstractmethod
    def _level(self) -> dict[str, Any]:
        """That of the latest episode."""

    @abc.abstractmethod
    def _scene(self) -> Scene:
        """The picture of this moment."""

    @abc.abstractmethod
    def _idle_action(self) -> Any:
        """The action of the step that ends a reset."""

    def _frame(self, scene: Scene) -> Image:
        return scene.paint(FRAME_SIZE)

    def _fields_for_reset(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """What to write to the task's fields before a reset with these options."""
        return {}

    def _vector_type(self) -> Any:
        try:
            from Box2D import b2Vec2
        except ImportError as error:
            raise DependencyNotInstalled(
                "this env needs Box2D: pip install box2d, or where that has no wheel, the system's "
                "swig and then pip install box2d-py. Or "
                f'make "LeakFreeBatch/{self._slot.name}-v3", which gives the same episodes '
                "without it"
            ) from error
        return b2Vec2

    def _lend_world(self) -> None:
        batch, scope = self._slot.batch, self.episode_scope
        scope.defer_always(batch.stop)
        batch.use_box2d(self._new_mirror(scope))

    @functools.cached_property
    def _new_mirror(self) -> Callable[[Scope], Any]:
        from leakfree_envs.engines.box2d._mirror import Mirror  # these import Box2D
        from leakfree_envs.engines.box2d.assembly import Kit

        return functools.partial(Mirror, kit=Kit(self.lifetime_scope))

    def _reset_needed(self) -> ResetNeeded:
        state = "was closed" if self.lifetime_scope.closed else "has no episode"
        message = f"{type(self).__name__} {state}: call reset() first"
        if self._left_episode and not self._started:
            message += (
                ". It is a copy, and an episode on Box2D cannot be copied. One of "
                f'"LeakFreeBatch/{self._slot.name}-v3" can, and is the same episode'
            )
        return ResetNeeded(message)


def _in_turn(reset: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(reset)
    def reset_in_turn(self: TaskEnv, *args: Any, **kwargs: Any) -> Any:
        with self._turn:
            return reset(self, *args, **kwargs)

    return reset_in_turn


# Around PooledEnv's guard, which frees the episode when a reset fails.
TaskEnv.reset = _in_turn(TaskEnv.reset)  # type: ignore[method-assign]


def random_settings(slot: Slot) -> dict[str, Any]:
    return {"np_random": slot.generator, "np_random_seed": slot.seed}


def apply_settings(slot: Slot, settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if name == "np_random":
            slot.generator = value
        elif name == "np_random_seed":
            slot.seed = value
        else:
            slot.write(name, value)


@functools.cache
def _field_names(env_class: type) -> list[str]:
    return [name for name in dir(env_class) if isinstance(getattr(env_class, name, 0), TaskField)]


def _forget_window(reference: "weakref.ref[TaskEnv]") -> None:
    # Weakly, or the env's own scope would keep a dropped env from being cleaned up.
    if (env := reference()) is not None:
        env._window = None
