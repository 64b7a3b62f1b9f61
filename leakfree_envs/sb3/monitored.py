"""Stable-Baselines3's `make_vec_env`, over a batch.

Each env has a real `Monitor`, which is told of the steps that the batch has taken. `VecMonitor`
would not do: it adds in float32, writes other files, and has none of `Monitor`'s methods.
"""

import os
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from leakfree_envs.batches import Info
from leakfree_envs.sb3.vec_envs import BatchVecEnv
from leakfree_envs.stored_names import public

_ONE_BY_ONE = "Stable-Baselines3's own make_vec_env, which steps the envs one by one"


@public("leakfree_envs.sb3")
def make_vec_env(
    env_id: str,
    n_envs: int = 1,
    seed: int | None = None,
    start_index: int = 0,
    monitor_dir: str | os.PathLike[str] | None = None,
    wrapper_class: None = None,
    env_kwargs: dict[str, Any] | None = None,
    vec_env_cls: type[BatchVecEnv] | None = None,
    vec_env_kwargs: dict[str, Any] | None = None,
    monitor_kwargs: dict[str, Any] | None = None,
    wrapper_kwargs: None = None,
) -> BatchVecEnv:
    """Stands in for Stable-Baselines3's function of this name, and steps all the envs in one call.

    It takes a batch id. `vec_env_kwargs` may hold `num_threads`. What a batch can't do, such as a
    wrapper around each env, raises `ValueError`.
    """
    if wrapper_class is not None or wrapper_kwargs:
        raise ValueError(
            "a batch has no place for a wrapper_class around each env. Wrap the result in a "
            f"VecEnvWrapper such as VecNormalize or VecFrameStack, or use {_ONE_BY_ONE}"
        )
    if vec_env_cls not in (None, BatchVecEnv):
        raise ValueError(
            "a batch is its own vector: leave out vec_env_cls. For more cores, pass "
            f'vec_env_kwargs={{"num_threads": ...}}. For that class, use {_ONE_BY_ONE}'
        )
    if unknown := [name for name in vec_env_kwargs or {} if name != "num_threads"]:
        raise ValueError(f"a batch's vec_env_kwargs has only num_threads: leave out {unknown[0]}")

    arguments = {"render_mode": "rgb_array", **(env_kwargs or {}), **(vec_env_kwargs or {})}
    envs = _MonitoredBatch(env_id, n_envs, **arguments)
    try:
        envs._monitor(monitor_dir, start_index, monitor_kwargs or {})
        if seed is not None:
            envs.action_space.seed(seed + start_index)
        envs.seed(seed)
    except BaseException:
        envs.close()
        raise
    return envs


@public("leakfree_envs.sb3")
class _Relay(gym.Env[Any, Any]):
    """The env inside a `Monitor`. It is given a step's outcome as its action, and returns that."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[None, Info]:
        return None, {}

    def step(self, action: Any) -> Any:
        return action


@public("leakfree_envs.sb3")
class _MonitoredBatch(BatchVecEnv):
    _caller = "make_vec_env"

    def __init__(self, env_id: str, n_envs: int, **arguments: Any) -> None:
        self._monitors: list[Monitor[Any, Any]] = []
        super().__init__(env_id, n_envs, **arguments)

    def _monitor(self, folder: Any, first: int, options: dict[str, Any]) -> None:
        relay = _Relay()
        relay.spec = gym.spec(self._envs.spec.id)  # for the files' first line
        for rank in range(first, first + self.num_envs):
            path = None if folder is None else os.path.join(folder, str(rank))
            self._monitors.append(Monitor(relay, path, **options))

    def reset(self) -> Any:
        for monitor, seed, options in zip(self._monitors, self._seeds, self._options, strict=True):
            monitor.reset(seed=seed, options=options or None)
        return super().reset()

    def _step(self) -> tuple[Any, np.ndarray[Any, Any], np.ndarray[Any, Any], list[Info]]:
        _, rewards, dones, infos = step = super()._step()
        outcomes = zip(self._monitors, rewards.tolist(), dones.tolist(), infos, strict=True)
        for monitor, reward, done, info in outcomes:
            monitor.step((None, reward, done, False, info))  # which adds "episode" to the info
            if done:
                monitor.reset()
        return step

    def close(self) -> None:
        for monitor in self._monitors:
            monitor.close()
        super().close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if self._is_the_monitors(attr_name):
            return [getattr(monitor, attr_name) for monitor in self._monitors_at(indices)]
        return super().get_attr(attr_name, indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if not self._is_the_monitors(attr_name):
            return super().set_attr(attr_name, value, indices)
        for monitor in self._monitors_at(indices):
            setattr(monitor, attr_name, value)
        return None

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        chosen = list(self._get_indices(indices))
        if self._is_the_monitors(method_name):
            return [method(*method_args, **kwargs) for method in self.get_attr(method_name, chosen)]
        if method_name == "reset":
            for monitor in self._monitors_at(chosen):
                monitor.reset(*method_args, **kwargs)
        return super().env_method(method_name, *method_args, indices=chosen, **kwargs)

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [isinstance(monitor, wrapper_class) for monitor in self._monitors_at(indices)]

    def _monitors_at(self, indices: VecEnvIndices) -> list[Monitor[Any, Any]]:
        return [self._monitors[index] for index in self._get_indices(indices)]

    def _is_the_monitors(self, name: str) -> bool:
        """Whether a `Monitor` has it, and not because every wrapper does."""
        if not self._monitors or name == "env" or name.startswith("_"):
            return False
        return hasattr(self._monitors[0], name) and not hasattr(gym.Wrapper, name)
