"""Values that Gymnasium's env would see being changed in place: vectors, sets, lists and arrays."""

import abc
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from leakfree_envs.envs.views.view import Path, View, not_followed, written

_ARITHMETIC = "add sub mul truediv and or xor".split()  # noqa: SIM905
_OPERATORS = [
    *"len iter getitem setitem eq ne le lt ge gt neg repr".split(),  # noqa: SIM905
    *(prefix + name for name in _ARITHMETIC for prefix in ("", "r", "i")),
]


class Live(View):
    """A value that follows its episode. Every operation runs on a plain copy of it, and so does
    just what that type's would. If it changes the copy, that is written back or refused.
    """

    __slots__ = ()

    @abc.abstractmethod
    def _read(self) -> Any:
        """A plain copy."""

    @property
    @abc.abstractmethod
    def _plain_type(self) -> type: ...

    def _write(self, value: Any) -> None:
        raise TypeError(not_followed(self._path, "changed"))

    def _apply(self, name: str, *args: Any) -> Any:
        if self._is_over:
            return self._host.missing(self, name, self._over())(*args)
        value = self._read()
        before = tuple(value)
        result = getattr(value, name)(*map(_plain, args))
        if tuple(value) != before:
            self._host.call(self, name, lambda *_: self._write(value), args, {})
        return self if result is value else result

    def __getattr__(self, name: str) -> Any:
        member = None if name.startswith(("_", "this")) else getattr(self._plain_type, name, None)
        if member is None:
            raise AttributeError(f"{written(self._path)} has no attribute {name!r}")
        if callable(member):
            return lambda *args: self._apply(name, *args)
        return self._apply("__getattribute__", name)

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(self._plain_type, name):
            self._apply("__setattr__", name, value)
        else:
            super().__setattr__(name, value)

    def __hash__(self) -> int:
        hash(self._plain_type())  # raises if that type can't be; b2Vec2's is its address
        return id(self)

    def __contains__(self, item: object) -> bool:
        return item in self.copy()

    def __copy__(self) -> Any:
        return self.copy()

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._plain_type


def _plain(value: Any) -> Any:
    return value.copy() if issubclass(type(value), Live) else value


def _operator(name: str) -> Callable[..., Any]:
    def apply(self: Live, *args: Any) -> Any:
        return self._apply(name, *args) if hasattr(self._plain_type, name) else NotImplemented

    return apply


for _name in _OPERATORS:
    setattr(Live, f"__{_name}__", _operator(f"__{_name}__"))


class FrozenList(list[Any]):
    """One of the env's lists. Once its episode is over it is the holder's own, as in Gymnasium."""

    __slots__ = ("_episode", "_host", "_path", "_stock")

    def __reduce_ex__(self, protocol: Any) -> Any:
        return list, (list(self),)


class FrozenArray(np.ndarray):
    """One of the env's arrays, over read-only memory. What is computed from it is plain."""

    _host: Any = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if plain.ndim == 0 else plain

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.array(self).__reduce__()

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _refuse(frozen: Any, /, *args: Any, **kwargs: Any) -> NoReturn:
    path: Path = frozen._path
    raise TypeError(not_followed(path, "changed"))


def _freeze(frozen: type, names: Iterable[str]) -> None:
    def changer(name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
        def change(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            host = self._host
            if host is not None and (self._stock is not None or self._episode == host.slot.episode):
                result = host.call(self, name, _refuse, args, kwargs)
                if not isinstance(self, list):  # stock has taken it, and a list follows
                    return result
            return plain(self, *args, **kwargs)

        return change

    for name in names:
        setattr(frozen, name, changer(name, getattr(frozen.__base__, name)))


# What a list has and a tuple lacks changes it, but for a few.
_freeze(
    FrozenList,
    vars(list).keys() - vars(tuple).keys() - {"__init__", "__reversed__", "__sizeof__", "copy"},
)
_freeze(FrozenArray, ["fill", "__setitem__", *(f"__i{name}__" for name in _ARITHMETIC)])
