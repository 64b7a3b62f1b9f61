"""What must stay the same in a task: no snapshot, copy or autoreset would follow a change to it."""

import inspect
import io
from collections.abc import Iterator, Mapping, MutableMapping, MutableSequence, MutableSet
from typing import Any

import numpy as np

from leakfree_envs.worlds.task import PerWorld, Task
from leakfree_envs.worlds.texts import Texts

_ADVICE = "keep what changes in per_world() attributes, and draw from self.random"
_THE_ENVS = ("scene", "observation_space", "action_space")
_STEPS_TO_A_VALUE = 16  # between checks, which then take under 1% of the time


class Fixed:
    """Freezes a new task's arrays, and notes its other attributes and its arguments."""

    def __init__(self, task: Task, arguments: Mapping[str, Any]) -> None:
        self._task, self._name = task, type(task).__name__
        self._texts: dict[str, str] = {}
        self._longest_gap = 0
        for name in dir(task):
            value = inspect.getattr_static(task, name, None)
            if isinstance(value, np.ndarray):
                frozen = vars(task)[name] = value.view()
                frozen.flags.writeable = False
            elif not (
                name in _THE_ENVS or name.startswith("__") or isinstance(value, PerWorld)
            ) and (
                name in vars(task)
                or isinstance(value, MutableSequence | MutableMapping | MutableSet)
            ):
                self._watch(name, value)

        # Without the defaults, so that a later version of the task may take more.
        known, texts = inspect.signature(type(task)).parameters, Texts(task)
        self.arguments = {
            name: texts.of(value)
            for name, value in sorted(arguments.items())
            if name not in known or texts.of(value) != texts.of(known[name].default)
        }

    def check(self, steps: int) -> int:
        """Raises if an attribute has changed. Gives the step at which to check again."""
        for name, text in self._texts.items():
            if Texts(self._task).of(getattr(self._task, name)) != text:
                raise RuntimeError(
                    f"{self._name}'s {name} has changed since __init__. All its envs share it, "
                    f"and no snapshot has it: {_ADVICE}"
                )
        return steps + max(1, min(steps, self._longest_gap))

    def _watch(self, name: str, value: Any) -> None:
        texts = Texts(self._task)
        self._texts[name] = texts.of(value)
        self._longest_gap += _STEPS_TO_A_VALUE * texts.work()
        for each in texts.values():
            if isinstance(each, PerWorld):
                raise TypeError(f"a per_world() must be an attribute itself, not inside {name}")
            if isinstance(each, Iterator) and not isinstance(each, io.IOBase):
                raise TypeError(
                    f"{self._name}'s {name} has an iterator, which its envs would share: {_ADVICE}"
                )
