"""A level, from the dict that a user gives to the numbers that a task checks and plays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.envs.runner._batch import CheckedLevel, Slot

Level = Mapping[str, Any]


class Key(NamedTuple):
    """One key of a task's levels. A `shape` that starts with None may have any length."""

    name: str
    shape: tuple[int | None, ...]
    in_words: str
    is_list: bool = False  # of arrays of that shape


def checked_levels(
    slots: Sequence[Slot], keys: Sequence[Key], levels: Any, in_vector: bool
) -> list[CheckedLevel | None]:
    """One for each env, from one for all or, `in_vector`, from a list. None is a generated one."""
    if not in_vector or not isinstance(levels, list | tuple | np.ndarray):
        return [_checked(slots[0], keys, levels, "") if slots else None] * len(slots)
    if len(levels) != len(slots):
        raise ValueError(f"there must be 1 level or {len(slots)}, one an env, not {len(levels)}")
    found: dict[int, CheckedLevel | None] = {}  # many envs may share one
    for slot, level in zip(slots, levels, strict=True):
        if id(level) not in found:
            found[id(level)] = _checked(slot, keys, level, f" for env {slot.index}")
    return [found[id(level)] for level in levels]


def _checked(slot: Slot, keys: Sequence[Key], level: Any, whose: str) -> CheckedLevel | None:
    if level is None:
        return None
    try:
        if not isinstance(level, dict | Mapping):
            hint = ". A LeakFreeBatch vector takes a list of dicts" * isinstance(level, list)
            raise ValueError(f"it must be a dict, not a {type(level).__name__}{hint}")
        parts = [_part(key, level[key.name]) if key.name in level else None for key in keys]
        if len(level) > len(parts) - parts.count(None):
            names = [key.name for key in keys]
            unknown = next(name for name in level if name not in names)
            raise ValueError(f"it has the key {unknown!r}, and may have {' and '.join(names)}")
        return slot.check_level(tuple(parts))
    except ValueError as error:
        raise ValueError(f"{slot.name} cannot play the level{whose}: {error}") from None


def _part(key: Key, value: Any) -> tuple[NDArray[np.float64], list[int]]:
    if not key.is_list:
        return _numbers(key, key.name, value).ravel(), []
    if not isinstance(value, list | tuple) and np.ndim(value) == 0:
        raise ValueError(f"{key.name} must be a list, not {value!r:.60}")
    arrays = [_numbers(key, f"{key.name}[{index}]", item) for index, item in enumerate(value)]
    return np.concatenate(arrays).ravel() if arrays else np.empty(0), list(map(len, arrays))


def _numbers(key: Key, name: str, value: Any) -> NDArray[np.float64]:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        array = np.empty((), object)
    if array.dtype.kind not in "fiu":
        raise ValueError(f"{name} must be {key.in_words}, not {value!r:.60}")
    if key.shape not in (array.shape, (None, *array.shape[1:])):
        raise ValueError(f"{name} must be {key.in_words}, but has the shape {array.shape}")
    return array.astype(np.float64)
