"""Finds a scene's parts, and the places of their numbers, for the kernel."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.worlds.parts import require_kind
from leakfree_envs.worlds.scene import Entry, Scene
from leakfree_envs.worlds.tables import least_of

# In the joined tables, a row for each copy; the shape of one copy; and the least that it may be.
Places = tuple[NDArray[np.int32], tuple[int, ...], float]

_ANY_PART = ("body", "ground", "fixture", "hinge", "slider", "rod", "weld")


class Catalog:
    def __init__(self, scene: Scene) -> None:
        self.tables, self._scene = scene._tables, scene
        self._starts = self.tables.joined()[1]
        self._places: dict[tuple[int, str], Places] = {}
        owners = {
            kind: [
                (entry.part, entry.body)
                for entry in scene._entries
                if entry.part._kind == "fixture" and entry.body._kind == kind
                for _ in entry.indices
            ]
            for kind in ("ground", "body")
        }
        # By a fixture's index of either kind, plus the ground's count: its number and its body's.
        self.fixtures = np.array(owners["ground"][::-1] + owners["body"], np.int32).reshape(-1, 2)

    def entry(self, part: Any, kinds: tuple[str, ...]) -> Entry:
        require_kind(part, self._scene._token, kinds)
        entries = self._scene._entries
        if not 0 <= part < len(entries) or entries[part].part._kind != part._kind:
            raise ValueError(f"{part!r} was added to the scene after these worlds were made")
        found: Entry = entries[part]
        return found

    def replacements(self, changes: Any) -> list[tuple[Any, ...]]:
        """Each change's name and value, and then its `Places`."""
        found = []
        for part, named in _items({} if changes is None else changes, "parts"):
            if not isinstance(part, Scene):
                number, fields = part, self.entry(part, _ANY_PART).fields
            elif part._token == self._scene._token:
                number, fields = -1, self._scene._fields
            else:
                raise ValueError("these are the worlds of another scene")
            for name, value in _items(named, "names"):
                if (number, name) not in self._places:
                    if name not in fields:
                        known = ", ".join(fields)
                        raise ValueError(f"a reset can change {known} of {part!r}, not {name!r}")
                    table, copies = fields[name]
                    places = (copies.reshape(len(copies), -1) + self._starts[table]).astype(
                        np.int32
                    )
                    self._places[number, name] = places, copies.shape[1:], least_of(name)
                found.append((name, value, *self._places[number, name]))
        return found


def _items(given: Any, keys: str) -> Any:
    if type(given) is not dict and not isinstance(given, Mapping):
        raise TypeError(f"the changes must be a dict with {keys} as its keys, not {given!r}")
    return given.items()
