"""A task as a Gymnasium vector env."""

import functools
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.vector.utils import batch_space

from leakfree_envs.engines.batch.envelope import one_for_each
from leakfree_envs.envs.arguments import whole_number
from leakfree_envs.envs.runner.for_each_env import each_seed
from leakfree_envs.envs.runner.infos import Infos, infos_from
from leakfree_envs.envs.runner.members import time_limit
from leakfree_envs.envs.runner.vector import checked_autoreset
from leakfree_envs.stored_names import public
from leakfree_envs.worlds import members
from leakfree_envs.worlds._kernel import rows_of
from leakfree_envs.worlds.env import opened
from leakfree_envs.worlds.episodes import Rows
from leakfree_envs.worlds.infos import add_infos, only_info
from leakfree_envs.worlds.parts import HOME, Which
from leakfree_envs.worlds.picture import RENDER_MODES
from leakfree_envs.worlds.spaces import Array, checked_actions
from leakfree_envs.worlds.task import Task
from leakfree_envs.worlds.worlds import MAX_WORLDS


@public(HOME)
class WorldsVectorEnv(gym.vector.VectorEnv):
    """Many envs of a task, which give what a `SyncVectorEnv` of `WorldsEnv`s would.

    `gym.make_vec` gives it for an id that the task has registered.

    Args:
        task: A subclass of `Task`, or its "module:name".
        num_envs: From 1 to 65,536.
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or "NextStep", "SameStep" or "Disabled".
        max_episode_steps: The time limit. None is the id's, and -1 is none.
        render_mode: "rgb_array", or "human" for a window on the first env.
        arguments: The task's own.
    """

    closed = True  # until __init__ has succeeded, for Gymnasium's __del__
    _spec: EnvSpec | None = None

    def __init__(
        self,
        task: type[Task] | str,
        num_envs: int = 1,
        *,
        autoreset_mode: Any = "NextStep",
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_WORLDS)
        self._limit = None if max_episode_steps is None else time_limit(max_episode_steps)
        self._mode, self.autoreset_mode = checked_autoreset(autoreset_mode)
        self.render_mode = render_mode
        arguments.pop("disable_env_checker", None)  # a vector has no checker
        self._arguments = {"task": task, "render_mode": render_mode, **arguments}
        self._episodes, self._picture = opened(self._arguments, self.num_envs)
        self.metadata = {
            "render_modes": RENDER_MODES,
            "render_fps": self._picture.fps,
            "autoreset_mode": self.autoreset_mode,
        }
        self.single_observation_space = self.task.observation_space
        self.single_action_space = self.task.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.closed = False

    @property
    def task(self) -> Task:
        """The task, whose `worlds` and `per_world` values have a row for each env."""
        return self._episodes.task

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        """This is where a vector learns its id, and so that id's time limit."""
        if spec is not None and self._limit is None:
            self._limit = time_limit(spec.max_episode_steps)
        self._spec = spec

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        self._episodes.seed(self._rows(None), [None] * self.num_envs)
        return tuple(self._episodes.random._generators)

    @property
    def np_random_seed(self) -> tuple[int | None, ...]:  # type: ignore[override]
        self._episodes.seed(self._rows(None), [None] * self.num_envs)
        return tuple(self._episodes.random._seeds)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, Infos]:
        """Reset every env, or those that `options["reset_mask"]` marks.

        A whole number as `seed` gives the envs that number and the ones after it.
        """
        episodes = self._episodes
        chosen = episodes.everyone
        if options is not None and "reset_mask" in options:
            options = dict(options)
            chosen = np.array(options.pop("reset_mask"))
            if chosen.dtype != np.bool_ or chosen.shape != (self.num_envs,):
                raise ValueError(f"reset_mask must be {self.num_envs} booleans, not {chosen!r}")
        episodes.require_running(~chosen)
        rows, seeds = np.flatnonzero(chosen), each_seed(seed, self.num_envs)
        episodes.seed(rows, [seeds[row] for row in rows.tolist()])
        infos: Infos = {}
        if len(rows):
            add_infos(infos, chosen, episodes.begin(chosen, options or None))
            episodes.observe(chosen)
        return self._observations(), infos

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Infos]:
        episodes = self._episodes
        episodes.require_running(episodes.everyone)
        actions = checked_actions(self.single_action_space, actions, (self.num_envs,))
        restarting = episodes.ended.copy() if np.count_nonzero(episodes.ended) else None
        if restarting is not None and self._mode == "Disabled":
            raise ResetNeeded(
                f"env {restarting.argmax()} has ended, and autoreset is disabled: "
                'call reset(options={"reset_mask": ...}) first'
            )
        limit = self._limit or 0
        rewards, terminated, truncated, columns, endings = episodes.step(actions, restarting, limit)
        infos: Infos = {}
        if restarting is not None and (begun := episodes.begin(restarting)):
            add_infos(infos, restarting, begun)
        stepped = ~restarting if restarting is not None and columns else episodes.everyone
        episodes.observe()

        if self._mode == "SameStep" and endings:
            ended = terminated | truncated
            stepped = stepped & ~ended
            rows = np.flatnonzero(ended).tolist()
            finals = [(row, episodes.observations[row].copy()) for row in rows]
            infos |= infos_from(self.num_envs, None, None, finals)
            infos["final_info"] = add_infos({}, ended, columns)
            add_infos(infos, ended, episodes.begin(ended))
            episodes.observe(ended)
        if columns:
            add_infos(infos, stepped, columns)
        return self._observations(), rewards, terminated, truncated, infos

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn('render() does nothing without a render_mode, such as "rgb_array"')
        elif self.render_mode == "human":
            self._picture.show()
        else:
            return tuple(map(self._picture.frame, range(self.num_envs)))
        return None

    def clone_state(self, indices: Which = None) -> list[bytes]:
        """A snapshot of each env, or of those at `indices`."""
        rows = self._rows(indices)
        self._episodes.require_running(rows)
        return list(map(self._episodes.snapshot, rows.tolist()))

    def restore_state(self, states: bytes | Sequence[bytes], indices: Which = None) -> None:
        """Give each env, or those at `indices`, its snapshot. A single snapshot goes to them all.

        A bad one raises `ValueError`, and no env has changed.
        """
        rows = self._rows(indices)
        self._episodes.restore(rows, one_for_each(states, len(rows)))

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Run a task's method once, or read its attribute, and give each env its row of that."""
        episodes, rows = self._episodes, range(self.num_envs)
        if name in members.OF_AN_ENV:
            found = (getattr(self._member(row), name) for row in rows)
            return tuple(each(*args, **kwargs) if callable(each) else each for each in found)
        if not members.is_method(episodes, name):
            return tuple(map(members.attribute_for(episodes, episodes.everyone, name), rows))
        method = functools.partial(getattr(self.task, name), *args, **kwargs)
        return tuple(map(members.result_for(episodes, episodes.everyone, name, method), rows))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set a `per_world` value. A list or a tuple has an item for each env."""
        is_for_each = isinstance(values, list | tuple)
        if is_for_each and len(values) != self.num_envs:
            raise ValueError(f"there must be {self.num_envs} values, not {len(values)}")
        each = values if is_for_each else [values]
        members.write(self._episodes, self._episodes.everyone, name, each)

    def close_extras(self, **kwargs: Any) -> None:
        self._picture.close()
        self._episodes.close()

    def __setattr__(self, name: str, value: Any) -> None:
        if (
            "_episodes" in vars(self)
            and name in self._episodes.per_world
            and not hasattr(self, name)
        ):
            raise AttributeError(f"{name} belongs to each env: use set_attr()")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        self._episodes.require_open()
        own = ("_arguments", "_episodes", "_picture")
        attributes = {name: value for name, value in vars(self).items() if name not in own}
        return {"arguments": self._arguments, "attributes": attributes, **self._episodes.carried()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._episodes, self._picture = opened(state["arguments"], state["attributes"]["num_envs"])
        vars(self).update(state["attributes"], _arguments=state["arguments"])
        self._episodes.carry_on(state)

    def _member(self, index: int) -> members.Member:
        return members.Member(self, index)

    def _reset_one(
        self, index: int, seed: int | None = None, options: Any = None
    ) -> tuple[Array, Infos]:
        """For Stable-Baselines3. The others need have no episode."""
        episodes, chosen = self._episodes, np.arange(self.num_envs) == range(self.num_envs)[index]
        episodes.require_open()
        episodes.seed(chosen.nonzero()[0], each_seed([seed], 1))
        infos = episodes.begin(chosen, options or None)
        episodes.observe(chosen)
        return episodes.observations[index].copy(), only_info(infos, chosen)

    def _check_options(self, each: Sequence[Any]) -> None:
        """For Stable-Baselines3. A task checks its own, as it is reset."""

    def _rows(self, indices: Which) -> Rows:
        return np.array(rows_of(indices, self.num_envs), np.intp)

    def _observations(self) -> Array:
        if self.render_mode == "human":
            self._picture.show()
        return self._episodes.observations.copy()
