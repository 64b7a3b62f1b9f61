"""What must stay the same in a task: no snapshot, copy or autoreset would follow a change to it."""

import argparse
import dataclasses
import enum
import hashlib
import inspect
import numbers
import os
import random
import types
from collections.abc import Mapping, MutableSequence, Set
from typing import Any

import numpy as np

from leakfree_envs.worlds.task import PerWorld, Task

_LONGEST_TEXT, _DEEPEST = 60, 16


class Fixed:
    """Freezes a new task's arrays, and notes its other attributes and its arguments."""

    def __init__(self, task: Task, arguments: Mapping[str, Any]) -> None:
        self._task = task
        self._texts = {
            name: self._text(value)
            for name, value in vars(task).items()
            if name != "scene" and not isinstance(value, np.ndarray | PerWorld)
        }
        for name in dir(task):
            if isinstance(value := inspect.getattr_static(task, name, None), np.ndarray):
                frozen = vars(task)[name] = value.view()
                frozen.flags.writeable = False

        # Without the defaults, so that a later version of the task may take more.
        known = inspect.signature(type(task)).parameters
        given = {name: self._text(value) for name, value in sorted(arguments.items())}
        self.arguments = {
            name: text
            for name, text in given.items()
            if name not in known or text != self._text(known[name].default)
        }

    def require_unchanged(self) -> None:
        for name, text in self._texts.items():
            if self._text(getattr(self._task, name)) != text:
                raise RuntimeError(
                    f"{type(self._task).__name__}'s {name} has changed since __init__. All its "
                    "envs share it, and no snapshot has it: keep what changes in per_world() "
                    "attributes, and draw from self.random"
                )

    def _text(self, value: Any) -> str:
        return _Texts(self._task).of(value, 0)


class _Texts:
    """Gives equal values the same short text in any process. Snapshots store them.

    A library's object is only named, since its caches change by themselves.
    """

    def __init__(self, task: Task) -> None:
        self._package = _package_of(task)
        self._known: dict[int, tuple[Any, str]] = {id(task): (task, "self")}

    def of(self, value: Any, depth: int) -> str:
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
        if is_plain or _package_of(value) == self._package:
            return getattr(value, "__dict__", None)
        return None


def _package_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _hashed(text: str) -> str:
    return f"<{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}>"
