"""The `physics` argument: a task's constants by name, for one env or for each of a vector."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from leakfree_envs.envs.arguments import checked
from leakfree_envs.envs.runner._batch import Slot

Physics = Mapping[str, Any]


def checked_physics(slot: Slot, physics: Physics | None, count: int = 1) -> dict[str, list[float]]:
    """Each named constant's value for each of `count` envs of `slot`'s task."""
    if physics is None:
        return {}
    if not isinstance(physics, Mapping):
        raise ValueError(f"physics must be a dict of names and numbers, not {physics!r}")
    known = slot.physics()
    values = {}
    for name, value in physics.items():
        if name not in known:
            raise ValueError(
                f"{slot.name} has no physics named {name!r}; it has {', '.join(sorted(known))}"
            )
        _, lowest, highest = known[name]
        if not isinstance(value, list | tuple) and np.ndim(value) == 0:
            values[name] = [checked(name, value, lowest, highest)] * count
        elif len(value) == count:
            values[name] = [checked(name, each, lowest, highest) for each in value]
        else:
            raise ValueError(f"{name} must be one number, or {count}, one an env, not {len(value)}")
    return values


def apply_physics(slot: Slot, values: dict[str, list[float]], index: int = 0) -> None:
    for name, each in values.items():
        slot.write(name, each[index])
