"""Stable-Baselines3's VecEnv over recycled workers. Needs the `sb3` extra."""

from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import AlreadyPendingCallError, NoAsyncCallError

from leakfree_envs.recycling.blueprint import EnvFactory
from leakfree_envs.recycling.env import DEFAULT_MAX_MEMORY, settings_for_many
from leakfree_envs.recycling.supervisor import Info, Supervisor, Transition
from leakfree_envs.recycling.tasks import Batch, run
from leakfree_envs.recycling.team import Team

try:
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices
except ModuleNotFoundError as error:
    if error.name != "stable_baselines3":
        raise
    raise ModuleNotFoundError(
        "leakfree_envs.sb3 needs Stable-Baselines3: pip install stable-baselines3", name=error.name
    ) from None

__all__ = ["RecycledVecEnv"]


class RecycledVecEnv(VecEnv):
    """Stands in for `SubprocVecEnv`, with a recycled worker for each env.

    An episode that is lost with its worker ends like one that hit a time limit, so that the
    trainer bootstraps its value from `terminal_observation`.

    Args:
        env_factories: One id, env class or function for each env.
        max_memory: The budget of each worker.
        options: The other arguments of `leakfree_envs.Recycled`, which apply to each env.
    """

    def __init__(
        self,
        env_factories: Iterable[EnvFactory],
        max_memory: str | float | None = DEFAULT_MAX_MEMORY,
        **options: Any,
    ) -> None:
        self._team = Team(env_factories, settings_for_many(max_memory, options))
        self._steps: Batch[tuple[Transition, Info | None]] | None = None
        description = self._team.description
        try:
            super().__init__(
                len(self._team.members),
                description["observation_space"],
                description["action_space"],
            )
        except BaseException:
            self.close()
            raise
        self.metadata = {**description["metadata"], **self.metadata}

    def reset(self) -> Any:
        self._check_idle()
        resets = zip(self._team.members, self._seeds, self._options, strict=True)
        batch = Batch(member.reset(seed, options or None) for member, seed, options in resets)
        self.reset_infos = [info for _, info in batch.results()]
        self._reset_seeds()
        self._reset_options()
        return self._team.observations()

    def step_async(self, actions: np.ndarray[Any, Any]) -> None:
        self._check_idle()
        if len(actions) != self.num_envs:
            raise ValueError(f"got {len(actions)} actions for {self.num_envs} envs")
        self._steps = Batch(map(Supervisor.step_and_reset, self._team.members, actions))

    def step_wait(self) -> tuple[Any, np.ndarray[Any, Any], np.ndarray[Any, Any], list[Info]]:
        steps, self._steps = self._steps, None
        if steps is None:
            raise NoAsyncCallError("call step_async() before step_wait()", "step")
        rewards, dones = np.zeros(self.num_envs, np.float32), np.zeros(self.num_envs, np.bool_)
        infos = []
        for index, (step, reset_info) in enumerate(steps.results()):
            observation, rewards[index], terminated, truncated, info = step
            info["TimeLimit.truncated"] = bool(truncated and not terminated)
            if reset_info is not None:
                dones[index] = True
                info["terminal_observation"] = observation
                self.reset_infos[index] = reset_info
            infos.append(info)
        return self._team.observations(), rewards, dones, infos

    def close(self) -> None:
        self._steps = None
        self._team.close()

    def get_images(self) -> Sequence[np.ndarray[Any, Any] | None]:
        if self.render_mode != "rgb_array":
            return [None] * self.num_envs
        return self.env_method("render")

    def has_attr(self, attr_name: str) -> bool:
        return all(self._request(None, "has", attr_name))

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        chosen = list(self._get_indices(indices))
        answers = self._request(chosen, "get", attr_name)
        return [
            self._method(attr_name, index) if is_method else value
            for index, (is_method, value) in zip(chosen, answers, strict=True)
        ]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._request(indices, "set", attr_name, value)

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "reset":  # the one way that SB3 has to reset some envs only
            self._check_idle()
            chosen = (self._team.members[index] for index in self._get_indices(indices))
            return [run(member.reset(*method_args, **kwargs)) for member in chosen]
        return self._request(indices, "call", method_name, method_args, kwargs)

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # By name: to unpickle SB3's Monitor, a worker that has no use for it would import torch.
        name = (wrapper_class.__module__, wrapper_class.__name__)
        return [name in names for names in self._request(indices, "wrapper_classes")]

    def _method(self, name: str, index: int) -> Any:
        return lambda *args, **kwargs: self.env_method(name, *args, indices=index, **kwargs)[0]

    def _request(self, indices: VecEnvIndices, name: str, *args: Any) -> list[Any]:
        self._check_idle()
        return self._team.request(name, *args, indices=self._get_indices(indices))

    def _check_idle(self) -> None:
        if self._steps is not None:
            raise AlreadyPendingCallError("a step is under way: call step_wait() first", "step")
