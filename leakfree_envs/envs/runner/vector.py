"""A Gymnasium vector env whose envs are stepped together, by the batch engine."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.error import ClosedEnvironmentError, ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from leakfree_envs.envs.arguments import whole_number
from leakfree_envs.envs.runner import snapshots
from leakfree_envs.envs.runner._batch import Batch, Slot
from leakfree_envs.envs.runner.env import BatchEnv, apply_settings
from leakfree_envs.envs.runner.physics import Physics, apply_physics, checked_physics

MAX_ENVS = 65_536
MAX_THREADS = 256
_AUTORESET_MODES = ("NextStep", "SameStep", "Disabled")
_ONLY_FOR_ALL = ("reset", "step", "close", "restore_state")

Array = NDArray[Any]
Infos = dict[str, Any]


class BatchVectorEnv(gym.vector.VectorEnv):
    """Many envs of one task, which give what a `SyncVectorEnv` of them would.

    Args:
        num_envs: From 1 to 65,536.
        num_threads: How many threads share each call. The results are the same for any number.
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or "NextStep", "SameStep" or "Disabled".
        max_episode_steps: The time limit. None or -1 for none.
        physics: Constants by name, each one number or a number for each env.
        arguments: Those of the task's env.
    """

    env_class: ClassVar[type[BatchEnv]]
    closed = True  # until __init__ has succeeded, for Gymnasium's __del__

    def __init__(
        self,
        num_envs: int = 1,
        *,
        num_threads: int = 1,
        autoreset_mode: Any = "NextStep",
        max_episode_steps: int | None = None,
        physics: Physics | None = None,
        **arguments: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        self.num_threads = whole_number("num_threads", num_threads, 1, MAX_THREADS)
        time_limit = 0
        if max_episode_steps not in (None, -1):
            time_limit = whole_number("max_episode_steps", max_episode_steps, 1, 2**31 - 1)
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        if mode not in _AUTORESET_MODES:
            raise ValueError(f"autoreset_mode must be one of {_AUTORESET_MODES}, not {mode!r}")
        self._autoreset, self._same_step = mode != "Disabled", mode == "SameStep"
        self.autoreset_mode = getattr(gym.vector, "AutoresetMode", str)(mode)  # none in 1.0

        # This env checks the arguments, is what the members are copied from, and owns the storage.
        self._pattern = pattern = self.env_class(**arguments)
        values = checked_physics(pattern._slot, physics, self.num_envs)
        self._batch = Batch(pattern._slot.copy_task(), self.num_envs, time_limit)
        self._slots = [self._batch.slot(index) for index in range(self.num_envs)]
        for slot in self._slots:
            apply_physics(slot, values, slot.index)
        pattern._slot = self._slots[0]
        self._members: dict[int, BatchEnv] = {}
        self._seeds: list[int | None] = [None] * self.num_envs

        self.metadata = {**pattern.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = pattern.render_mode
        self.single_observation_space = pattern.observation_space
        self.single_action_space = pattern.action_space
        self.observation_space = batch_space(pattern.observation_space, self.num_envs)
        self.action_space = batch_space(pattern.action_space, self.num_envs)
        self._arguments = {
            **arguments,
            "num_envs": num_envs,
            "num_threads": num_threads,
            "autoreset_mode": mode,
            "max_episode_steps": max_episode_steps,
        }
        self.closed = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, Infos]:
        """Reset every env, or those that `options["reset_mask"]` marks.

        A whole number as `seed` gives the envs that number and the ones after it.
        """
        self._require_open()
        options = options or {}
        chosen = self._reset_mask(options)
        seeds = self._each_seed(seed)
        physics = checked_physics(self._slots[0], options.get("physics"), self.num_envs)
        fields = self._pattern._fields_for_reset(options)
        slots = [self._slots[index] for index in np.flatnonzero(chosen).tolist()]
        generators = [
            (slot, *seeding.np_random(seeds[slot.index]))
            for slot in slots
            if seeds[slot.index] is not None or slot.generator is None
        ]
        with self._pattern._turn:
            self._lend_worlds()
            for slot, generator, used_seed in generators:
                slot.generator, self._seeds[slot.index] = generator, used_seed
            for slot in slots:
                apply_physics(slot, physics, slot.index)
                apply_settings(slot, fields)
            observations = self._batch.reset(chosen.astype(np.uint8))
        if self.render_mode == "human":
            self.render()
        return observations, {}

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Infos]:
        self._require_open()
        with self._pattern._turn:
            observations, rewards, terminated, truncated, flags, ended = self._batch.step(
                actions, self._autoreset, self._same_step
            )
        infos = {} if flags is None and not ended else self._infos(flags, ended)
        if self.render_mode == "human":
            self.render()
        return observations, rewards, terminated, truncated, infos

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def clone_state(self, indices: Iterable[int] | None = None) -> list[bytes]:
        """A snapshot of each env, or of those at `indices`."""
        self._require_open()
        with self._pattern._turn:
            return [snapshots.take(slot) for slot in self._slots_at(indices)]

    def restore_state(
        self, states: bytes | Sequence[bytes], indices: Iterable[int] | None = None
    ) -> None:
        """Give each env, or those at `indices`, its snapshot. A single snapshot goes to them all.

        A bad one raises `ValueError`, and no env has changed.
        """
        self._require_open()
        slots = self._slots_at(indices)
        if isinstance(states, bytes | bytearray | memoryview | str) or not isinstance(
            states, Iterable
        ):
            states = [states] * len(slots)  # type: ignore[list-item]
        states = list(states)
        if len(states) != len(slots):
            raise ValueError(f"there must be 1 snapshot or {len(slots)}, not {len(states)}")
        with self._pattern._turn:
            self._lend_worlds()
            snapshots.restore(slots, states)
        for slot in slots:
            self._seeds[slot.index] = -1  # Gymnasium's mark for an unknown seed

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call each env's method, or read its attribute."""
        if name in _ONLY_FOR_ALL:
            raise ValueError(f"call the vector's own {name}(), not each env's")
        found = (getattr(self._member(index), name) for index in range(self.num_envs))
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set each env's attribute: to its own item of a list or tuple, or else to `values`."""
        if name == "np_random":
            raise ValueError("threads cannot share generators: seed the envs with reset(seed=...)")
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(f"there must be {self.num_envs} values, not {len(values)}")
        for index, value in enumerate(values):
            setattr(self._member(index), name, value)

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        for slot in self._slots:
            if slot.generator is None:
                slot.generator, self._seeds[slot.index] = seeding.np_random()
        return tuple(slot.generator for slot in self._slots)

    @property
    def np_random_seed(self) -> tuple[int | None, ...]:  # type: ignore[override]
        self.np_random  # noqa: B018 - seeds those that nothing has
        return tuple(self._seeds)

    def close_extras(self, **kwargs: Any) -> None:
        for member in (self._pattern, *self._members.values()):
            member.close()

    def __getstate__(self) -> dict[str, Any]:
        running = {slot.index: snapshots.take(slot) for slot in self._slots if slot.running}
        each = [slot.physics() for slot in self._slots]
        physics = {name: [constants[name][0] for constants in each] for name in each[0]}
        return {
            "arguments": {**self._arguments, "physics": physics},
            "spec": self.spec,
            "snapshots": running,
            "seeds": dict(enumerate(self._seeds)),
            "settings": [self.env_class._settings(slot) for slot in self._slots],
            "attributes": {index: env._attributes() for index, env in self._members.items()},
            "action_space": self.action_space,  # which has a random stream
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__(**state["arguments"])  # type: ignore[misc]
        self.spec = state["spec"]
        self.action_space = state["action_space"]
        for slot, settings in zip(self._slots, state["settings"], strict=True):
            apply_settings(slot, settings)
        for index, attributes in state["attributes"].items():
            vars(self._member(index)).update(attributes)
        if running := state["snapshots"]:
            self.restore_state(list(running.values()), running)
        for index, seed in state["seeds"].items():
            self._seeds[index] = seed

    def _member(self, index: int) -> BatchEnv:
        """One env, for its attributes and its picture."""
        self._require_open()
        if index not in self._members:
            self._members[index] = self._pattern._sibling(self._slots[index])
        member = self._members[index]
        if self._slots[index].generator is None:
            member.np_random, self._seeds[index] = seeding.np_random()
        member._np_random_seed = self._seeds[index]
        return member

    def _lend_worlds(self) -> None:
        self._pattern._lend_world(min(self.num_threads, self.num_envs))

    def _require_open(self) -> None:
        if self.closed:
            raise ClosedEnvironmentError(f"{type(self).__name__} was closed")

    def _slots_at(self, indices: Iterable[int] | None) -> list[Slot]:
        if indices is None:
            return self._slots
        indices = list(indices)
        for index in indices:
            if isinstance(index, bool) or not isinstance(index, numbers.Integral):
                raise ValueError(f"indices must be whole numbers, not {index!r}")
            if not 0 <= index < self.num_envs:
                raise ValueError(f"there is no env {index} among {self.num_envs}")
        return [self._slots[index] for index in indices]

    def _reset_mask(self, options: Mapping[str, Any]) -> NDArray[np.bool_]:
        if "reset_mask" not in options:
            return np.ones(self.num_envs, np.bool_)
        mask = np.asarray(options["reset_mask"])
        if mask.dtype != np.bool_ or mask.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, not {mask!r}")
        for slot, chosen in zip(self._slots, mask.tolist(), strict=True):
            if not (chosen or slot.running):
                raise ResetNeeded(f"env {slot.index} has no episode, so reset_mask must mark it")
        return mask

    def _each_seed(self, seed: Any) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if isinstance(seed, numbers.Integral):
            return range(int(seed), int(seed) + self.num_envs)
        if not isinstance(seed, Iterable) or len(seeds := list(seed)) != self.num_envs:
            raise ValueError(f"seed must be a whole number or {self.num_envs} of them: {seed!r}")
        return [int(each) if isinstance(each, numbers.Integral) else each for each in seeds]

    def _infos(self, flags: Array | None, ended: list[tuple[int, Array]]) -> Infos:
        """As Gymnasium has them: beside each key, `_key` marks the envs that have it."""

        def among(flags: Array | None, envs: Array) -> Infos:
            if flags is None or not (marked := envs & (flags >= 0)).any():
                return {}
            key = self._batch.info_key
            return {f"{key}": marked & (flags == 1), f"_{key}": marked}

        was_reset, finals = np.zeros(self.num_envs, np.bool_), np.full(self.num_envs, None)
        for index, observation in ended:
            was_reset[index], finals[index] = True, observation
        infos = among(flags, ~was_reset)
        if ended:
            infos["final_obs"], infos["_final_obs"] = finals, was_reset
            infos["final_info"], infos["_final_info"] = among(flags, was_reset), was_reset.copy()
        return infos
