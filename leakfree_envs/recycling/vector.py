"""Gymnasium's vector API over recycled workers."""

import numbers
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from leakfree_envs.recycling.attributes import GYMNASIUMS_CHOICE
from leakfree_envs.recycling.env import settings_from
from leakfree_envs.recycling.group import EnvGroup
from leakfree_envs.recycling.settings import FITTED, EnvFactory
from leakfree_envs.recycling.stats import RecyclingStats
from leakfree_envs.recycling.supervisor import Info, Supervisor, Transition
from leakfree_envs.recycling.tasks import Task
from leakfree_envs.stored_names import public

# The values of gymnasium.vector.AutoresetMode, which Gymnasium 1.0 lacks.
_MODES = _NEXT_STEP, _SAME_STEP, _DISABLED = "NextStep", "SameStep", "Disabled"


@public("leakfree_envs")
class RecycledVectorEnv(VectorEnv[Any, Any, Any]):
    """Envs that step in parallel, each in a recycled worker of its own.

    Args:
        env_factories: One id, env class or function for each env.
        max_memory: The budget of each worker.
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or its value: "NextStep",
            "SameStep" or "Disabled".
        options: The other arguments of `Recycled`, which apply to each env.
    """

    def __init__(
        self,
        env_factories: Iterable[EnvFactory],
        max_memory: str | float | None = FITTED,
        *,
        autoreset_mode: str | Enum = _NEXT_STEP,
        **options: Any,
    ) -> None:
        self.closed = True  # until there is something to close
        self._mode = getattr(autoreset_mode, "value", autoreset_mode)
        if self._mode not in _MODES:
            raise ValueError(f"autoreset_mode must be one of {_MODES}, not {autoreset_mode!r}")
        self._group = EnvGroup(env_factories, settings_from(max_memory, options))
        self.closed = False

        description = self._group.description
        self.num_envs = len(self._group.members)
        self.autoreset_mode = getattr(gym.vector, "AutoresetMode", str)(self._mode)
        self.metadata = {**description["metadata"], "autoreset_mode": self.autoreset_mode}
        self.render_mode = description["render_mode"]
        self.single_observation_space = description["observation_space"]
        self.single_action_space = description["action_space"]
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def stats(self) -> RecyclingStats:
        """The workers so far and the size of the present ones, summed over the envs."""
        return self._group.stats()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        """Reset every env, or those that `options["reset_mask"]` picks.

        Env `i` gets `seed + i`, or `seed[i]` from a list.
        """
        seeds = self._seeds(seed)
        indices: Sequence[int] = range(self.num_envs)
        if is_masked := options is not None and "reset_mask" in options:
            options = dict(options or {})
            indices = self._picked_by(options.pop("reset_mask"))
        infos: Info = {}
        results = self._group.run_all(
            self._group.members[i].reset(
                seeds[i], options, is_automatic=is_masked and seeds[i] is None
            )
            for i in indices
        )
        for index, (_, info) in zip(indices, results, strict=True):
            self._add_info(infos, info, index)
        return self._group.observations(), infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        actions = list(iterate(self.action_space, actions))
        if len(actions) != self.num_envs:
            raise ValueError(f"got {len(actions)} actions for {self.num_envs} envs")
        infos: Info = {}
        if self._mode == _SAME_STEP:
            steps = self._step_with_resets(actions, infos)
        else:
            steps = self._step(actions, infos)
        _, rewards, terminations, truncations, _ = zip(*steps, strict=True)
        return (
            self._group.observations(),
            np.array([float(reward) for reward in rewards]),
            np.array(terminations, dtype=np.bool_),
            np.array(truncations, dtype=np.bool_),
            infos,
        )

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each env, or get an attribute that isn't callable."""
        if name in ("reset", "step", "close"):
            raise ValueError(f"use the vector env's own {name}(), not call({name!r})")
        return tuple(self._group.each(lambda member: member.call(name, args, kwargs)))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute for good: from a list or tuple with a value for each env, or to one."""
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(f"got {len(values)} values of {name!r} for {self.num_envs} envs")
        pairs = zip(self._group.members, values, strict=True)
        self._group.run_all(
            member.request("set", name, GYMNASIUMS_CHOICE, values=[value])
            for member, value in pairs
        )

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        return self.get_attr("np_random")

    @property
    def np_random_seed(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.get_attr("np_random_seed")

    def close_extras(self, **kwargs: Any) -> None:
        self._group.close()

    def _step(self, actions: list[Any], infos: Info) -> Sequence[Transition]:
        tasks = []
        for index, member in enumerate(self._group.members):
            if not member.episode_ended:
                tasks.append(member.step(actions[index]))
            elif self._mode == _NEXT_STEP:
                tasks.append(_reset_as_step(member))
            else:
                raise ResetNeeded(
                    f"the episode of env {index} has ended, and autoreset is disabled: "
                    'call reset(options={"reset_mask": ended}) first'
                )
        steps = self._group.run_all(tasks)
        for index, (_, _, _, _, info) in enumerate(steps):
            if info:
                self._add_info(infos, info, index)
        return steps

    def _step_with_resets(self, actions: list[Any], infos: Info) -> Sequence[Transition]:
        results = self._group.run_all(map(Supervisor.step_and_reset, self._group.members, actions))
        for index, ((observation, _, _, _, info), reset_info) in enumerate(results):
            if reset_info is None:
                self._add_info(infos, info, index)
                continue
            # By hand, because Gymnasium 1.0 would batch the observations.
            infos.setdefault("final_obs", np.full(self.num_envs, None))[index] = observation
            infos.setdefault("_final_obs", np.zeros(self.num_envs, np.bool_))[index] = True
            self._add_info(infos, {"final_info": info, **reset_info}, index)
        return [step for step, _ in results]

    def _seeds(self, seed: int | Sequence[int | None] | None) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if isinstance(seed, int | numbers.Integral):
            return range(seed, seed + self.num_envs)
        if len(seed) != self.num_envs:
            raise ValueError(f"got {len(seed)} seeds for {self.num_envs} envs")
        return [None if each is None else int(each) for each in seed]

    def _picked_by(self, mask: Any) -> list[int]:
        mask = np.asarray(mask)
        if mask.dtype != np.bool_ or mask.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must hold {self.num_envs} booleans, not {mask!r}")
        if any(member.observation is None for member in self._group.members) and not mask.all():
            raise ResetNeeded("reset every env once before picking some with a reset_mask")
        return [int(index) for index in np.flatnonzero(mask)]


def _reset_as_step(member: Supervisor) -> Task[Transition]:
    observation, info = yield from member.reset(is_automatic=True)
    return observation, 0.0, False, False, info
