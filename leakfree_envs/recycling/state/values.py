"""The kinds that are made much as pickle would make them."""

import contextlib
import itertools
import pickle
import types
import warnings
import weakref
from typing import Any

import numpy as np

from leakfree_envs.processes.pickling import dumps
from leakfree_envs.recycling.state.kind import (
    Kind,
    MakeParts,
    Taken,
)


class Value(Kind):
    """It goes as its own pickle, and shares nothing with other objects."""

    def take(self, value: Any) -> Taken:
        return None, None, (), dumps(value)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return pickle.loads(payload)

    def fits(self, own: Any, payload: Any) -> bool:
        return bool(dumps(own) == payload)

    def overwrite(self, own: Any, payload: Any) -> None:
        """Change one that someone holds, and so can't be exchanged for a new one."""
        new = pickle.loads(payload)
        if hasattr(own, "__setstate__"):
            own.__setstate__(new.__reduce_ex__(4)[2])
        else:
            own[:] = new


class DataType(Kind):
    is_whole = True

    def take(self, value: Any) -> Taken:
        return None, None, (), value.str if value.isbuiltin == 1 else value

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return np.dtype(payload)


class Recipe(Kind):
    """It is made as pickle would make it, from parts that others may share: an iterator, say."""

    is_whole, is_lent = True, False

    def take(self, value: Any) -> Taken:
        if type(value) is itertools.count:  # which no longer pickles in Python 3.14
            with contextlib.suppress(ValueError):
                numbers = repr(value).removeprefix("count(")[:-1].split(",")
                parsed = [float(each) if "." in each else int(each) for each in numbers]
                return None, None, [itertools.count, tuple(parsed), None], None
        if type(value) is types.MappingProxyType:
            return None, None, [_read_only, (dict(value),), None], None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            recipe: tuple[Any, ...] = value.__reduce_ex__(4)
        make, arguments, state, *more = (*recipe, None)
        if any(each is not None for each in more):
            raise TypeError("it is a container of an unknown kind")
        return None, None, [make, arguments, state], None

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        make, arguments, state = parts()
        made = make(*arguments)
        if state is not None:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)
                if hasattr(made, "__setstate__"):
                    made.__setstate__(state)
                else:
                    vars(made).update(state)
        return made


class WeakReference(Kind):
    is_whole, is_lent = True, False

    def take(self, value: Any) -> Taken:
        is_proxy = type(value) in weakref.ProxyTypes
        return None, None, [value.__repr__.__self__ if is_proxy else value()], is_proxy

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        (target,) = parts()
        return (weakref.proxy if payload else weakref.ref)(set() if target is None else target)


def _read_only(mapping: dict[Any, Any]) -> Any:
    return types.MappingProxyType(mapping)
