"""The options of a reset, checked before any env changes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from leakfree_envs.envs.runner._batch import CheckedLevel, Slot
from leakfree_envs.envs.runner.levels import Key, checked_levels
from leakfree_envs.envs.runner.physics import apply_physics, checked_physics


class Resettable(Protocol):
    @property
    def _level_keys(self) -> Sequence[Key]: ...
    @property
    def _own_options(self) -> Sequence[str]: ...
    def _fields_for_reset(self, options: Mapping[str, Any]) -> dict[str, Any]: ...


class ResetOptions(NamedTuple):
    """With an item for each env."""

    physics: dict[str, list[float]]
    levels: list[CheckedLevel | None]
    fields: dict[str, Any]

    def give(self, envs: Sequence[tuple[int, Slot]]) -> None:
        """To each slot, its item."""
        for item, slot in envs:
            apply_physics(slot, self.physics, item)
            for name, value in self.fields.items():
                slot.write(name, value)
            slot.set_level(self.levels[item], False)


def checked_options(
    env: Resettable, slots: Sequence[Slot], options: Any, in_vector: bool = False
) -> ResetOptions:
    if options is None:
        return ResetOptions({}, [None] * len(slots), env._fields_for_reset({}))
    if not isinstance(options, Mapping):
        raise ValueError(f"reset's options must be a dict, not {options!r:.60}")
    known = ("level", "physics", *env._own_options, *["reset_mask"] * in_vector)
    if unknown := [name for name in options if name not in known]:
        raise ValueError(
            f"{slots[0].name} has no reset option {unknown[0]!r}; it has {', '.join(known)}. "
            "A wrapper or a subclass must take its own options out before it passes them on"
        )
    return ResetOptions(
        checked_physics(slots, options.get("physics")),
        checked_levels(slots, env._level_keys, options.get("level"), in_vector),
        env._fields_for_reset(options),
    )
