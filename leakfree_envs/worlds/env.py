"""A task as one Gymnasium env."""

from typing import Any

import gymnasium as gym
import numpy as np

from leakfree_envs.envs.runner.time_limit import rewind_callers
from leakfree_envs.stored_names import public
from leakfree_envs.worlds import members
from leakfree_envs.worlds.episodes import Episodes, task_class
from leakfree_envs.worlds.infos import only_info
from leakfree_envs.worlds.parts import HOME
from leakfree_envs.worlds.picture import RENDER_MODES, Picture
from leakfree_envs.worlds.spaces import checked_actions
from leakfree_envs.worlds.task import Task

_ONLY = np.zeros(1, np.intp)
_SPACES = ("observation_space", "action_space")


@public(HOME)
class WorldsEnv(gym.Env[Any, Any]):
    """One env of a task. `gym.make` gives it for an id that the task has registered.

    It has the task's attributes too, and of a `per_world` one the only row.

    Args:
        task: A subclass of `Task`, or its "module:name".
        render_mode: "human" or "rgb_array".
        arguments: The task's own.
    """

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES}  # noqa: RUF012
    _of_this_process = frozenset({"_episodes", "_picture"})  # for a recycled worker
    _limit_is_behind = False  # whether no time limit has stepped it since a restore

    def __init__(
        self, task: type[Task] | str, render_mode: str | None = None, **arguments: Any
    ) -> None:
        self._arguments = {"task": task, "render_mode": render_mode, **arguments}
        self.render_mode = render_mode
        self._open()
        vars(self).update({name: getattr(self.task, name) for name in _SPACES})
        self.metadata = {**self.metadata, "render_fps": self._picture.fps}

    @property
    def task(self) -> Task:
        """The task, whose `worlds` and `per_world` values have one row."""
        return self._episodes.task

    @property
    def _np_random(self) -> Any:  # where Gymnasium keeps `np_random`
        return self._episodes.random._generators[0]

    @_np_random.setter
    def _np_random(self, generator: Any) -> None:
        self._episodes.random._use(0, generator, self._np_random_seed)

    @property
    def _np_random_seed(self) -> int | None:
        return self._episodes.random._seeds[0]

    @_np_random_seed.setter
    def _np_random_seed(self, seed: int | None) -> None:
        self._episodes.random._seeds[0] = seed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._episodes.closed:
            carried = self._episodes.carried()
            self._open()
            self._episodes.carry_on(carried)
        episodes = self._episodes
        episodes.seed(_ONLY, [seed])
        infos = episodes.begin(episodes.everyone, options or None)
        self._limit_is_behind = False
        return self._observe(), only_info(infos, episodes.everyone)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        episodes = self._episodes
        episodes.require_running(_ONLY)
        actions = checked_actions(self.action_space, action, ())[np.newaxis]
        if self._limit_is_behind:
            self._limit_is_behind = not rewind_callers(self, int(self.task.steps[0]))
        rewards, terminated, truncated, infos, _ = episodes.step(actions)
        reward = float(rewards[0]) if rewards.ndim == 1 else rewards[0]
        return (
            self._observe(),
            reward,
            bool(terminated[0]),
            bool(truncated[0]),
            only_info(infos, episodes.everyone),
        )

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn('render() does nothing without a render_mode, such as "rgb_array"')
            return None
        return self._picture.show() if self.render_mode == "human" else self._picture.frame(0)

    def clone_state(self) -> bytes:
        """The episode as it stands, and its random stream, for `restore_state`."""
        self._episodes.require_running(_ONLY)
        return self._episodes.snapshot(0)

    def restore_state(self, state: bytes) -> None:
        """Continue from a snapshot of any env of this task. A bad one raises `ValueError`."""
        self._episodes.restore(_ONLY, [state])
        self._limit_is_behind = True

    def close(self) -> None:
        self._picture.close()
        self._episodes.close()

    def __getattr__(self, name: str) -> Any:
        if not self._is_the_tasks(name):
            raise AttributeError(f"neither this env nor its task has {name!r}")
        return members.read(self._episodes, 0, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_the_tasks(name):
            members.write(self._episodes, self._episodes.everyone, name, [value])
        else:
            super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        own = ("_arguments", "_episodes", "_picture")
        attributes = {name: value for name, value in vars(self).items() if name not in own}
        return {"arguments": self._arguments, "attributes": attributes, **self._episodes.carried()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state["attributes"], _arguments=state["arguments"])
        self._open()
        self._episodes.carry_on(state)

    def _native_settings(self) -> dict[str, Any]:
        """What goes on from one episode to the next, for a recycled worker."""
        return self._episodes.lasting() | {
            "(stream)": self._np_random,
            "(seed)": self._np_random_seed,
        }

    def _set_native_settings(self, settings: dict[str, Any]) -> None:
        lasting = dict(settings)
        stream = lasting.pop("(stream)"), lasting.pop("(seed)")
        self._episodes.carry_on({"streams": [stream], "lasting": lasting, "snapshots": {}})

    def _is_the_tasks(self, name: str) -> bool:
        own = vars(self)
        if name.startswith("_") or name in own or hasattr(type(self), name):
            return False
        return "_episodes" in own and name in dir(self.task)

    def _open(self) -> None:
        self._episodes, self._picture = opened(self._arguments, 1)

    def _observe(self) -> Any:
        self._episodes.observe()
        if self.render_mode == "human":
            self._picture.show()
        return self._episodes.observations[0].copy()


def opened(arguments: dict[str, Any], count: int) -> tuple[Episodes, Picture]:
    """`arguments` has the task, the render mode, and the task's own."""
    own = {name: value for name, value in arguments.items() if name not in ("task", "render_mode")}
    episodes = Episodes(task_class(arguments["task"]), own, count)
    try:
        return episodes, Picture(episodes, arguments["render_mode"])
    except BaseException:
        episodes.close()
        raise
