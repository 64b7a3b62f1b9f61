"""The `physics` argument: a task's constants by name, for one env or for each of a vector."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from leakfree_envs.envs.arguments import checked
from leakfree_envs.envs.runner._batch import Slot

Physics = Mapping[str, Any]


class Constants(dict[str, Any]):
    """What `physics` reads as. A copy or a pickle of it is a plain dict."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError('physics cannot be changed in place: assign env.physics = {"name": value}')

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (dict(self),)


def checked_physics(slots: Sequence[Slot], physics: Any) -> dict[str, list[float]]:
    """Each named constant's value for each env, from one dict or from a list with each env's."""
    if physics is None:
        return {}
    if isinstance(physics, list | tuple) and len(physics) == len(slots) > 1:
        each = [_checked_for(slot, own) for slot, own in zip(slots, physics, strict=True)]
        return {
            name: [
                own.get(name, [slot.read(name)])[0] for slot, own in zip(slots, each, strict=True)
            ]
            for name in {name for own in each for name in own}
        }
    if not isinstance(physics, Mapping):
        raise ValueError(f"physics must be a dict of names and numbers, not {physics!r}")
    known, count = slots[0].physics(), len(slots)
    values = {}
    for name, value in physics.items():
        if name not in known:
            raise ValueError(
                f"{slots[0].name} has no physics named {name!r}; it has {', '.join(sorted(known))}"
            )
        if not is_for_each_env(value):
            values[name] = [_checked(name, value, *known[name])] * count
        elif len(value) == count:
            values[name] = [_checked(name, each, *known[name]) for each in value]
        else:
            for_each = f"{count}, one an env" if count > 1 else "a list in a LeakFreeBatch vector"
            raise ValueError(f"{name} must be one number, or {for_each}; not {len(value)} numbers")
    for stem in {name[:-4] for name in values if name.endswith(("_min", "_max"))}:
        names = f"{stem}_min", f"{stem}_max"
        ends = (values.get(name) or [slot.read(name) for slot in slots] for name in names)
        for least, most in zip(*ends, strict=True):
            if least > most:
                raise ValueError(f"{names[0]} would be {least:g}, above {names[1]} at {most:g}")
    return values


def is_for_each_env(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def _checked_for(slot: Slot, physics: Any) -> dict[str, list[float]]:
    try:
        return checked_physics([slot], physics)
    except ValueError as error:
        raise ValueError(f"env {slot.index}: {error}") from None


def _checked(name: str, value: Any, present: float, lowest: float, highest: float) -> float:
    number = checked(name, value, lowest, highest)
    if isinstance(present, int) and not number.is_integer():
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    return number


def apply_physics(slot: Slot, values: dict[str, list[float]], index: int = 0) -> None:
    for name, each in values.items():
        slot.write(name, each[index])
