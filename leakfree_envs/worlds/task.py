"""The base class of a task whose rules are written on arrays over all worlds."""

import abc
import dataclasses
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakfree_envs.stored_names import public
from leakfree_envs.worlds.parts import HOME
from leakfree_envs.worlds.scene import Color, Scene
from leakfree_envs.worlds.streams import Streams
from leakfree_envs.worlds.worlds import Worlds

Array = NDArray[Any]


@dataclasses.dataclass(frozen=True)
class PerWorld:
    initial: Array
    lasting: bool


@public(HOME)
def per_world(initial: ArrayLike, lasting: bool = False) -> Any:
    """Declares, in a task's `__init__`, an attribute that has a value for each world.

    It becomes an array with a row for each, of the shape and type of `initial`. A reset puts
    `initial` back, unless it is `lasting`. Snapshots and copies carry it.
    """
    array = np.array(initial)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"per_world() takes numbers or booleans, not {initial!r}")
    return PerWorld(array, bool(lasting))


@public(HOME)
class Task(abc.ABC):
    """Subclass it: describe the scene and the spaces in `__init__`, and write the three rules.

    A rule is written for all worlds, and takes effect only in those that it is meant for. In the
    others, its pushes, steps, draws and changes to `per_world` values are dropped. All that
    changes in an episode must be in the worlds or be `per_world`: other attributes are fixed.

    Attributes:
        scene: With `observation_space` and `action_space`, which are one env's, set by you.
        worlds: The `Worlds`, while a rule runs.
        random: Their `Streams`.
        steps: For each world, the steps of its episode, the one that is being taken included.
        options: In `reset`, those that it was given, or None. An autoreset has none.
        reward_shape: Of one env's reward, such as `(agents,)`.
        frame_size: The picture's width and height, and `background` its color.
    """

    scene: Scene
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    worlds: Worlds
    random: Streams
    steps: NDArray[np.int64]
    options: dict[str, Any] | None
    reward_shape: tuple[int, ...] = ()
    frame_size: tuple[int, int] = (600, 400)
    background: Color = (238, 241, 248)

    @abc.abstractmethod
    def reset(self, which: NDArray[np.intp]) -> dict[str, Any] | None:
        """Begin an episode in the worlds with those numbers: `self.worlds.reset(changes, which)`.

        It may return a dict of arrays for the infos.
        """

    @abc.abstractmethod
    def step(self, actions: Array) -> tuple[Any, ...]:
        """Act, call `self.worlds.step()`, and return the rewards and which episodes terminated.

        Which were truncated may follow, and then a dict of arrays for the infos.
        """

    @abc.abstractmethod
    def observe(self) -> ArrayLike:
        """The observations. It runs once for a world after each of its resets and steps."""

    def view(self, world: int) -> tuple[float, float, float, float] | None:
        """The left, bottom, right and top of what the picture shows. None is the whole scene."""
        return None

    def scenery(self, world: int) -> Iterable[tuple[ArrayLike, Color]]:
        """Convex polygons to draw behind the bodies, each as its corners and its color."""
        return ()

    @classmethod
    def register(cls, env_id: str, max_episode_steps: int | None = None, **arguments: Any) -> None:
        """Make this the task of an id, for `gym.make` and `gym.make_vec`, with these arguments."""
        gym.register(
            env_id,
            f"{HOME}:WorldsEnv",
            vector_entry_point=f"{HOME}:WorldsVectorEnv",
            max_episode_steps=max_episode_steps,
            kwargs={"task": cls, **arguments},
        )

    def __setattr__(self, name: str, value: Any) -> None:
        rows = vars(self).get("_rows")
        if rows is None:
            super().__setattr__(name, value)
        elif name == "steps":
            raise AttributeError("the env counts a task's steps: only read self.steps")
        elif name not in rows:
            raise AttributeError(
                f"a task's {name} cannot change after __init__, since no snapshot or autoreset "
                f"would know of it: declare it there, as self.{name} = per_world(...)"
            )
        elif value is not rows[name]:
            fresh = np.empty_like(rows[name])  # the task may still hold the old one, to compare
            try:
                np.copyto(fresh, value, casting="same_kind")
            except (TypeError, ValueError) as error:
                kind = f"{rows[name].dtype} of shape {rows[name].shape}"
                advice = f"To set only some rows, write self.{name}[which] = ..."
                raise type(error)(f"per_world() made {name} {kind}: {error}. {advice}") from None
            rows[name] = vars(self)[name] = fresh
