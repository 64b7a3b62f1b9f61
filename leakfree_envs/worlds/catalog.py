"""Turns a scene's parts, and the names of their numbers, into the places that the kernel wants."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.worlds.choosing import spread_over
from leakfree_envs.worlds.parts import Part, require_kind
from leakfree_envs.worlds.scene import Entry, Scene
from leakfree_envs.worlds.tables import Field, require_in_range

Parts = Part | Sequence["Parts"]
Indices = NDArray[np.int32]

_ANY_PART = ("body", "ground", "fixture", "hinge", "slider", "rod", "weld")


class Catalog:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._starts = scene, scene._tables.joined()[1]
        entries = scene._entries
        self._indices = np.array([entry.indices[0] for entry in entries], np.int32)
        owners = {
            kind: [
                (entry.part, entry.body)
                for entry in entries
                if entry.part._kind == "fixture" and entry.body._kind == kind
                for _ in entry.indices
            ]
            for kind in ("ground", "body")
        }
        self.fixtures = np.array(owners["ground"][::-1] + owners["body"], np.int32).reshape(-1, 2)

    def numbers(self, parts: Parts, kinds: tuple[str, ...]) -> tuple[Indices, tuple[int, ...]]:
        """The parts' numbers in a row, and the shape of the lists that they came in."""
        self._check(parts, kinds)
        try:
            numbers = np.array(parts, np.int32)
        except ValueError:
            raise ValueError(f"the lists in {parts} must be of one length") from None
        return numbers.reshape(-1), numbers.shape

    def indices(self, parts: Parts, kinds: tuple[str, ...]) -> tuple[Indices, tuple[int, ...]]:
        """Like `numbers`, as the engine counts that kind."""
        if type(parts) is Part:
            self._entry(parts, kinds)
            return self._indices[parts : parts + 1], ()
        numbers, shape = self.numbers(parts, kinds)
        return self._indices[numbers], shape

    def replacements(
        self, changes: Any, heeded: NDArray[np.bool_]
    ) -> tuple[Indices, NDArray[np.float64]]:
        """The places in the joined tables, and for each world a row of numbers to put there."""
        count, is_all_heeded = len(heeded), heeded.all()
        places, columns = [np.empty(0, np.int32)], [np.empty((count, 0))]
        for part, named in _items({} if changes is None else changes, "changes", "parts"):
            fields = self._fields(part)
            for name, value in _items(named, f"the changes to {part!r}", "names"):
                if name not in fields:
                    raise ValueError(
                        f"a reset can change {', '.join(fields)} of {part!r}, not {name!r}"
                    )
                table, copies = fields[name]
                numbers = spread_over(name, value, (count, *copies.shape[1:]))
                require_in_range(name, numbers if is_all_heeded else numbers[heeded])
                places.append(copies.reshape(-1) + self._starts[table])
                columns += [numbers.reshape(count, copies[0].size)] * len(copies)
        return np.concatenate(places, dtype=np.int32), np.ascontiguousarray(
            np.concatenate(columns, 1)
        )

    def _fields(self, part: Any) -> dict[str, Field]:
        if isinstance(part, Scene):
            if part._token != self._scene._token:
                raise ValueError("these are the worlds of another scene")
            return self._scene._fields
        return self._entry(part, _ANY_PART).fields

    def _entry(self, part: Any, kinds: tuple[str, ...]) -> Entry:
        require_kind(part, self._scene._token, kinds)
        entries = self._scene._entries
        if not 0 <= part < len(entries) or entries[part].part._kind != part._kind:
            raise ValueError(f"{part!r} was added to the scene after these worlds were made")
        entry: Entry = entries[part]
        return entry

    def _check(self, parts: Any, kinds: tuple[str, ...]) -> None:
        if isinstance(parts, list | tuple):
            for part in parts:
                self._check(part, kinds)
        else:
            self._entry(parts, kinds)


def _items(given: Any, name: str, keys: str) -> Any:
    if not isinstance(given, Mapping):
        raise TypeError(f"{name} must be a dict, with {keys} as its keys, not {given!r}")
    return given.items()
