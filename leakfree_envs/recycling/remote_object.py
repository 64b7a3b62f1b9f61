"""A proxy for an object that can't leave the worker: one that is native, or holds the env."""

import copy
import operator
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from leakfree_envs.processes.pickling import dumps

_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")

# What a worker can be asked to do with one, by the name of the special method.
OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, f"__{name}__") for name in (*_BINARY, *(f"i{n}" for n in _BINARY))},
    **{name: getattr(operator, name) for name in ("getitem", "setitem", "delitem", "contains")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg")},
    **{each.__name__: each for each in (getattr, setattr, delattr, len, iter, next, hash, dir)},
    **{each.__name__: each for each in (bool, int, float, str, repr)},
    "array": lambda value, dtype=None: np.array(value, dtype),
    "call": lambda function, args, kwargs: function(*args, **kwargs),
    "class": type,
    "pickle": dumps,
}


class RemoteObject:
    """Whatever is done with it is done with the real one. A copy or a pickle is the real thing."""

    __slots__ = ("__use",)

    def __init__(self, use: Callable[..., Any]) -> None:
        object.__setattr__(self, "_RemoteObject__use", use)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__array"):  # NumPy would take the worker's addresses for ours
            raise AttributeError(name)
        return self.__use("getattr", self, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__use("call", self, args, kwargs)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.__use("array", self, dtype)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # for isinstance()
        try:
            return self.__use("class", self)
        except (TypeError, ImportError, pickle.PickleError):
            return RemoteObject

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return pickle.loads, (self.__use("pickle", self),)

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.copy(self)

    def __copy__(self) -> Any:
        return pickle.loads(self.__use("pickle", self))


def _forwarding(operation: str) -> Callable[..., Any]:
    def forward(self: Any, *args: Any) -> Any:
        return object.__getattribute__(self, "_RemoteObject__use")(operation, self, *args)

    return forward


for _name in OPERATIONS.keys() - {"getattr", "array", "call", "class", "pickle"}:
    setattr(RemoteObject, f"__{_name}__", _forwarding(_name))
