"""A task's attributes and methods as one env sees them, for `get_attr`, `set_attr` and `call`."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from leakfree_envs.worlds.episodes import Episodes, Flags

_SHARED, _ITS_OWN = ("render_mode", "metadata", "spec"), ("np_random", "np_random_seed")
OF_AN_ENV = (*_SHARED, *_ITS_OWN, "clone_state", "render", "get_wrapper_attr", "set_wrapper_attr")
_RULES = ("reset", "step")


def attribute_for(episodes: Episodes, chosen: Flags, name: str) -> Callable[[int], Any]:
    """Gives each of the chosen envs' values of something that is no method."""
    task = episodes.task
    if name in episodes.per_world:
        return lambda row: _row_of(episodes.per_world[name], row, episodes.count, name)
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
    return lambda row: _row_of(result, row, episodes.count, name)


def _row_of(value: Any, row: int, count: int, name: str) -> Any:
    if type(value) is dict:
        return {key: _row_of(each, row, count, name) for key, each in value.items()}
    if type(value) in (tuple, list):
        return type(value)(_row_of(each, row, count, name) for each in value)
    if not isinstance(value, np.ndarray) or value.ndim == 0:
        return value
    if len(value) != count:
        raise ValueError(
            f"an array from {name} must have a row for each of {count} worlds, "
            f"not shape {value.shape}"
        )
    if value.ndim == 1:
        return value[row]
    copied = value[row].copy()
    copied.flags.writeable = False  # a change to it would be lost
    return copied


def is_method(episodes: Episodes, name: str) -> bool:
    return inspect.isroutine(inspect.getattr_static(episodes.task, name, None))


def read(episodes: Episodes, row: int, name: str) -> Any:
    chosen = np.arange(episodes.count) == row
    if not is_method(episodes, name):
        return attribute_for(episodes, chosen, name)(row)
    method = getattr(episodes.task, name)
    return lambda *a, **k: result_for(episodes, chosen, name, lambda: method(*a, **k))(row)


def write(episodes: Episodes, chosen: Flags, name: str, values: Sequence[Any]) -> None:
    """`values` has one for each env, or one for all that are chosen."""
    if name in episodes.per_world:
        shape = episodes.per_world[name].shape[1:]
        try:
            values = [np.broadcast_to(value, shape) for value in values]
        except ValueError:
            raise ValueError(
                f"each env's {name} has the shape {shape}, unlike {values!r}"
            ) from None
    episodes.ledger.run(chosen, lambda: setattr(episodes.task, name, values))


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
        episodes = self._vector._episodes
        write(episodes, np.arange(episodes.count) == self._index, name, [value])

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self, name)

    def set_wrapper_attr(self, name: str, value: Any, force: bool = True) -> bool:
        setattr(self, name, value)
        return True

    def clone_state(self) -> Any:
        return self._vector.clone_state(self._index)[0]

    def render(self) -> Any:
        return self._vector._picture.frame(self._index)
