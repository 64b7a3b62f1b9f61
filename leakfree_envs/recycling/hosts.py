"""In a worker: the env, and one public method for each request that the trainer can make."""

import inspect
import pickle
import sys
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from leakfree_envs.processes.factory import Parcel
from leakfree_envs.processes.pickling import dumps
from leakfree_envs.recycling import attributes
from leakfree_envs.recycling.checkpoints import Checkpoint, Checkpointer
from leakfree_envs.recycling.generators import Generators, States
from leakfree_envs.recycling.packing import Flat, flatten, unflatten

MIRRORED = ("observation_space", "action_space", "metadata", "render_mode", "spec")


class Host:
    """Of a Gymnasium env. A reply takes along whatever is `unsent`."""

    def __init__(self, parcel: Parcel, seeds: States) -> None:
        self.unsent: Checkpoint | None = None
        self._generators = Generators(seeds)
        factory, hooks = parcel.open()
        self._env: Any = gym.make(factory) if isinstance(factory, str | EnvSpec) else factory()
        self._check_kind()
        self._open = True
        self._searched_after: list[bool] = []  # a reset with a seed, and one without
        self._generators.search(self._env)
        self._checkpointer = Checkpointer(self._env, self._generators, **hooks)

    def describe(self, replayable: bool) -> dict[str, Any]:
        if replayable:  # made now, so that even an unseeded first episode can be had again
            self.get_generator()
        self.unsent = self._checkpointer.random_state()
        return {name: getattr(self._env, name) for name in MIRRORED}

    def reset(self, seed: int | None, options: dict[str, Any] | None, seeds: States) -> Any:
        if seeds:
            self._generators.restore(seeds)
        # Some envs' reset() takes no options.
        extra = {} if options is None else {"options": options}
        observation, info = self._env.reset(seed=seed, **extra)
        if (seed is None) not in self._searched_after:
            self._searched_after.append(seed is None)
            self._generators.search(self._env)
        self.checkpoint()
        return flatten(observation), info

    def step(self, action: Flat) -> Any:
        observation, reward, terminated, truncated, info = self._env.step(unflatten(action))
        if terminated or truncated:
            self.checkpoint()
        return flatten(observation), reward, terminated, truncated, info

    def checkpoint(self, complete: bool = False) -> None:
        self.unsent = self._checkpointer.checkpoint(complete=complete)

    def restore(self, saved: Checkpoint) -> None:
        self._checkpointer.restore(saved)

    def move_on(self, salt: int, spared: list[str], only: list[str] | None = None) -> Checkpoint:
        self._generators.move_on(salt, spared, only)
        self.unsent = self._checkpointer.random_state()
        return self.unsent

    def get_generator(self) -> np.random.Generator:
        generator: np.random.Generator = self._env.unwrapped.np_random
        return generator

    def set_generator(self, generator: np.random.Generator, keep_seed: bool) -> None:
        core = self._env.unwrapped
        if keep_seed:  # in place, as the env may know its generator by other names too
            core.np_random.bit_generator.state = generator.bit_generator.state
        else:
            core.np_random = generator

    def has(self, name: str) -> bool:
        return attributes.exists(self._env, name)

    def get(self, name: str) -> tuple[bool, Any]:
        """Whether it is a method, which has to be called here, and otherwise its value."""
        value = attributes.read(self._env, name)
        return (True, None) if inspect.isroutine(value) else (False, value)

    def set(self, name: str, value: object, new_home: attributes.NewHome) -> None:
        layer = attributes.layer_to_set(self._env, name, new_home)
        self.unsent = self._checkpointer.set_attribute(name, value, layer)

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call it if it is callable, and otherwise get it, as Gymnasium's vector envs do."""
        value = attributes.read(self._env, name)
        if not callable(value):
            return value
        result = value(*args, **kwargs)
        if self._checkpointer.has_hooks:  # it may have moved a curriculum on
            self.checkpoint()
        return result

    def render(self) -> Any:
        return self._env.render()

    def wrapper_classes(self) -> list[tuple[str, str]]:
        """The module and name of every class that some wrapper is an instance of."""
        *wrappers, _ = attributes.layers(self._env)
        return [(cls.__module__, cls.__name__) for each in wrappers for cls in type(each).__mro__]

    def close(self) -> None:
        if self._open:
            self._open = False
            self._env.close()
            self.unsent = self._generators.changes()

    def _check_kind(self) -> None:
        if not isinstance(self._env, gym.Env):
            hint = ": use leakfree_envs.pettingzoo.RecycledParallelEnv" * _is_parallel(self._env)
            raise TypeError(
                f"the env factory returned {self._env!r}, which is not a gymnasium.Env{hint}"
            )


class ParallelHost(Host):
    """Of a PettingZoo parallel env, whose results it gives the shape of a single agent's.

    The observation includes the live agents, the reward includes each agent's flags, and the
    episode is terminated when no agent is left.
    """

    def describe(self, replayable: bool) -> dict[str, Any]:
        self.unsent = self._checkpointer.random_state()
        names = ("agents", "possible_agents", "metadata", "render_mode")
        return {name: getattr(self._env, name) for name in names if hasattr(self._env, name)}

    def reset(self, seed: int | None, options: dict[str, Any] | None, seeds: States) -> Any:
        observations, infos = super().reset(seed, options, seeds)
        if seed is not None and self.unsent is not None:
            self.unsent["seeded reset"] = dumps((seed, options))
        return flatten((unflatten(observations), list(self._env.agents))), infos

    def step(self, action: Flat) -> Any:
        observations, *outcomes, infos = self._env.step(unflatten(action))
        if not (agents := list(self._env.agents)):
            self.checkpoint()
        return flatten((observations, agents)), outcomes, not agents, False, infos

    def restore(self, saved: Checkpoint) -> None:
        # PettingZoo has no rule for where a seed is kept, and envs derive all sorts from it.
        if "seeded reset" in saved:
            seed, options = pickle.loads(saved["seeded reset"])
            super().reset(seed, options, {})
        super().restore(saved)
        self.unsent = None

    def _check_kind(self) -> None:
        if not _is_parallel(self._env):
            raise TypeError(
                f"the env factory returned {self._env!r}, which is not a pettingzoo.ParallelEnv:"
                " most envs have a parallel_env() beside their env()"
            )


def _is_parallel(env: object) -> bool:
    return "pettingzoo" in sys.modules and isinstance(env, sys.modules["pettingzoo"].ParallelEnv)
