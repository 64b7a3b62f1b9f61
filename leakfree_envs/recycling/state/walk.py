"""Takes a graph of objects apart into flat records, one for each object."""

import collections
import itertools
import sys
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from leakfree_envs.recycling.state.code import Globals
from leakfree_envs.recycling.state.kind import KINDS, Kind, Taken
from leakfree_envs.recycling.state.origins import module_of
from leakfree_envs.recycling.state.sorting import ATOMS, kind_of

# An atom as it is, or the key of another object alone in a tuple.
Ref = Any
# The name of its kind, and what `Kind.take` gave, with a ref in the place of each object.
Record = tuple[str, Ref, dict[str, Ref] | None, list[Ref], Any]
Records = dict[int, Record]

DEEPEST = 60  # levels of recursion, after which an object waits for its turn
_OBJECT_BYTES, _ATOM_BYTES = 200, 32  # about what each takes in memory
_SAMPLE = 8  # items, from which a container's size is estimated
_TEXTS = (str, bytes)


class TooLarge(Exception):
    """A walk has passed its limit."""


def key_of(value: Any) -> int:
    # No object has an odd address.
    return id(value.values) + 1 if type(value) is Globals else id(value)


class Walk:
    """It holds every object that it has met, so that no two have the same key.

    Args:
        elsewhere: The keys of objects that another walk records.
        limit: The bytes at which it gives up.
    """

    def __init__(self, elsewhere: Container[int] = (), limit: float = float("inf")) -> None:
        self.records: Records = {}
        self.objects: dict[int, Any] = {}
        self.size = 0
        self._elsewhere = elsewhere
        self._limit = limit
        self._depth = 0
        self._waiting: list[tuple[int, Any]] = []

    def add(self, value: Any) -> Ref:
        ref = self._ref(value)
        while self._waiting:
            self._record(*self._waiting.pop())
        return ref

    def _ref(self, value: Any) -> Ref:
        if (cls := type(value)) in ATOMS:
            self.size += len(value) if cls is bytes or cls is str else _ATOM_BYTES
            return value
        key = self._key(value)
        if key not in self.objects and key not in self._elsewhere:
            self.objects[key] = value
            if self._depth < DEEPEST:
                self._record(key, value)
            else:
                self._waiting.append((key, value))
        return (key,)

    _key: Callable[[Any], int] = staticmethod(key_of)

    def _record(self, key: int, value: Any) -> None:
        kind, (cls, attributes, parts, payload) = self._take(value)
        self.size += _OBJECT_BYTES + (0 if payload is None else payload_size(payload))
        if self.size + _ATOM_BYTES * len(parts) > self._limit:
            raise TooLarge
        self._depth += 1
        self.records[key] = (
            kind.name,
            cls and self._ref(cls),
            attributes and self._attribute_refs(value, attributes),
            self._part_refs(value, parts) if parts else [],
            payload,
        )
        self._depth -= 1

    def _take(self, value: Any) -> tuple[Kind, Taken]:
        kind = kind_of(value)
        if kind.name == "Array" and self._is_view(value):
            kind = KINDS["View"]
        return take(kind, value)

    def _is_view(self, array: Any) -> bool:
        """A small window on a large array that nothing else here holds is better off as a copy."""
        base = array.base
        if not isinstance(base, np.ndarray) or not (base.flags.forc and array.size):
            return False
        key = self._key(base)
        return (
            key in self.objects or key in self._elsewhere or base.nbytes <= 4 * array.nbytes + 999
        )

    def _attribute_refs(self, holder: Any, attributes: dict[str, Any]) -> dict[str, Ref]:
        ref = self._ref
        return {name: ref(value) for name, value in attributes.items()}

    def _part_refs(self, holder: Any, parts: Any) -> list[Ref]:
        if len(parts) > _SAMPLE and (classes := set(map(type, parts))) <= ATOMS:
            has_text = not classes.isdisjoint(_TEXTS)
            self.size += sum(map(sys.getsizeof, parts)) if has_text else _ATOM_BYTES * len(parts)
            return list(parts)
        return list(map(self._ref, parts))


def take(kind: Kind, value: Any) -> tuple[Kind, Taken]:
    try:
        return kind, kind.take(value)
    except Exception as error:
        return KINDS["Refused"], (None, None, (), f"{type(value).__name__}: {error}")


class Refused(Kind):
    """It would not be taken apart. Its payload says why."""

    is_native, is_pinned, is_lent = True, True, False


def payload_size(payload: Any) -> int:
    data = payload[-1] if type(payload) is tuple and payload else payload
    if type(data) is bytes:
        return len(data)
    return data.raw().nbytes if type(data).__name__ == "PickleBuffer" else 0


def children(record: Record) -> Iterator[tuple[str | int, int]]:
    """The place and key of each object that it refers to. A dict's values are placed by key."""
    kind, cls, attributes, parts, _ = record
    if cls:
        yield "__class__", cls[0]
    for name, ref in (attributes or {}).items():
        if type(ref) is tuple:
            yield name, ref[0]
    for index, ref in enumerate(parts):
        if type(ref) is tuple:
            is_keyed = kind == "Dict" and index % 2 and type(parts[index - 1]) is not tuple
            yield f"[{parts[index - 1]!r}]" if is_keyed else index, ref[0]


def paths(records: Mapping[int, Record], root: int) -> dict[int, str]:
    """The shortest way to each object, written much as in Python."""
    found, queue = {root: ""}, collections.deque([root])
    while queue:
        if (key := queue.popleft()) not in records:
            continue
        for place, child in children(records[key]):
            if child in found:
                continue
            kind, *_, payload = records.get(child, ("", None))
            if kind == "Class":  # these keep their names, whichever way they are met first
                found[child] = ".".join(payload)
            elif kind == "GlobalVariables" and payload[1]:
                found[child] = payload[0]
            elif isinstance(place, int):
                found[child] = f"{found[key]}[{place}]"
            else:
                found[child] = found[key] + "." * bool(found[key] and place[0] != "[") + place
            queue.append(child)
    return found


def describe(records: Mapping[int, Record], key: int, attribute: object = None) -> str:
    """For the user: the nearest attribute that is or holds it, such as `Maze.levels`."""
    seen = {key}
    while attribute is None or records[key][0] in ("Dict", "Cell"):
        found = (
            (k, p)
            for k, r in records.items()
            for p, child in children(r)
            if child == key and k not in seen
        )
        if (holder := next(found, None)) is None:
            return str(attribute or "an object")
        key, place = holder
        seen.add(key)
        attribute = place if isinstance(place, str) and place[0] != "[" else None
    kind, cls, _, _, payload = records[key]
    if kind in ("Class", "GlobalVariables"):
        return f"{payload[kind == 'Class']}.{attribute}"
    owner = records[cls[0]][4][1].rpartition(".")[2] if cls and cls[0] in records else ""
    return f"{owner}.{attribute}".lstrip(".")


class Weight(NamedTuple):
    size: float
    objects: float


def weigh(value: Any, elsewhere: Container[int]) -> Weight:
    """An estimate from samples, which takes the same time whatever the size."""
    seen: set[int] = set()

    def of(value: Any, depth: int) -> Weight:
        if type(value) in ATOMS:
            is_new = type(value) in _TEXTS and id(value) not in seen
            seen.add(id(value))
            return Weight(_ATOM_BYTES + (len(value) if is_new else 0), 0)
        if (
            id(value) in seen
            or (depth and id(value) in elsewhere)
            or depth > 12
            or len(seen) > 2000
        ):
            return Weight(8, 0)
        seen.add(id(value))
        size, count, sample = _look_into(value)
        weights = [of(each, depth + 1) for each in sample]
        # What comes up twice in a sample is shared by all, and counts once.
        is_shared = len(set(map(id, sample))) < len(sample) and count > len(sample)
        scale = 1 if is_shared or not sample else count / len(sample)
        inside = scale * sum(weight.size for weight in weights) + 8 * count * is_shared
        return Weight(size + inside, 1 + scale * sum(weight.objects for weight in weights))

    return of(value, 0)


def _look_into(value: Any) -> tuple[int, int, list[Any]]:
    """Its own bytes, how many objects it holds, and some of those."""
    kind = kind_of(value).name
    if kind == "Array":
        return _OBJECT_BYTES + value.nbytes, 0, []
    if kind in ("Tensor", "ByteArray"):
        return (value.nbytes if kind == "Tensor" else len(value)), 0, []
    if kind in ("List", "Deque", "Set", "Dict", "Tuple") and module_of(type(value)) in (
        "builtins",
        "collections",
    ):
        count, ends = len(value), itertools.islice
        if kind in ("List", "Tuple"):
            return _OBJECT_BYTES, count, list(value[:: count // _SAMPLE | 1][-2 * _SAMPLE :])
        if count > 2 * _SAMPLE:
            items = value.items() if kind == "Dict" else value
            some = [
                *ends(items, _SAMPLE),
                *(() if kind == "Set" else ends(reversed(items), _SAMPLE)),
            ]
            if kind == "Dict":
                return _OBJECT_BYTES, 2 * count, [each for pair in some for each in pair]
            return _OBJECT_BYTES, count, some
    if kind in ("Class", "Function", "Module", "GlobalVariables"):
        return 0, 0, []
    _, attributes, parts, payload = take(kind_of(value), value)[1]
    held = [*(attributes or {}).values(), *parts]
    return _OBJECT_BYTES + payload_size(payload), len(held), held[:: len(held) // 200 + 1]
