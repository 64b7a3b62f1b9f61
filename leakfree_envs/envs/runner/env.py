"""One env of a task: its life cycle, its attributes, and the way from a scene to a frame."""

import abc
import functools
import types
import weakref
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar

import gymnasium as gym
from gymnasium.error import DependencyNotInstalled, ResetNeeded
from gymnasium.utils import EzPickle

from leakfree_envs.drawing import Scene
from leakfree_envs.drawing.scene import Image
from leakfree_envs.engines.batch import lend_storage
from leakfree_envs.engines.pyglet import Window, acquire_window
from leakfree_envs.envs.runner import snapshots
from leakfree_envs.envs.runner._batch import Batch, OwnedTask, Slot
from leakfree_envs.envs.runner._batch import TaskField as TaskField
from leakfree_envs.envs.runner._handles import Vector
from leakfree_envs.envs.runner._turn import Turn
from leakfree_envs.envs.runner.physics import Physics, apply_physics, checked_physics
from leakfree_envs.envs.runner.views import WorldView
from leakfree_envs.pooling import PooledEnv, Scope

FPS = 50
FRAME_SIZE = (600, 400)

# A copy of an env makes these for itself.
_NOT_COPIED = {
    "_slot",
    "_turn",
    "_vector",
    "_kept",
    "_kept_episode",
    "_window",
    "_env_scopes",
    "_pixels",
}

T = TypeVar("T")


def per_episode(make: Callable[[Any], T]) -> T:
    """A property that is made when first asked for, and kept until the episode is replaced."""

    @functools.wraps(make)
    def kept(env: "TaskEnv") -> Any:
        if env._kept_episode != env._slot.episode:
            env._kept, env._kept_episode = {}, env._slot.episode
        if make not in env._kept:
            env._kept[make] = make(env)
        return env._kept[make]

    def refuse(env: "TaskEnv", value: object) -> None:
        raise AttributeError(
            f"{make.__name__} cannot be assigned, as the episode would not follow. To replace it,"
            " use Gymnasium's env with leakfree_envs.patch()"
        )

    return property(kept, refuse)  # type: ignore[return-value]


class TaskEnv(PooledEnv[Any, Any], EzPickle, abc.ABC):
    """Runs a compiled task on Box2D, in a new world for each episode."""

    metadata: dict[str, Any] = {"render_modes": ["human", "rgb_array"], "render_fps": FPS}  # noqa: RUF012

    _keeps_its_world: ClassVar[bool] = True  # whether stock's does, and so its gravity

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
        self._turn = Turn()
        self._vector = self._vector_type()
        self._kept: dict[object, Any] = {}
        self._kept_episode = self._slot.episode
        self._window: Window | None = None
        if physics is not None:
            self.physics = physics
            arguments["physics"] = dict(physics)
        EzPickle.__init__(self, render_mode, **arguments)

    @property
    def physics(self) -> Physics:
        """The task's constants. Assign a dict to change those that it names."""
        return types.MappingProxyType({name: v[0] for name, v in self._slot.physics().items()})

    @physics.setter
    def physics(self, values: Physics) -> None:
        apply_physics(self._slot, checked_physics(self._slot, values))

    @per_episode
    def world(self) -> WorldView:
        return WorldView(self, self._keeps_its_world)

    @property
    def _started(self) -> bool:
        """Whether there has been an episode. Until then, views and geometry are None or empty."""
        return self._slot.episode > 0

    @property
    def _np_random(self) -> Any:  # where Gymnasium keeps `np_random`
        return self._slot.generator

    @_np_random.setter
    def _np_random(self, generator: Any) -> None:
        self._slot.generator = generator

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        slot, given = self._slot, options if options and isinstance(options, Mapping) else {}
        physics = checked_physics(slot, given.get("physics"))
        fields = self._fields_for_reset(given)
        super().reset(seed=seed)
        apply_physics(slot, physics)
        for name, value in fields.items():
            slot.write(name, value)
        self.np_random  # noqa: B018 - seeds it, if nothing has
        self._lend_world()
        slot.begin()
        return self.step(self._idle_action())[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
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
        with self._turn:
            self._slot.batch.stop()
            super().close()

    def _native_settings(self) -> dict[str, Any]:
        """What the task keeps from one episode to the next."""
        names = ("world_gravity", *_field_names(type(self)), *self._slot.physics())
        return {name: self._slot.read(name) for name in names} | {"np_random": self._np_random}

    def _set_native_settings(self, settings: Mapping[str, Any]) -> None:
        apply_settings(self._slot, settings)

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
        return ResetNeeded(f"{type(self).__name__} {state}: call reset() first")


def _in_turn(reset: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(reset)
    def reset_in_turn(self: TaskEnv, *args: Any, **kwargs: Any) -> Any:
        with self._turn:
            return reset(self, *args, **kwargs)

    return reset_in_turn


# Around PooledEnv's guard, which frees the episode when a reset fails.
TaskEnv.reset = _in_turn(TaskEnv.reset)  # type: ignore[method-assign]


class BatchEnv(TaskEnv):
    """Put before a task's env class, this runs it on the batch engine, which has snapshots."""

    def clone_state(self) -> bytes:
        """The episode as it stands, its physics and its random stream, for `restore_state`."""
        if not self._slot.running:
            raise self._reset_needed()
        with self._turn:
            return snapshots.take(self._slot)

    def restore_state(self, state: bytes) -> None:
        """Continue from a snapshot of any env of this task. A bad one raises `ValueError`."""
        if self.lifetime_scope.closed:
            raise self._reset_needed()
        with self._turn:
            self._lend_world()
            snapshots.restore([self._slot], [state])
        self._np_random_seed = -1  # Gymnasium's mark for an unknown seed

    def __getstate__(self) -> dict[str, Any]:
        return {
            **super().__getstate__(),
            "attributes": self._attributes(),
            "settings": self._settings(self._slot),
            "spec": self.spec,
            "physics": dict(self.physics),
            "snapshot": self.clone_state() if self._slot.running else None,
            "seed": self._np_random_seed,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.spec, self.physics = state["spec"], state["physics"]
        vars(self).update(state["attributes"])
        apply_settings(self._slot, state["settings"])
        if state["snapshot"] is not None:
            self.restore_state(state["snapshot"])
            self._np_random_seed = state["seed"]

    def _attributes(self) -> dict[str, Any]:
        """What Python keeps of the env: its spaces, and all that a subclass or a user has set."""
        return {name: value for name, value in vars(self).items() if name not in _NOT_COPIED}

    @classmethod
    def _settings(cls, slot: Slot) -> dict[str, Any]:
        """What users can set in the task. No snapshot has it all, or is taken before a reset."""
        names = ("world_gravity", *_field_names(cls))
        settings = {name: slot.read(name) for name in names}
        return settings if slot.running else {**settings, "np_random": slot.generator}

    def _sibling(self, slot: Slot) -> "BatchEnv":
        """An env like this one, which shows another slot of its batch."""
        sibling = object.__new__(type(self))
        vars(sibling).update(vars(self), _slot=slot, _kept={}, _window=None)
        vars(sibling).pop("_env_scopes", None)
        return sibling

    def _vector_type(self) -> Any:
        return Vector

    def _lend_world(self, threads: int = 1) -> None:
        batch, scope = self._slot.batch, self.lifetime_scope
        if not batch.has_storage:
            # The spare world is for trying snapshots on.
            storage = lend_storage(scope, worlds=batch.count + 1, threads=threads)
            scope.defer_always(batch.stop)
            batch.use_storage(storage)


def apply_settings(slot: Slot, settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        if name == "np_random":
            slot.generator = value
        else:
            slot.write(name, value)


@functools.cache
def _field_names(env_class: type) -> list[str]:
    return [name for name in dir(env_class) if isinstance(getattr(env_class, name, 0), TaskField)]


def _forget_window(reference: "weakref.ref[TaskEnv]") -> None:
    # Weakly, or the env's own scope would keep a dropped env from being cleaned up.
    if (env := reference()) is not None:
        env._window = None
