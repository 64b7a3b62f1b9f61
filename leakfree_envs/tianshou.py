"""For Tianshou: a batch in place of its `DummyVectorEnv`."""

import copy
import numbers
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from leakfree_envs.batches import Info, make_batch, spread

__all__ = ["BatchVectorEnv"]

Array = NDArray[Any]
Ids = int | Sequence[int] | Array | None


class BatchVectorEnv:
    """Stands in for a `DummyVectorEnv` of one batch id, and steps all its envs in one call.

    Args:
        env_id: Such as "LeakFreeBatch/LunarLander-v3", or one that a `Task` has registered.
        env_num: How many envs.
        arguments: For `gym.make_vec`: the env's own, `num_threads` and `max_episode_steps`.
    """

    is_async = False

    def __init__(self, env_id: str, env_num: int = 1, **arguments: Any) -> None:
        if str(arguments.get("render_mode")).endswith("_list"):  # it would have the paused steps
            raise ValueError('BatchVectorEnv keeps no list of frames: use render_mode="rgb_array"')
        # Tianshou resets the envs itself. The autoreset only keeps the paused ones steppable.
        self._envs = make_batch("BatchVectorEnv", env_id, env_num, "NextStep", arguments)
        self.env_num = env_num
        self._action_spaces = [copy.deepcopy(self._envs.single_action_space) for _ in self._ids()]
        self._started, self._running = np.zeros(env_num, np.bool_), np.zeros(env_num, np.bool_)
        # A batch steps every env. One that is left out goes back to its snapshot when next used.
        self._paused: dict[int, bytes] = {}

    def __len__(self) -> int:
        return self.env_num

    @property
    def action_space(self) -> list[gym.Space[Any]]:
        return list(self._action_spaces)

    @property
    def observation_space(self) -> list[gym.Space[Any]]:
        return [self._envs.single_observation_space] * self.env_num

    @property
    def metadata(self) -> list[Any]:
        return self.get_env_attr("metadata")

    @property
    def spec(self) -> list[Any]:
        return self.get_env_attr("spec")

    def reset(
        self, env_id: Ids = None, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Array, Array]:
        """As in Tianshou, each of these envs gets this same seed. `seed()` gives each its own."""
        ids = self._resumed(env_id)
        return self._reset(ids, [seed] * self.env_num, options)

    def step(self, action: Any, id: Ids = None) -> tuple[Array, Array, Array, Array, Array]:
        ids, action = self._resumed(id), np.asarray(action)
        if action.shape[:1] != (len(ids),):
            raise ValueError(f"got actions of shape {action.shape} for {len(ids)} envs")
        if not self._running[ids].all():
            raise ResetNeeded(f"env {ids[self._running[ids].argmin()]} has no episode: reset it")
        if len(ids) < self.env_num:
            self._pause_all_but(ids)
        actions = np.repeat(action[:1], self.env_num, axis=0)  # any valid one for the paused
        actions[ids] = action
        observations, rewards, terminated, truncated, columns = self._envs.step(actions)
        self._running[ids] = ~(terminated | truncated)[ids]
        infos = self._infos(columns, ids)
        for index, info in zip(ids, infos, strict=True):
            info["env_id"] = index
        return observations[ids], rewards[ids], terminated[ids], truncated[ids], infos

    def seed(self, seed: int | Sequence[int | None] | None = None) -> list[list[int | None]]:
        """Seed each env and its action space. One number gives them it and the ones after it."""
        seeds: Any = [None] * self.env_num if seed is None else seed
        if isinstance(seeds, numbers.Integral):
            seeds = range(int(seeds), int(seeds) + self.env_num)
        self._reset(self._resumed(None), seeds, None)
        for space, each in zip(self._action_spaces, seeds, strict=True):
            space.seed(None if each is None else int(each))
        return [[each] for each in seeds]

    def get_env_attr(self, key: str, id: Ids = None) -> list[Any]:
        if key in ("action_space", "observation_space"):
            spaces = getattr(self, key)
            return [spaces[index] for index in self._ids(id)]
        return [getattr(self._envs._member(index), key) for index in self._resumed(id)]

    def set_env_attr(self, key: str, value: Any, id: Ids = None) -> None:
        for index in self._resumed(id):
            setattr(self._envs._member(index), key, value)

    def render(self) -> list[Any]:
        self._resumed(None)
        return list(self._envs.render() or [None] * self.env_num)

    def close(self) -> None:
        self._paused.clear()
        self._envs.close()

    def _reset(self, ids: list[int], seeds: Any, options: Info | None) -> tuple[Array, Array]:
        chosen = np.zeros(self.env_num, np.bool_)
        chosen[ids] = True
        if not (chosen | self._started).all():
            raise ResetNeeded("a batch starts all its envs together: first call reset() or seed()")
        options = {**(options or {}), "reset_mask": chosen}
        observations, columns = self._envs.reset(seed=seeds, options=options)
        self._started[ids] = self._running[ids] = True
        return observations[ids], self._infos(columns, ids)

    def _infos(self, columns: Info, ids: list[int]) -> Array:
        infos: list[Info] = [{} for _ in range(self.env_num)]
        spread(columns, infos)
        return np.array(infos)[ids]

    def _pause_all_but(self, ids: list[int]) -> None:
        if idle := sorted(set(range(self.env_num)).difference(ids, self._paused)):
            self._paused.update(zip(idle, self._envs.clone_state(idle), strict=True))

    def _resumed(self, given: Ids) -> list[int]:
        ids = self._ids(given)
        if self._paused and (paused := [index for index in ids if index in self._paused]):
            self._envs.restore_state([self._paused[index] for index in paused], paused)
            for index in paused:
                del self._paused[index]
        return ids

    def _ids(self, given: Ids = None) -> list[int]:
        if given is None:
            return list(range(self.env_num))
        array = np.atleast_1d(given)
        ids: list[int] = array.tolist()
        is_valid = array.ndim == 1 and array.dtype.kind in "iu" and 0 < len(ids) == len(set(ids))
        if not (is_valid and min(ids) >= 0 and max(ids) < self.env_num):
            raise ValueError(f"ids must differ, and be from 0 to {self.env_num - 1}: {given!r}")
        return ids
