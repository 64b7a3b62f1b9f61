"""Gives equal values the same short text in any process. Snapshots store such texts."""

import argparse
import dataclasses
import enum
import functools
import hashlib
import inspect
import numbers
import os
import random
import sys
import types
from collections.abc import Mapping, MutableSequence, Set
from pathlib import PurePath
from typing import Any

import gymnasium as gym
import numpy as np

from leakfree_envs.worlds.task import Task

_LONGEST_TEXT, _DEEPEST = 60, 16
_OF_A_SPACE = ("n", "nvec", "low", "high", "spaces")
_BYTES_TO_A_VALUE = 1000  # which take about as long to hash as a value takes to spell


class Texts:
    """A library's object is only named, since its caches change by themselves."""

    def __init__(self, task: Task) -> None:
        self._package = type(task).__module__.partition(".")[0]
        self._known: dict[int, tuple[Any, str]] = {id(task): (task, "self")}
        self._spaces = task.observation_space, task.action_space

    def values(self) -> list[Any]:
        """All that it has met, at any depth."""
        return [value for value, _ in self._known.values()]

    def work(self) -> int:
        """What that took, counted in values."""
        arrays = sum(each.nbytes for each in self.values() if isinstance(each, np.ndarray))
        return len(self._known) + arrays // _BYTES_TO_A_VALUE

    def of(self, value: Any, depth: int = 0) -> str:
        if id(value) not in self._known:
            self._known[id(value)] = value, "..."  # for a cycle
            if depth < _DEEPEST:
                text = self._spelt(value, depth + 1)
                self._known[id(value)] = value, _hashed(text) if len(text) > _LONGEST_TEXT else text
        return self._known[id(value)][1]

    def _spelt(self, value: Any, depth: int) -> str:
        if isinstance(value, enum.Enum):
            return repr(value.name)
        if isinstance(value, np.ndarray) and value.size > _LONGEST_TEXT and value.dtype != object:
            return f"{value.shape}{hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()}"
        if isinstance(value, numbers.Real | np.bool_):
            is_whole = isinstance(value, numbers.Integral) or float(value).is_integer()
            return repr(int(value) if is_whole else float(value))  # type: ignore[arg-type]
        if isinstance(value, str | os.PathLike):
            return repr(str(value))
        if isinstance(value, bytes | range | types.NoneType):
            return repr(value)
        if isinstance(value, gym.Space):
            is_callers = any(value is each for each in self._spaces)  # who sample from those
            bounds = [getattr(value, name, None) for name in _OF_A_SPACE]
            return self.of((bounds, None if is_callers else value._np_random), depth)
        if isinstance(value, tuple | MutableSequence):
            return f"[{', '.join(self.of(each, depth) for each in value)}]"
        if isinstance(value, Set | Mapping):
            items = value.items() if isinstance(value, Mapping) else value
            return f"{{{', '.join(sorted(self.of(each, depth) for each in items))}}}"
        if (contents := self._contents(value)) is not None:
            return self.of(contents, depth)
        return (
            value if inspect.isroutine(value) or inspect.isclass(value) else type(value)
        ).__name__

    def _contents(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.tolist()
        if isinstance(value, functools.partial):
            return value.func, value.args, value.keywords
        if isinstance(value, np.random.Generator):
            return value.bit_generator.state
        if isinstance(value, np.random.RandomState):
            return value.get_state(legacy=False)
        if type(value) is random.Random:
            return value.getstate()
        if dataclasses.is_dataclass(value) and not inspect.isclass(value):
            return {
                each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)
            }
        is_plain = isinstance(value, types.SimpleNamespace | argparse.Namespace)
        if is_plain or self._is_the_users(type(value).__module__):
            return getattr(value, "__dict__", None)
        return None

    def _is_the_users(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package in (self._package, "__main__"):
            return True
        if package == "leakfree_envs" or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(module), "__file__", None)
        return bool(file) and not {"site-packages", "dist-packages"} & {*PurePath(str(file)).parts}


def _hashed(text: str) -> str:
    return f"<{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}>"
