"""The colours of the road and the field: ordinary arrays, which may be changed in place."""

from typing import Any

import numpy as np

from leakfree_envs.envs.runner._batch import Slot, TaskField


class _Tie:
    """Before each call on the env, gives its task any change to an array that a program holds."""

    def __init__(self, slot: Slot, name: str, color: Any) -> None:
        self.color, self._slot, self._name = color, slot, name
        self._levels = slot.read(name).tolist()

    @property
    def holds(self) -> bool:
        """Once the task has a new colour, the old array is its holder's own."""
        return bool(self._slot.read(self._name).tolist() == self._levels)

    def __call__(self) -> bool:
        if (holds := self.holds) and np.asarray(self.color).tolist() != self._levels:
            self._slot.write(self._name, self.color)
            self._levels = self._slot.read(self._name).tolist()
        return holds


class ColorField(TaskField):
    """An RGB array: of whole numbers, as Gymnasium's defaults are, where it can be."""

    def __get__(self, env: Any, owner: type | None = None) -> Any:
        if env is None:
            return self
        slot, ties = env._slot, env._turn.chores
        tie = ties.get((slot.index, self._name))
        if tie is None or not tie.holds:
            levels = slot.read(self._name)
            whole = levels.astype(int)
            tie = _Tie(slot, self._name, whole if (whole == levels).all() else levels)
            ties[slot.index, self._name] = tie
        return tie.color

    def __set__(self, env: Any, color: Any) -> None:
        env._slot.write(self._name, color)
        env._turn.chores[env._slot.index, self._name] = _Tie(env._slot, self._name, color)
