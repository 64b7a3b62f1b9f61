"""One process's records, read from the objects that are held up to their holders."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from leakfree_envs.recycling.state.kind import KINDS, Ref
from leakfree_envs.recycling.state.records import UNKNOWN, Records, children

CODE_KINDS = ("Class", "Function", "GlobalVariables", "Module")

_CONTAINERS = ("List", "Tuple", "Set", "Deque", "Dict")


class Graph:
    """One process's records, and which of their objects are tied to that process."""

    def __init__(self, records: Records, root: int, births: Mapping[int, str]) -> None:
        self.records, self.root, self.births = records, root, births
        self.parents: dict[int, list[int]] = collections.defaultdict(list)
        for key, record in records.items():
            for _, child in children(record):
                self.parents[child].append(key)

    def holders(self, keys: Iterable[int], unless: Callable[[int], bool]) -> set[int]:
        """Those objects, and all that hold one of them."""
        found = set(keys)
        waiting = list(found)
        while waiting:
            for parent in self.parents.get(waiting.pop(), ()):
                if parent not in found and not unless(parent):
                    found.add(parent)
                    waiting.append(parent)
        return found

    def has_number(self, ref: Ref, depth: int = 0) -> bool:
        """Whether it is or holds what could be a handle. A float never is."""
        if type(ref) is not tuple:
            return isinstance(ref, int | np.integer | str | bytes) and not isinstance(ref, bool)
        if ref[0] not in self.records or depth > 4:
            return False
        name, _, attributes, parts, payload = self.records[ref[0]]
        if name == "Array":
            return np.dtype(payload[0]).kind in "iu" and np.dtype(payload[0]).itemsize >= 4
        if name in CODE_KINDS or KINDS[name].is_generator:
            return False
        held = itertools.chain(
            parts[1::2] if name == "Dict" else parts, (attributes or {}).values()
        )
        return any(self.has_number(each, depth + 1) for each in itertools.islice(held, 100))

    def entries(self, key: int) -> dict[Any, Ref]:
        """Those of a dict."""
        name, _, _, parts, _ = self.records.get(key, UNKNOWN)
        return dict(zip(parts[::2], parts[1::2], strict=True)) if name == "Dict" else {}

    def numbers(self, ref: Ref) -> list[int] | None:
        """Sorted, if it is a whole number or a list of them."""
        name, _, _, parts, _ = self.records.get(ref[0], UNKNOWN) if type(ref) is tuple else UNKNOWN
        items = parts if name in ("List", "Tuple", "Set", "Deque") else [ref]
        is_numbers = all(type(each) is int or isinstance(each, np.integer) for each in items)
        return sorted(items) if is_numbers else None

    def strings(self, ref: Ref, depth: int = 0) -> Iterator[str]:
        """Itself, or those that it holds as a container."""
        if type(ref) is str:
            yield ref
        elif type(ref) is tuple and ref[0] in self.records and depth < 3:
            name, _, _, parts, _ = self.records[ref[0]]
            for part in parts[:100] if name in _CONTAINERS else ():
                yield from self.strings(part, depth + 1)
