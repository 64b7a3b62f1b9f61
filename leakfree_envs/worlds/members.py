"""One env of a vector, for `get_attr`, `set_attr` and Stable-Baselines3."""

from typing import Any

import numpy as np


class Member:
    """Has the task's attributes, and of each `per_world` one its own row."""

    def __init__(self, vector: Any, index: int) -> None:
        vars(self).update(_vector=vector, _index=index)

    def __getattr__(self, name: str) -> Any:
        vector = self._vector
        if name in ("render_mode", "metadata", "spec"):
            return getattr(vector, name)
        if name in ("np_random", "np_random_seed"):
            return getattr(vector, name)[self._index]
        value = getattr(vector.task, name)
        return value[self._index].copy() if name in vector.task._rows else value

    def __setattr__(self, name: str, value: Any) -> None:
        task = self._vector.task
        if name not in task._rows:
            setattr(task, name, value)  # which says why not
        np.copyto(task._rows[name][self._index, ...], value, casting="same_kind")

    def clone_state(self) -> Any:
        return self._vector.clone_state(self._index)[0]

    def render(self) -> Any:
        return self._vector._picture.frame(self._index)
