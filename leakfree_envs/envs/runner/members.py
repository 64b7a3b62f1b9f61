"""One env of a vector, as `get_attr`, `set_attr` and `call` reach it."""

import copyreg
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NoReturn

from gymnasium.envs.registration import EnvSpec

from leakfree_envs.envs.arguments import whole_number
from leakfree_envs.envs.runner._batch import Slot
from leakfree_envs.envs.runner.batch_env import BatchEnv
from leakfree_envs.envs.views.host import Host

_ONLY_FOR_ALL = ("reset", "step", "close", "restore_state")
OWN_RULES = (
    'a batch steps its envs in compiled code. Wrap the vector, or pass vectorization_mode="sync"'
)
_MOST_STEPS = 2**31 - 1


def time_limit(max_episode_steps: Any) -> int:
    """As a task has it: 0 for none."""
    if max_episode_steps in (None, -1):
        return 0
    return whole_number("max_episode_steps", max_episode_steps, 1, _MOST_STEPS)


def set_generators(slots: Sequence[Slot], generators: Sequence[Any]) -> None:
    """All at once, so that envs can swap theirs. If one is refused, none has changed."""

    def give(each: Sequence[Any]) -> None:
        for slot in slots:
            slot.generator = None
        for slot, generator in zip(slots, each, strict=True):
            slot.generator = generator

    before = [slot.generator for slot in slots]
    try:
        give(generators)
    except (TypeError, ValueError):
        give(before)
        raise


class _OnlyForAll:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, env: Any, owner: type | None = None) -> Any:
        return self if env is None else self._refuse

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(f"call the vector's own {self._name}(), not each env's")

    def __set__(self, env: Any, value: Any) -> NoReturn:
        raise AttributeError(f"an env's {self._name} cannot be replaced: {OWN_RULES}")


class Member(BatchEnv):
    """It also has the attributes of the `TimeLimit` that Gymnasium's vector puts around one."""

    _env_class: type[BatchEnv]

    @property
    def _max_episode_steps(self) -> int | None:
        return self._slot.read("time_limit") or None

    @_max_episode_steps.setter
    def _max_episode_steps(self, steps: int) -> None:
        self._slot.write("time_limit", time_limit(steps))

    @property
    def _elapsed_steps(self) -> int | None:
        return self._slot.read("steps") if self._started else None

    @_elapsed_steps.setter
    def _elapsed_steps(self, steps: int) -> None:
        self._slot.write("steps", whole_number("_elapsed_steps", steps, 0, _MOST_STEPS))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A copy is an env of its own."""
        plain = self._env_class, object, None
        return copyreg._reconstructor, plain, self.__getstate__()  # type: ignore[attr-defined]


@functools.cache
def _member_class(env_class: type[BatchEnv]) -> Any:
    refusals = {name: _OnlyForAll(name) for name in _ONLY_FOR_ALL}
    member_class: Any = type(env_class.__name__, (Member, env_class), {"_env_class": env_class})
    for name, refusal in refusals.items():  # afterwards, or PooledEnv would wrap `reset`
        setattr(member_class, name, refusal)
    member_class._guarded = env_class._guarded | refusals
    return member_class


def member_like(pattern: BatchEnv, slot: Slot, spec: EnvSpec | None) -> Member:
    """An env with the pattern's attributes, which shows another slot of its batch."""
    member: Member = object.__new__(_member_class(type(pattern)))
    host = Host(slot, pattern._turn, pattern._host.vector)
    vars(member).update(vars(pattern), _slot=slot, _host=host, _window=None)
    vars(member).pop("_env_scopes", None)
    member.spec = spec and _spec_of(member, spec)
    return member


def _spec_of(member: Member, vectors: EnvSpec) -> EnvSpec:
    """From which `gym.make` would make that env alone."""
    arguments = dict(member._ezpickle_kwargs, render_mode=member.render_mode)
    now = member.physics
    kwargs = {name: now.get(name, arguments[name]) for name in vectors.kwargs if name in arguments}
    if physics := vectors.kwargs.get("physics"):
        kwargs["physics"] = {name: now[name] for name in physics}
    return dataclasses.replace(vectors, kwargs=kwargs, max_episode_steps=member._max_episode_steps)
