"""How our wrappers take an env: Gymnasium's as it is, and the old gym's as a twin of themselves."""

import functools
import importlib
import sys
from typing import Any, Generic, TypeVar

import gymnasium as gym

T = TypeVar("T")

_NOT_FOR_A_TWIN = ("__dict__", "__weakref__", "__orig_bases__", "__parameters__", "_old_gym_twin")


def old_gym_class(name: str) -> Any:
    """For `isinstance`. The `gym` package isn't imported: whoever has one of its envs has it."""
    return getattr(sys.modules.get("gym"), name, ())


def is_old_gym(env: Any) -> bool:
    """Whether it is one env of the `gym` package, whose vectors are `Env`s too."""
    return (
        isinstance(env, old_gym_class("Env"))
        and not isinstance(env, gym.Env)
        and not isinstance(env.unwrapped, sys.modules["gym.vector"].VectorEnv)
    )


def wrap(wrapper: Any, env: Any, **arguments: object) -> None:
    """Begin the `__init__` of a `gymnasium.Wrapper` that has an `OldGymTwin`."""
    if is_old_gym(env):
        become_old_gym_twin(wrapper)
        old_gym_class("Wrapper").__init__(wrapper, env)
    elif isinstance(env, gym.Env):
        gym.utils.RecordConstructorArgs.__init__(wrapper, **arguments)  # type: ignore[arg-type]
        gym.Wrapper.__init__(wrapper, env)
    else:
        raise TypeError(
            f"{type(wrapper).__name__} wraps one gymnasium.Env or gym.Env, not a"
            f" {type(env).__name__}: for a vector env, wrap each env inside it"
        )


def become_old_gym_twin(env: object) -> None:
    cls: Any = type(env)
    if "_old_gym_twin" not in vars(cls):
        ours = next(base for base in cls.__mro__ if "_old_gym_twin" in vars(base))
        raise TypeError(
            f"{ours.__name__} takes an env of the old gym, but its subclass {cls.__name__} can't:"
            f" put a gym.Wrapper of your own around {ours.__name__}"
        )
    object.__setattr__(env, "__class__", cls._old_gym_twin)


class _Layout(Generic[T]):
    """An object may change its class only to one that is laid out alike, as this and `Env` are."""


class _PlainStep:
    env: Any

    def step(self, action: Any) -> Any:
        return self.env.step(action)  # gym 0.25's wrapper would change the number of values


class OldGymTwin:
    """As a class's `_old_gym_twin`: a class with the same methods, on the old gym's base class.

    A trainer tells the two APIs apart with `isinstance`, so no one class can serve both. The
    methods may not use `super()`. Pickles find the twin under this attribute.

    Args:
        overrides: A class with the methods that differ in the twin.
    """

    def __init__(self, overrides: type | None = None) -> None:
        self._overrides = overrides

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._path = owner, f"{owner.__name__}.{name}"

    def __get__(self, instance: object, owner: type) -> type:
        try:
            return self._twin
        except ImportError as error:
            raise AttributeError(f"{self._path} needs the old gym: {error}") from error

    @functools.cached_property
    def _twin(self) -> type:
        old, owner = importlib.import_module("gym"), self._owner
        bases = (_PlainStep, old.Wrapper) if issubclass(owner, gym.Wrapper) else (old.Env,)
        methods = {**vars(owner), **vars(self._overrides or owner)}
        namespace = {name: each for name, each in methods.items() if name not in _NOT_FOR_A_TWIN}
        names = {"__module__": owner.__module__, "__qualname__": self._path}
        return type(owner.__name__, (_Layout, *bases), namespace | names)
