"""Checks those of a vector's arguments that have an item for each env, or choose some envs."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from leakfree_envs.envs.runner._batch import Slot
from leakfree_envs.envs.runner.physics import is_for_each_env


def slots_at(slots: list[Slot], indices: Iterable[int] | None) -> list[Slot]:
    if indices is None:
        return slots
    if isinstance(indices, np.ndarray):
        is_mask = indices.dtype == np.bool_ and indices.shape == (len(slots),)
        indices = (np.flatnonzero(indices) if is_mask else indices).tolist()
    indices = list(indices) if isinstance(indices, Iterable) else [indices]
    for index in indices:
        if type(index) is not int and not isinstance(index, np.integer):
            raise ValueError(f"indices must be whole numbers, not {index!r}")
        if not 0 <= index < len(slots):
            raise ValueError(f"there is no env {index} among {len(slots)}")
    return [slots[index] for index in indices]


def reset_mask(slots: list[Slot], options: Any) -> NDArray[np.bool_]:
    if not isinstance(options, Mapping) or "reset_mask" not in options:
        return np.ones(len(slots), np.bool_)
    mask = np.asarray(options["reset_mask"])
    if mask.dtype != np.bool_ or mask.shape != (len(slots),):
        raise ValueError(f"reset_mask must be {len(slots)} booleans, not {mask!r}")
    for slot, chosen in zip(slots, mask.tolist(), strict=True):
        if not (chosen or slot.running):
            raise ResetNeeded(f"env {slot.index} has no episode, so reset_mask must mark it")
    return mask


def each_seed(seed: Any, count: int) -> Sequence[int | None]:
    if seed is None:
        return [None] * count
    if isinstance(seed, numbers.Integral):
        return range(int(seed), int(seed) + count)
    if not isinstance(seed, Iterable) or len(seeds := list(seed)) != count:
        raise ValueError(f"seed must be a whole number or {count} of them: {seed!r}")
    return [int(each) if isinstance(each, numbers.Integral) else each for each in seeds]


def take_physics(env_class: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Those that are also in `physics`, as `gravity` is, and have a number for each env."""
    listed = [name for name, value in arguments.items() if is_for_each_env(value)]
    constants = env_class().physics if listed else {}
    taken = {name: arguments.pop(name) for name in listed if name in constants}
    for name, values in taken.items():
        for extreme in (min, max) if len(values) else ():
            env_class(**{name: extreme(values)})  # which has its own limits
    return taken
