"""For CleanRL's PPO scripts: a batch in place of their `SyncVectorEnv` and its wrappers.

The scripts are written for Gymnasium 0.29, which resets an env within the step that ends it, and
has a dict for each env in `final_info`. Later vector wrappers can't stand in: they normalise with
statistics that all envs share, and refuse that autoreset.
"""

import time
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers.utils import update_mean_var_count_from_moments
from numpy.typing import NDArray

from leakfree_envs.batches import Info, make_batch, spread

__all__ = ["BatchEnvs"]

Array = NDArray[Any]
Moments = tuple[Array, Array, Array]  # a running mean, variance and count, with a row for each env

# CleanRL's clipping, and the constants of Gymnasium's NormalizeObservation and NormalizeReward.
_CLIP, _EPSILON, _FIRST_COUNT = 10.0, 1e-8, 1e-4
_ALL = slice(None)


class BatchEnvs(gym.vector.VectorWrapper):
    """Stands in for the `SyncVectorEnv` of a CleanRL PPO script, and steps its envs in one call.

    Args:
        env_id: Such as "LeakFreeBatch/LunarLander-v3", or one that a `Task` has registered.
        num_envs: How many envs.
        gamma: Give it where the script's `make_env` takes it, as in ppo_continuous_action.py.
            Each env then clips its actions, and normalises and clips observations and rewards.
        arguments: For `gym.make_vec`: the env's own, `num_threads` and `max_episode_steps`.
    """

    def __init__(
        self, env_id: str, num_envs: int = 1, gamma: float | None = None, **arguments: Any
    ) -> None:
        if gamma is not None and not 0 <= gamma <= 1:
            raise ValueError(f"gamma must be from 0 to 1, not {gamma!r}")
        envs = make_batch("BatchEnvs", env_id, num_envs, "SameStep", arguments)
        super().__init__(envs)
        self._gamma = gamma
        self._returns, self._lengths = np.zeros(num_envs), np.zeros(num_envs, np.int64)
        self._starts = np.zeros(num_envs)
        if gamma is None:
            return
        if not isinstance(envs.single_action_space, gym.spaces.Box):
            self.close()
            raise ValueError(
                f"gamma is for continuous actions, and {env_id} has none: leave it out"
            )
        size = gym.spaces.flatdim(envs.single_observation_space)
        self.single_observation_space = gym.spaces.Box(-_CLIP, _CLIP, (size,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._seen, self._earned = _new_moments(num_envs, size), _new_moments(num_envs, 1)
        self._discounted = np.zeros(num_envs)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Array, Info]:
        if options and "reset_mask" in options:
            raise ValueError("BatchEnvs resets all its envs together, as CleanRL does")
        observations, infos = self.env.reset(seed=seed, options=options)
        self._begin(_ALL)
        return self._observed(observations, _ALL), infos

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Info]:
        if self._gamma is not None:
            bounds: Any = self.single_action_space
            actions = np.clip(actions, bounds.low, bounds.high)
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        self._returns += rewards
        self._lengths += 1
        if "final_obs" in infos:
            self._finish(infos)  # first: an env sees its last observation before its new one
        if self._gamma is not None:
            self._discounted = self._discounted * self._gamma * (1 - terminated) + rewards
            _, deviation = _counted(self._earned, self._discounted[:, None], _ALL)
            rewards = np.clip(rewards / deviation[:, 0], -_CLIP, _CLIP)
        return self._observed(observations, _ALL), rewards, terminated, truncated, infos

    def _finish(self, infos: Info) -> None:
        """Give the ended episodes' infos the form that the scripts read."""
        finals, ended = infos.pop("final_obs"), infos.pop("_final_obs")
        rows = np.flatnonzero(ended)
        last: list[Info] = [{} for _ in ended]
        spread(infos["final_info"], last)
        infos["final_info"] = np.full(self.num_envs, None)
        infos["final_observation"], infos["_final_observation"] = finals, ended
        observations = self._observed(np.stack(finals[rows]), rows)
        for row, observation in zip(rows, observations, strict=True):
            episode = {
                "r": float(self._returns[row]),
                "l": int(self._lengths[row]),
                "t": round(time.perf_counter() - float(self._starts[row]), 6),
            }
            finals[row], infos["final_info"][row] = observation, {**last[row], "episode": episode}
        self._begin(rows)

    def _begin(self, rows: Array | slice) -> None:
        self._returns[rows], self._lengths[rows], self._starts[rows] = 0, 0, time.perf_counter()

    def _observed(self, observations: Array, rows: Array | slice) -> Array:
        if self._gamma is None:
            return observations
        flat = observations.reshape(len(observations), -1)
        mean, deviation = _counted(self._seen, flat, rows)
        scaled: Array = np.clip((flat - mean) / deviation, -_CLIP, _CLIP)
        return scaled.astype(np.float32)


def _new_moments(count: int, size: int) -> Moments:
    return np.zeros((count, size)), np.ones((count, size)), np.full((count, 1), _FIRST_COUNT)


def _counted(moments: Moments, values: Array, rows: Array | slice) -> tuple[Array, Array]:
    """Count one value for each of those envs, and return their means and deviations."""
    mean, variance, count = (column[rows] for column in moments)
    after = update_mean_var_count_from_moments(mean, variance, count, values, 0.0, 1)  # type: ignore[no-untyped-call]
    for column, changed in zip(moments, after, strict=True):
        column[rows] = changed
    return after[0], np.sqrt(after[1] + _EPSILON)
