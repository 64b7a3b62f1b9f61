"""A task's attributes and methods as one env sees them, for `get_attr`, `set_attr` and `call`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from leakfree_envs.worlds.episodes import Episodes, Flags

_SHARED, _ITS_OWN = ("render_mode", "metadata", "spec"), ("np_random", "np_random_seed")
OF_AN_ENV = (*_SHARED, *_ITS_OWN, "clone_state", "render")
_RULES = ("reset", "step")


def attribute_for(episodes: Episodes, chosen: Flags, name: str) -> Callable[[int], Any]:
    """Gives each of the chosen envs' values of something that is no method."""
    task = episodes.task
    if name in episodes.per_world:
        return lambda row: episodes.per_world[name][row].copy()
    if isinstance(inspect.getattr_static(task, name, None), property):
        return result_for(episodes, chosen, name, lambda: getattr(task, name))
    value = getattr(task, name)
    return lambda row: value


def result_for(
    episodes: Episodes, chosen: Flags, name: str, method: Callable[[], Any]
) -> Callable[[int], Any]:
    """Runs a method once, as a rule that is meant for the chosen envs."""
    if name in _RULES:
        raise ValueError(f"a task's {name} is for its env to run: call the vector's {name}()")
    result = episodes.ledger.run(chosen, method)
    if not isinstance(result, np.ndarray) or result.ndim == 0:
        return lambda row: result
    if len(result) != episodes.count:
        raise ValueError(
            f"an array from {name} must have a row for each of {episodes.count} worlds, "
            f"not shape {result.shape}"
        )
    return lambda row: result[row].copy()


def is_method(episodes: Episodes, name: str) -> bool:
    return inspect.isroutine(inspect.getattr_static(episodes.task, name, None))


def read(episodes: Episodes, row: int, name: str) -> Any:
    chosen = np.arange(episodes.count) == row
    if not is_method(episodes, name):
        return attribute_for(episodes, chosen, name)(row)
    method = getattr(episodes.task, name)
    return lambda *a, **k: result_for(episodes, chosen, name, lambda: method(*a, **k))(row)


def write(episodes: Episodes, row: int, name: str, value: Any) -> None:
    chosen = np.arange(episodes.count) == row
    episodes.ledger.run(chosen, lambda: setattr(episodes.task, name, np.asarray(value)[None]))


class Member:
    """One env of a vector."""

    def __init__(self, vector: Any, index: int) -> None:
        vars(self).update(_vector=vector, _index=index)

    def __getattr__(self, name: str) -> Any:
        if name in _SHARED:
            return getattr(self._vector, name)
        if name in _ITS_OWN:
            return getattr(self._vector, name)[self._index]
        return read(self._vector._episodes, self._index, name)

    def __setattr__(self, name: str, value: Any) -> None:
        write(self._vector._episodes, self._index, name, value)

    def clone_state(self) -> Any:
        return self._vector.clone_state(self._index)[0]

    def render(self) -> Any:
        return self._vector._picture.frame(self._index)
