"""A Gymnasium vector env whose envs are stepped together, by the batch engine."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ClosedEnvironmentError
from gymnasium.utils import seeding
from gymnasium.vector.utils import batch_space

from leakfree_envs.engines.batch.envelope import one_for_each
from leakfree_envs.envs.arguments import whole_number
from leakfree_envs.envs.runner import snapshots
from leakfree_envs.envs.runner._batch import Batch, CheckedLevel, Slot
from leakfree_envs.envs.runner.batch_env import BatchEnv
from leakfree_envs.envs.runner.env import apply_settings
from leakfree_envs.envs.runner.for_each_env import each_seed, reset_mask, slots_at, take_physics
from leakfree_envs.envs.runner.infos import Array, Infos, infos_from
from leakfree_envs.envs.runner.levels import Level, checked_levels
from leakfree_envs.envs.runner.members import (
    OWN_RULES,
    Member,
    member_like,
    set_generators,
    time_limit,
)
from leakfree_envs.envs.runner.options import checked_options
from leakfree_envs.envs.runner.physics import Physics, apply_physics, checked_physics
from leakfree_envs.envs.runner.stock_names import notice_detours

MAX_ENVS = 65_536
MAX_THREADS = 256
_AUTORESET_MODES = ("NextStep", "SameStep", "Disabled")
_FIXED = ("num_envs", "num_threads", "autoreset_mode", "max_episode_steps")
_ENVS_WORTH_A_TRIM = 128  # they take megabytes, which malloc would keep


def checked_autoreset(given: Any) -> tuple[str, Any]:
    """The mode's name, and the mode as this Gymnasium has it."""
    mode = getattr(given, "value", given)
    if mode not in _AUTORESET_MODES:
        raise ValueError(f"autoreset_mode must be one of {_AUTORESET_MODES}, not {mode!r}")
    return mode, getattr(gym.vector, "AutoresetMode", str)(mode)  # none in 1.0


class BatchVectorEnv(gym.vector.VectorEnv):
    """Many envs of one task, which give what a `SyncVectorEnv` of them would.

    Args:
        num_envs: From 1 to 65,536.
        num_threads: How many threads share each call. The results are the same for any number.
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or "NextStep", "SameStep" or "Disabled".
        max_episode_steps: The time limit. None is the id's, and -1 is none.
        physics: Constants by name, each one number or a number for each env.
        arguments: Those of the task's env.
    """

    env_class: ClassVar[Any]  # a task's BatchEnv
    closed = True  # until __init__ has succeeded, for Gymnasium's __del__
    _spec: EnvSpec | None = None
    _compiled: ClassVar[tuple[Any, Any] | None] = None  # the `step` and `reset` that it stands for

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._compiled = cls._compiled or (cls.env_class.step, cls.env_class.reset)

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
        limit = time_limit(max_episode_steps)
        mode, self.autoreset_mode = checked_autoreset(autoreset_mode)
        self._autoreset, self._same_step = mode != "Disabled", mode == "SameStep"
        self._arguments = {
            **arguments,
            "num_envs": num_envs,
            "num_threads": num_threads,
            "autoreset_mode": mode,
            "max_episode_steps": max_episode_steps,
        }

        arguments.pop("disable_env_checker", None)  # a batch has no checker
        self.render_mode = arguments.get("render_mode")
        self._frames: dict[int, tuple[int, list[Any]]] | None = None  # each env's episode, and them
        if str(self.render_mode).endswith("_list"):
            arguments["render_mode"], self._frames = str(self.render_mode)[: -len("_list")], {}
        for_each = take_physics(self.env_class, arguments)
        # This env checks the arguments, is what the members are copied from, and owns the storage.
        pattern: BatchEnv = self.env_class(**arguments)
        self._pattern = pattern
        self._batch = Batch(pattern._slot.copy_task(), self.num_envs)
        self._slots = [self._batch.slot(index) for index in range(self.num_envs)]
        self._set_time_limits([limit] * self.num_envs)
        self._set_physics(for_each)
        self._set_physics(physics)
        pattern._slot = self._slots[0]
        self._members: dict[int, Member] = {}
        self._autoreset_levels: dict[int, CheckedLevel | None] = {}

        self.metadata = {**pattern.metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space = pattern.observation_space
        self.single_action_space = pattern.action_space
        self.observation_space = batch_space(pattern.observation_space, self.num_envs)
        self.action_space = batch_space(pattern.action_space, self.num_envs)
        self.closed = False
        self._own_names = {*vars(self), "_own_names", "_spec"}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.env_class._guarded or name in self.env_class._usual_physics:
            raise AttributeError(f"{name} belongs to each env, not to the vector: use set_attr()")
        if name in _FIXED and not self.closed and value != vars(self).get(name):
            raise AttributeError(f"a vector's {name} cannot be changed: pass it to make_vec()")
        super().__setattr__(name, value)

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        """This is where a vector learns its id, and so that id's time limit."""
        if spec is not None and self._spec is None and self._arguments["max_episode_steps"] is None:
            self._set_time_limits([time_limit(spec.max_episode_steps)] * self.num_envs)
        self._spec = spec

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, Infos]:
        """Reset every env, or those that `options["reset_mask"]` marks.

        A whole number as `seed` gives the envs that number and the ones after it.
        """
        self._require_steppable()
        chosen = reset_mask(self._slots, options)
        return self._reset(self._slots, chosen, each_seed(seed, self.num_envs), options), {}

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Infos]:
        self._require_steppable()
        with self._pattern._turn:
            observations, rewards, terminated, truncated, flags, ended = self._batch.step(
                actions, self._autoreset, self._same_step
            )
        infos = {}
        if flags is not None or ended:
            infos = infos_from(self.num_envs, self._batch.info_key, flags, ended)
        if self.render_mode is not None:
            self._draw(self._slots)
        return observations, rewards, terminated, truncated, infos

    def render(self) -> tuple[Any, ...]:
        if self._frames is None:
            return self.call("render")
        self._require_open()
        drawn, self._frames = self._frames, {}
        return tuple(drawn.get(index, (0, []))[1] for index in range(self.num_envs))

    def readings(self, final: bool = False) -> dict[str, Any]:
        """Every env's bodies and joints, and the terms and the ending of its last step, as arrays.

        An env that was reset within that step shows its new bodies, or with `final` its old ones.
        """
        self._require_open()
        return self._batch.readings(final)

    def set_autoreset_levels(
        self, levels: Level | Sequence[Level | None] | None, indices: Iterable[int] | None = None
    ) -> None:
        """Give each env, or those at `indices`, the level that its autoresets play from now on.

        A single level goes to them all, and None brings back generated ones.
        """
        self._require_open()
        if not self._autoreset:
            raise ValueError('autoreset is disabled: pass options={"level": ...} to reset()')
        slots = slots_at(self._slots, indices)
        checked = checked_levels(slots, self._pattern._level_keys, levels, in_vector=True)
        for slot, level in zip(slots, checked, strict=True):
            slot.set_level(level, True)
            self._autoreset_levels[slot.index] = level

    def clone_state(self, indices: Iterable[int] | None = None) -> list[bytes]:
        """A snapshot of each env, or of those at `indices`."""
        self._require_open()
        with self._pattern._turn:
            return [snapshots.take(slot) for slot in slots_at(self._slots, indices)]

    def restore_state(
        self, states: bytes | Sequence[bytes], indices: Iterable[int] | None = None
    ) -> None:
        """Give each env, or those at `indices`, its snapshot. A single snapshot goes to them all.

        A bad one raises `ValueError`, and no env has changed.
        """
        self._require_open()
        slots = slots_at(self._slots, indices)
        states = one_for_each(states, len(slots))
        with self._pattern._turn:
            self._lend_worlds()
            snapshots.restore(slots, states)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call each env's method, or read its attribute."""
        found = (getattr(self._member(index), name) for index in range(self.num_envs))
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set each env's attribute: to its own item of a list or tuple, or else to `values`.

        `physics` takes what `make_vec` does, and so does an attribute that is also in it.
        """
        self._require_open()
        if name == "physics":
            self._set_physics(values)
        elif name in self.env_class._usual_physics and name in self.env_class._settable():
            self._set_physics({name: values})
        elif name in self.env_class._usual_physics or name == "max_episode_steps":
            meant = "_max_episode_steps" if name == "max_episode_steps" else "physics"
            raise AttributeError(f"an env has no attribute {name!r} to heed: set {meant!r}")
        else:
            self._set_on_members(name, values)

    def _set_on_members(self, name: str, values: Any) -> None:
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise ValueError(f"there must be {self.num_envs} values, not {len(values)}")
        members = [self._member(index) for index in range(self.num_envs)]
        if name == "np_random":
            set_generators(self._slots, values)
        for member, value in zip(members, values, strict=True):
            setattr(member, name, value)

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        return self.call("np_random")

    @property
    def np_random_seed(self) -> tuple[int | None, ...]:  # type: ignore[override]
        return self.call("np_random_seed")

    def close_extras(self, **kwargs: Any) -> None:
        for env in (self._pattern, *self._members.values()):
            self.env_class.close(env)
        self._batch.release()
        self._members, self._autoreset_levels, self._slots, self._frames = {}, {}, [], None
        if self.num_envs >= _ENVS_WORTH_A_TRIM and not sys.is_finalizing():
            from leakfree_envs.allocators import trim_heap  # which imports psutil

            trim_heap()

    def __getstate__(self) -> dict[str, Any]:
        self._require_open()
        running = [slot.index for slot in self._slots if slot.running]
        return {
            "arguments": self._arguments,
            "spec": self.spec,
            "snapshots": dict(zip(running, self.clone_state(running), strict=True)),
            "seeds": {slot.index: slot.seed for slot in self._slots},
            "settings": list(map(self._pattern._copied_settings, self._slots)),
            "time_limits": [slot.read("time_limit") for slot in self._slots],
            "levels": {i: level.parts for i, level in self._autoreset_levels.items() if level},
            "attributes": {index: env._attributes() for index, env in self._members.items()},
            "added": {name: v for name, v in vars(self).items() if name not in self._own_names},
            "action_space": self.action_space,  # which has a random stream
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__(**state["arguments"])  # type: ignore[misc]
        # Past the setter: in a pickle that has no limits, None meant none.
        self._spec, self.action_space = state["spec"], state["action_space"]
        vars(self).update(state.get("added", {}))
        self._set_time_limits(state.get("time_limits", ()))
        for slot, settings in zip(self._slots, state["settings"], strict=True):
            apply_settings(slot, settings)
        for index, parts in state.get("levels", {}).items():
            level = self._autoreset_levels[index] = self._slots[index].check_level(parts)
            self._slots[index].set_level(level, True)
        for index, attributes in state["attributes"].items():
            member = self._member(index)
            member._set_attributes({**attributes, "spec": member.spec})
        if running := state["snapshots"]:
            self.restore_state(list(running.values()), running)
        for index, seed in state["seeds"].items():
            self._slots[index].seed = seed

    def _reset(
        self, given: Sequence[Slot], chosen: Array, seeds: Sequence[int | None], options: Any
    ) -> Array:
        """Reset the `chosen` envs. Seeds, options and observations are the `given` ones'."""
        checked = checked_options(self._pattern, given, options, in_vector=given is self._slots)
        marked = chosen.tolist()
        for env in (self._pattern, *self._members.values()):
            notice_detours(env)
        resets = [each for each in enumerate(given) if marked[each[1].index]]
        generators = [
            (slot, *seeding.np_random(seeds[item]))
            for item, slot in resets
            if seeds[item] is not None or slot.generator is None
        ]
        with self._pattern._turn:
            self._lend_worlds()
            for slot, generator, seed in generators:
                slot.generator, slot.seed = generator, seed
            checked.give(resets)
            observations = self._batch.reset(chosen.astype(np.uint8), given is self._slots)
        self._draw(slot for _, slot in resets)
        return observations

    def _reset_one(
        self, index: int, seed: int | None = None, options: Any = None
    ) -> tuple[Array, Infos]:
        """For Stable-Baselines3. The others need have no episode."""
        self._require_steppable()
        slot = self._slots[index]
        seeds = each_seed([seed], 1)
        chosen = np.arange(self.num_envs) == slot.index
        return self._reset([slot], chosen, seeds, options)[slot.index].copy(), {}

    def _check_options(self, each: Sequence[Any]) -> None:
        """Raise what `_reset_one` would for any of these, one for each env."""
        for slot, options in zip(self._slots, each, strict=True):
            try:
                checked_options(self._pattern, [slot], options)
            except ValueError as error:
                raise ValueError(f"env {slot.index}: {error}") from None

    def _draw(self, slots: Iterable[Slot]) -> None:
        """What a render mode does by itself, after a step or a reset."""
        if self._frames is None and self.render_mode != "human":
            return
        for slot in slots:
            frame = self._member(slot.index).render()
            if self._frames is not None:
                if self._frames.get(slot.index, (None,))[0] != slot.episode:
                    self._frames[slot.index] = slot.episode, []
                self._frames[slot.index][1].append(frame)

    def _member(self, index: int) -> Member:
        """One env, for its attributes and its picture."""
        self._require_open()
        if index not in self._members:
            self._members[index] = member_like(self._pattern, self._slots[index], self.spec)
        return self._members[index]

    def _set_physics(self, physics: Any) -> None:
        if values := checked_physics(self._slots, physics):
            for slot in self._slots:
                apply_physics(slot, values, slot.index)

    def _set_time_limits(self, limits: Iterable[int]) -> None:
        for slot, limit in zip(self._slots, limits, strict=False):
            slot.write("time_limit", limit)

    def _lend_worlds(self) -> None:
        self._pattern._lend_world(min(self.num_threads, self.num_envs))

    def _require_open(self) -> None:
        if self.closed:
            raise ClosedEnvironmentError(f"{type(self).__name__} was closed")

    def _require_steppable(self) -> None:
        if self.closed or (self.env_class.step, self.env_class.reset) != self._compiled:
            self._require_open()
            raise TypeError(f"{self.env_class.__name__} has another step or reset, but {OWN_RULES}")
