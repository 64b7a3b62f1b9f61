"""Stable-Baselines3's VecEnv, over a batch and over recycled workers."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import AlreadyPendingCallError, NoAsyncCallError
from gymnasium.utils.env_checker import data_equivalence
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices

from leakfree_envs.batches import make_batch, spread
from leakfree_envs.recycling.env import settings_from
from leakfree_envs.recycling.group import EnvGroup
from leakfree_envs.recycling.remote import callers_own
from leakfree_envs.recycling.settings import FITTED, EnvFactory
from leakfree_envs.recycling.stats import RecyclingStats, total
from leakfree_envs.recycling.supervisor import Info, Supervisor, Transition
from leakfree_envs.recycling.tasks import Batch, Task
from leakfree_envs.stored_names import public


@public("leakfree_envs.sb3")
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
        max_memory: str | float | None = FITTED,
        **options: Any,
    ) -> None:
        self._group = EnvGroup(env_factories, settings_from(max_memory, options), follows=False)
        self._steps: Batch[tuple[Transition, Info | None]] | None = None
        description = self._group.description
        try:
            super().__init__(
                len(self._group.members),
                description["observation_space"],
                description["action_space"],
            )
        except BaseException:
            self.close()
            raise
        self.metadata = {**description["metadata"], **self.metadata}

    @property
    def stats(self) -> RecyclingStats:
        """The workers so far and the size of the present ones, summed over the envs."""
        return self._group.stats()

    def reset(self) -> Any:
        self._check_idle()
        resets = zip(self._group.members, self._seeds, self._options, strict=True)
        batch = (member.reset(seed, options or None) for member, seed, options in resets)
        self.reset_infos = [info for _, info in self._group.run_all(batch)]
        self._reset_seeds()
        self._reset_options()
        return self._observations()

    def step_async(self, actions: np.ndarray[Any, Any]) -> None:
        self._check_idle()
        if len(actions) != self.num_envs:
            raise ValueError(f"got {len(actions)} actions for {self.num_envs} envs")
        steps = map(Supervisor.step_and_reset, self._group.members, actions)
        self._steps = self._group.in_turn(Batch, steps)

    def step_wait(self) -> tuple[Any, np.ndarray[Any, Any], np.ndarray[Any, Any], list[Info]]:
        steps, self._steps = self._steps, None
        if steps is None:
            self._group.members[0].check_usable()
            raise NoAsyncCallError("call step_async() before step_wait()", "step")
        rewards, dones = np.zeros(self.num_envs, np.float32), np.zeros(self.num_envs, np.bool_)
        infos = []
        for index, (step, reset_info) in enumerate(self._group.in_turn(steps.results)):
            observation, rewards[index], terminated, truncated, info = step
            info["TimeLimit.truncated"] = bool(truncated and not terminated)
            if reset_info is not None:
                dones[index] = True
                info["terminal_observation"] = observation
                self.reset_infos[index] = reset_info
            infos.append(info)
        return self._observations(), rewards, dones, infos

    def close(self) -> None:
        self._steps = None
        self._group.close()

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
            self._method(attr_name, index) if value is NotImplemented else value
            for index, value in zip(chosen, answers, strict=True)
        ]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._request(indices, "set", attr_name, "surface", values=[value])

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        def task(member: Supervisor) -> Task[Any]:
            if method_name not in ("reset", "step"):
                return (yield from member.call(method_name, method_args, kwargs))
            # Through the supervisor, which has to know where the episode stands.
            observation, *rest = yield from getattr(member, method_name)(*method_args, **kwargs)
            return callers_own(observation), *rest

        self._check_idle()
        return self._group.each(task, self._get_indices(indices))

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # By name: to unpickle SB3's Monitor, a worker that has no use for it would import torch.
        name = (wrapper_class.__module__, wrapper_class.__name__)
        return [name in names for names in self._request(indices, "wrapper_classes")]

    def _observations(self) -> Any:
        try:
            return self._group.observations()
        except (TypeError, ValueError):  # they aren't as their space says, which SB3 allows
            latest, space = (
                [each.observation for each in self._group.members],
                self.observation_space,
            )
        if isinstance(space, gym.spaces.Dict):
            return {key: np.stack([each[key] for each in latest]) for key in space.spaces}
        if isinstance(space, gym.spaces.Tuple):
            return tuple(np.stack([each[i] for each in latest]) for i in range(len(space)))
        return np.stack(latest)

    def _method(self, name: str, index: int) -> Any:
        return lambda *args, **kwargs: self.env_method(name, *args, indices=index, **kwargs)[0]

    def _request(
        self, indices: VecEnvIndices, name: str, *args: Any, values: Sequence[Any] = ()
    ) -> list[Any]:
        self._check_idle()
        return self._group.request(name, *args, values=values, indices=self._get_indices(indices))

    def _check_idle(self) -> None:
        if self._steps is not None:
            raise AlreadyPendingCallError("a step is under way: call step_wait() first", "step")


@public("leakfree_envs.sb3")
class MemoryCallback(BaseCallback):
    """Logs memory beside the trainer's own figures: to TensorBoard, if the model logs there.

    Under `memory/` go the figures of `MemoryMonitor`, each the largest among the envs. Under
    `recycling/` go the `stats` of a `RecycledVecEnv`, or the sum of those of `Recycled` envs.
    """

    def __init__(self) -> None:
        super().__init__()
        self._figures: dict[str, dict[int, float]] = {}

    def _on_step(self) -> bool:
        for index in np.flatnonzero(self.locals["dones"]):
            for name, size in self.locals["infos"][index].items():
                if isinstance(name, str) and name.startswith("memory/"):
                    self._figures.setdefault(name, {})[int(index)] = size
        return True

    def _on_rollout_end(self) -> None:
        for name, sizes in self._figures.items():
            self.logger.record(name, max(sizes.values()))
        envs = self.training_env.unwrapped
        if isinstance(envs, RecycledVecEnv):
            stats = envs.stats
        elif self._has_recycled_envs:
            stats = total(envs.get_attr("recycling_stats"))
        else:
            return
        for name, value in dataclasses.asdict(stats).items():
            self.logger.record(f"recycling/{name}", value)

    def _on_training_start(self) -> None:
        envs = self.training_env.unwrapped  # before 2.6, asking for what is absent ends a worker
        self._has_recycled_envs = hasattr(envs, "has_attr") and envs.has_attr("recycling_stats")


@public("leakfree_envs.sb3")
class BatchVecEnv(VecEnv):
    """Stands in for a `DummyVecEnv` of one batch id, and steps all its envs in one call.

    Args:
        env_id: Such as "LeakFreeBatch/LunarLander-v3", or one that a `Task` has registered.
        n_envs: How many envs.
        arguments: For `gym.make_vec`: the env's own, `num_threads` and `max_episode_steps`.
    """

    _caller = "BatchVecEnv"  # for errors

    def __init__(self, env_id: str, n_envs: int = 1, **arguments: Any) -> None:
        envs = make_batch(self._caller, env_id, n_envs, "SameStep", arguments)
        self._envs = envs
        self._actions: np.ndarray[Any, Any] | None = None
        super().__init__(n_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = {"render_fps": envs.metadata["render_fps"], **self.metadata}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("physics", "level"):
            raise AttributeError(f"{name} belongs to each env: use set_attr() or set_options()")
        super().__setattr__(name, value)

    def reset(self) -> Any:
        if all(data_equivalence(each, self._options[0], exact=True) for each in self._options):
            observations, columns = self._envs.reset(seed=self._seeds, options=self._options[0])
            self.reset_infos = [{} for _ in range(self.num_envs)]
            spread(columns, self.reset_infos)
        else:
            self._envs._check_options(self._options)
            each = enumerate(zip(self._seeds, self._options, strict=True))
            resets = [self._envs._reset_one(index, *given) for index, given in each]
            observations = np.stack([observation for observation, _ in resets])
            self.reset_infos = [info for _, info in resets]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray[Any, Any]) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray[Any, Any], np.ndarray[Any, Any], list[Info]]:
        observations, rewards, dones, infos = self._step()
        return observations, rewards.astype(np.float32), dones, infos

    def _step(self) -> tuple[Any, np.ndarray[Any, Any], np.ndarray[Any, Any], list[Info]]:
        """With the rewards in full precision."""
        actions, self._actions = self._actions, None
        if actions is None:
            raise NoAsyncCallError("call step_async() before step_wait()", "step")
        observations, rewards, terminated, truncated, columns = self._envs.step(actions)
        timed_out = (truncated & ~terminated).tolist()
        infos: list[Info] = [{"TimeLimit.truncated": flag} for flag in timed_out]
        spread(columns.pop("final_info", {}), infos)
        finals, latest = columns.pop("final_obs", None), list(infos)
        for index in np.flatnonzero(columns.pop("_final_obs", False)):
            infos[index]["terminal_observation"] = finals[index]
            latest[index] = self.reset_infos[index] = {}  # what is left is of its reset
        spread(columns, latest)
        return observations, rewards, terminated | truncated, infos

    def close(self) -> None:
        self._envs.close()

    def readings(self, final: bool = False) -> dict[str, Any]:
        """The vector's: bodies, joints, the reward's terms and the endings, as arrays."""
        found: dict[str, Any] = self._envs.readings(final)
        return found

    def set_autoreset_levels(self, levels: Any, indices: VecEnvIndices = None) -> None:
        """The vector's. An env is reset within the step that ends it, so give the level before."""
        self._envs.set_autoreset_levels(levels, self._from_zero(indices))

    def get_images(self) -> Sequence[np.ndarray[Any, Any] | None]:
        if self.render_mode != "rgb_array":
            return [None] * self.num_envs
        return list(self._envs.render())

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(env, attr_name) for env in self._members(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        members = self._members(indices)
        if attr_name == "np_random" and len(members) > 1:
            raise ValueError("the envs cannot share a generator: call seed() instead")
        for env in members:
            setattr(env, attr_name, value)

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        chosen = list(self._get_indices(indices))
        if method_name == "reset":  # the one way that SB3 has to reset some envs only
            return [self._envs._reset_one(index, *method_args, **kwargs) for index in chosen]
        if method_name == "restore_state":
            self._envs.restore_state(*method_args, *kwargs.values(), indices=chosen)
            return [None] * len(chosen)
        return [getattr(env, method_name)(*method_args, **kwargs) for env in self._members(chosen)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _members(self, indices: VecEnvIndices) -> list[Any]:
        return list(map(self._envs._member, self._from_zero(indices)))

    def _from_zero(self, indices: VecEnvIndices) -> list[int]:
        """SB3's may count from the end."""
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]
