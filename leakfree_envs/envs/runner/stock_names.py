"""Refuses what a program written for Gymnasium's class would do to ours in vain.

The names come from the source of the installed Gymnasium, so no list here can fall behind it. That
file is only read: importing it would need Box2D.
"""

import abc
import functools
import inspect
import re
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import gymnasium as gym

from leakfree_envs.envs.views.view import OTHER_WAYS

# A program may replace these, as our envs read them where Gymnasium's do.
_HEEDED = {*dir(gym.Env), "observation_space", "action_space", "state"}


@functools.cache
def stock_names(module: str, name: str) -> frozenset[str]:
    """The methods and attributes of a class in `gymnasium.envs.box2d`."""
    file = Path(gym.__file__).parent / "envs" / "box2d" / f"{module}.py"
    source = file.read_text("utf-8") if file.exists() else ""
    body = "".join(re.findall(rf"^class {name}\b.*?(?=^\w|\Z)", source, re.M | re.S))
    body = re.sub(r"^( +)class .*?(?=^\1\w)", "", body, flags=re.M | re.S)
    return frozenset(re.findall(r"(?:\bself\.|^    def )(\w+)", body, re.M))


class _Absent:
    """One of Gymnasium's names that our env has no use for."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, env: Any, owner: type) -> Any:
        if env is None:
            return self
        if self._name in vars(env):  # a user's own, from a pickle
            return vars(env)[self._name]
        raise AttributeError(f"our {owner.__name__} has no {self._name}. {OTHER_WAYS}")

    def __set__(self, env: Any, value: Any) -> NoReturn:
        raise AttributeError(_unheeded(type(env), self._name))


def _unheeded(cls: type, name: str) -> str:
    return (
        f"{cls.__name__} cannot take another {name}: the task uses that name, and our "
        f"compiled rules would ignore it. Rename a value of your own. {OTHER_WAYS}"
    )


class Guarded(abc.ABCMeta):
    """The type of our env classes. `stock=(module, name)` names the class that one replaces."""

    _stock_names: frozenset[str] = frozenset()
    _guarded: dict[str, Any] = {}  # noqa: RUF012

    def __new__(mcs, *args: Any, stock: tuple[str, str] | None = None, **kwargs: Any) -> Any:
        cls: Any = super().__new__(mcs, *args, **kwargs)
        if stock is not None:
            names = cls._stock_names = stock_names(*stock)
            for name in names - _HEEDED - set(dir(cls)):
                setattr(cls, name, _Absent(name))
            guarded = names - _HEEDED | {"physics", "level"}
            cls._guarded = {name: inspect.getattr_static(cls, name) for name in guarded}
            cls._in_the_task, cls._usual_physics = frozenset(cls._settable()), {}
            cls._stock_module = f"gymnasium.envs.box2d.{stock[0]}"
        for name, ours in cls._guarded.items():
            if inspect.getattr_static(cls, name) is not ours:
                raise TypeError(_unheeded(cls, name))
        return cls

    def __setattr__(cls, name: str, value: Any) -> None:
        if cls._guarded.get(name, value) is not value:
            raise AttributeError(_unheeded(cls, name))
        super().__setattr__(name, value)


def notice_detours(env: Any) -> None:
    """Before a reset: the two ways to change Gymnasium's env that no attribute of ours can see."""
    if not env._in_the_task.isdisjoint(vars(env)):
        name = min(env._in_the_task.intersection(vars(env)))
        raise AttributeError(
            f"{name} was put in the env's __dict__, where the rules don't look: take it out, and "
            "assign it as an attribute"
        )
    if (module := sys.modules.get(env._stock_module)) is None or env._host.deputy is not None:
        return
    for name, constants in _constants_of(module, tuple(env._usual_physics)):
        value = constants[name.upper()]
        if value != env._usual_physics[name] and value != env._slot.read(name):
            warnings.warn(  # not an error: it may be meant for a stock env beside this one
                f"Gymnasium's {name.upper()} has been changed, and our env doesn't read it: pass "
                f"physics={{{name!r}: ...}}, or run the stock id with leakfree run --replace",
                stacklevel=2,
            )


@functools.cache
def _constants_of(module: ModuleType, names: tuple[str, ...]) -> list[tuple[str, dict[str, Any]]]:
    """Those that it has, each with its namespace. The car's are beside its `Car`."""
    modules = [module, *([sys.modules[module.Car.__module__]] if hasattr(module, "Car") else [])]
    return [(name, vars(each)) for each in modules for name in names if name.upper() in vars(each)]


class _WithoutConstants(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        if name.isupper():
            raise AttributeError(
                f"{self.__name__} reads no constant such as {name}: pass physics={{...}} to the env"
            )
        super().__setattr__(name, value)


def refuse_constants(module: str) -> None:
    """Programs change Gymnasium's constants by assigning to its modules."""
    sys.modules[module].__class__ = _WithoutConstants
