"""Ties the views that a program holds to the objects of the stock env that has taken over."""

import contextlib
import functools
from typing import Any

from leakfree_envs.fixes.replacing.journal import follow

_set = object.__setattr__


def bind(shown: list[Any], env: Any) -> None:
    for each in shown:
        _set(each, "_episode", -1)  # from now on it asks its deputy
        with contextlib.suppress(AttributeError, LookupError, TypeError):  # closing removed it
            _set(each, "_stock", follow(env, each._path))
    for each in shown:
        if issubclass(type(each), list) and type(each._stock) is list:
            _put_in_place(each, env)
        elif getattr(each, "_was_hashed", False) and each._stock is not None:
            kind: Any = type(each._stock)
            each._stock._hash, each._stock.__class__ = hash(each), _rehashed(kind)
    for wheel in getattr(getattr(env, "car", None), "wheels", ()):
        tiles = list(wheel.tiles)
        wheel.tiles.clear()
        wheel.tiles.update(tiles)


def _put_in_place(shown: Any, env: Any) -> None:
    """Where stock keeps the list in an attribute, the program's becomes that list."""
    *path, name = shown._path
    stored = getattr(follow(env, tuple(path)), "__dict__", {})
    if name in stored:
        list.__setitem__(shown, slice(None), stored[name])
        stored[name] = shown._stock = shown
        shown._host = None


@functools.cache
def _rehashed(kind: Any) -> type:
    """For an object whose view is in a set, where it must be found too."""
    return type(kind.__name__, (kind,), {"__hash__": lambda self: self._hash})
