"""Keeps the values that the trainer has from an env, or gave it, the same on both sides.

Each side has real objects of its own, so they behave as what they are. Each request and its reply
carry what has changed in them, until either side has let go of its copy.
"""

import collections
import itertools
import pickle
import sys
import zlib
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from leakfree_envs.processes.pickling import dumps
from leakfree_envs.recycling.state._walk import Walk, payload_size
from leakfree_envs.recycling.state.assembly import Assembly, Stranded
from leakfree_envs.recycling.state.code import is_importable
from leakfree_envs.recycling.state.graph import Graph
from leakfree_envs.recycling.state.kind import KINDS, Kind, Record, Ref, Taken
from leakfree_envs.recycling.state.records import UNKNOWN, Records, children
from leakfree_envs.recycling.state.sorting import ATOMS, kind_of
from leakfree_envs.recycling.state.values import Value

_LARGE = 4_000_000  # bytes: too much to compare at every step
_CONTAINERS = ("List", "Dict", "Tuple", "Set", "FrozenSet", "Deque", "ObjectArray")
_MOST_ROUTES = 200
_BATCH = 1 << 32  # numbers for the objects that one side meets in one request


class Statement(NamedTuple):
    """Attributes:
    serial: The trainer's count of them, from which both sides number new objects.
    resting: The loans that it leaves out, and that the reply need not cover.
    """

    serial: int
    resting: set[int]
    changed: Records
    released: set[int]
    values: list[Ref]


_SETTLED = Statement(0, set(), {}, set(), [])


class Remote(Kind):
    """It stays in the worker. The trainer gets a proxy."""


class Fixed(Value):
    """Code, or the like: it is sent once."""


class Ledger:
    """One side's. `objects` are by the numbers that both sides know them by."""

    def __init__(self, objects: dict[int, Any]) -> None:
        self.objects = objects
        self.resting: set[int] = set()  # which steps leave alone
        self._numbers: dict[int, int] = {}
        self._fixed: set[int] = set()  # which are never compared
        self._checksums: dict[int, int] = {}
        self._children: dict[int, list[int]] = {}
        self._new_numbers = itertools.count()

    def number(self, value: Any) -> int:
        if (number := self._numbers.get(id(value))) is None:
            number = self._numbers[id(value)] = next(self._new_numbers)
            self.objects[number] = value
        return number

    def sort(self, value: Any) -> Kind:
        raise NotImplementedError

    def _walk(self, elsewhere: set[int] | None = None) -> Walk:
        skipped = self._fixed if elsewhere is None else self._fixed | elsewhere
        return Walk(skipped, key=self.number, take=self._take)

    def _take(self, value: Any) -> tuple[Kind, Taken]:
        kind = self.sort(value)
        if kind.name == "Remote":
            return kind, (None, None, (), None)
        if kind.name == "Array" and id(base := value.base) in self._numbers:
            is_plain = isinstance(base, np.ndarray) and not kind_of(base).is_native
            kind = KINDS["View"] if is_plain and base.flags.forc and value.size else kind
        return kind, kind.take_to_lend(value)

    def _changes(self, values: Sequence[Any], *, is_full: bool) -> tuple[Records, list[Ref]]:
        if self._is_idle(is_full) and ATOMS.issuperset(map(type, values)):
            return {}, list(values)
        walk = self._walk()
        refs = [walk.add(value) for value in values]
        for number in list(self.objects):
            if is_full or number not in self.resting:
                walk.add(self.objects[number])
        return self._agree(walk), refs

    def _is_idle(self, is_full: bool) -> bool:
        return len(self.objects) <= (0 if is_full else len(self.resting))

    def _agree(self, walk: Walk) -> Records:
        changed = {}
        for number, record in walk.records.items():
            if (checksum := _checksum(record)) != self._checksums.get(number):
                self._checksums[number], changed[number] = checksum, record
                self._children[number] = [child for _, child in children(record)]
                if record[0] in ("Remote", "Fixed"):
                    self._fixed.add(number)
        if grown := [number for number in changed if number in self.resting]:
            self.resting |= self._reachable(grown)
        return changed

    def _apply(self, statement: Statement) -> list[Any]:
        if not (statement.changed or statement.released or tuple in map(type, statement.values)):
            return statement.values
        assembly = _Update(statement.changed, self.objects, self._make_remote)
        for number in statement.changed:
            try:
                assembly.build((number,))
            except Stranded:  # it holds something that a lost worker took with it
                continue
        arrived = statement.changed.keys() & self.objects.keys()
        self._numbers.update((id(self.objects[number]), number) for number in arrived)
        self._fixed.update(n for n in arrived if statement.changed[n][0] in ("Remote", "Fixed"))
        walk = self._walk(
            self.objects.keys() - arrived
        )  # our records may differ from theirs in trifles
        for number in arrived:
            walk.add(self.objects[number])
        self._agree(walk)
        try:
            return [assembly.build(ref) for ref in statement.values]
        except Stranded:
            raise ReferenceError(
                "that object stayed behind in a worker that was replaced"
            ) from None
        finally:
            self._release(statement.released)

    def _make_remote(self) -> Any:
        raise Stranded

    def _unheld(self, spared: Collection[int]) -> set[int]:
        """Those that nothing on this side refers to, but other such loans."""
        if len(spared) >= len(self.objects):
            return set()
        inside = collections.Counter(itertools.chain.from_iterable(self._children.values()))
        ours = _count_references({0: []}, 0)
        held = [n for n in self.objects if _count_references(self.objects, n) - ours > inside[n]]
        return self.objects.keys() - self._reachable([*held, *spared])

    def _reachable(self, numbers: list[int]) -> set[int]:
        found = set(numbers)
        for number in numbers:
            numbers += (new := set(self._children.get(number, ())) - found)
            found |= new
        return found

    def _release(self, numbers: set[int]) -> None:
        for number in numbers & self.objects.keys():
            self._numbers.pop(id(self.objects.pop(number)), None)
            self._checksums.pop(number, None)
            self._children.pop(number, None)
        self._fixed -= numbers
        self.resting -= numbers


class TrainersLedger(Ledger):
    """Args:
    proxy: Makes one for an object that stays in the worker.
    lends: What is given to the env stays tied to it. Otherwise the env gets a copy.
    follows: What is got from the env stays tied to it. Otherwise only until the next request.
    """

    def __init__(self, proxy: Callable[[], Any], *, lends: bool, follows: bool) -> None:
        super().__init__({})
        self._make_remote = proxy  # type: ignore[method-assign]
        self._lends, self._follows = lends, follows
        self._serial = 0
        self._unanswered = _SETTLED
        self.is_empty = True  # nothing is lent or owed
        self._large: set[int] = set()
        self._has_news = False  # a large loan was just handed over, perhaps to be changed

    def sort(self, value: Any) -> Kind:
        kind = kind_of(value)
        return kind if kind.is_lent and kind.name != "Class" else KINDS["Fixed"]

    def rest(self, value: Any) -> None:
        if id(value) in self._numbers:
            self.resting |= self._reachable([self._numbers[id(value)]])

    def statement(self, values: Sequence[Any] | None, request: str) -> Statement | None:
        """For a request. What a lost worker never answered is in the next one too."""
        is_a_read = request in ("get", "has") and not self._large
        is_full, owed = self._has_news or not (request == "step" or is_a_read), self._unanswered
        if values is None and self._is_idle(is_full) and not (owed.changed or owed.released):
            return None
        self._serial, self.is_empty = self._serial + 2, False
        self._new_numbers, known = itertools.count(self._serial * _BATCH), set(self.objects)
        try:
            changed, refs = self._changes(values or (), is_full=is_full)
        except BaseException:
            self._release(self.objects.keys() - known)
            raise
        released = self._unheld(() if is_full else self.resting)
        released -= {n for n in released if kind_of(self.objects[n]).shows_through(self.objects[n])}
        if not self._lends:
            released |= self.objects.keys() - known
        if not self._follows:
            released |= self.objects.keys() - self._fixed
        self._release(released)
        self._has_news = False
        self._unanswered = Statement(
            self._serial,
            set() if is_full else set(self.resting),
            owed.changed | changed,
            owed.released | released,
            refs,
        )
        self._rest_if_large(changed)
        return self._unanswered

    def receive(self, reply: Statement) -> list[Any]:
        self._unanswered = _SETTLED
        self._new_numbers = itertools.count(self._serial * _BATCH + _BATCH // 2)
        values = self._apply(reply)
        self._rest_if_large(reply.changed)
        self._has_news = any(type(ref) is tuple and ref[0] in self._large for ref in reply.values)
        self.is_empty = not self.objects
        return values

    def _rest_if_large(self, records: Records) -> None:
        if records and _size(records) > _LARGE:
            self._large |= records.keys()
        if self._large:
            self._large &= self.objects.keys()
            self.resting |= self._large


class WorkersLedger(Ledger):
    """`must_stay(object)` says whether its methods only work in this process."""

    def __init__(self, objects: dict[int, Any], must_stay: Callable[[Any], bool]) -> None:
        super().__init__(objects)
        self._must_stay = must_stay
        self._remote: set[int] = set()  # by id

    def start_over(self) -> None:
        """With the objects of an earlier worker, which the trainer may know otherwise."""
        self._numbers = {id(value): number for number, value in self.objects.items()}

    def sort(self, value: Any) -> Kind:
        kind = (
            KINDS["Array"]
            if type(value) is np.ndarray and kind_of(value).is_native
            else kind_of(value)
        )
        if kind.name in ("Class", "Module") or (kind.name == "Function" and is_importable(value)):
            return KINDS["Fixed"]
        is_remote = id(value) in self._remote or not kind.is_lent or self._must_stay(value)
        return KINDS["Remote"] if is_remote else kind

    def receive(self, statement: Statement) -> list[Any]:
        self._new_numbers = itertools.count((statement.serial + 1) * _BATCH)
        self.resting = statement.resting
        return self._apply(statement)

    def reply(self, statement: Statement, results: list[Any]) -> Statement:
        """It empties `results`, so that they count as held only if the env holds them."""
        known = set(self._checksums)
        self._find_remote(results)
        changed, refs = self._changes(results, is_full=False)
        results.clear()
        # A new view of the env's memory has no other holder, but can be written through.
        views = (
            [
                n
                for n in changed.keys() - known
                if getattr(self.objects[n], "base", None) is not None
            ]
            if any(r[0] in ("Array", "View") for r in changed.values())
            else []
        )
        proxied = [n for n in self._fixed if id(self.objects[n]) in self._remote]
        released = self._unheld({*views, *proxied, *self.resting})
        self._release(released)
        return Statement(statement.serial, set(), changed, released, refs)

    def _find_remote(self, results: list[Any]) -> None:
        """An object that holds one which must stay, stays too. A container is copied around it."""
        self._remote &= self._numbers.keys()
        unseen = [value for number, value in self.objects.items() if number not in self._checksums]
        if not unseen and all(type(each) in ATOMS or id(each) in self._numbers for each in results):
            return
        scout = Ledger({})
        scout.sort = self.sort  # type: ignore[method-assign]
        walk = scout._walk()
        for value in (*results, *unseen):
            walk.add(value)
        staying = [number for number, record in walk.records.items() if record[0] == "Remote"]
        for number in Graph(walk.records, 0, {}).holders(staying, lambda _: False):
            value, kind = scout.objects[number], walk.records[number][0]
            if (
                kind not in (*_CONTAINERS, "Array", "View")
                and self._numbers.get(id(value)) not in self._checksums
            ):
                self._remote.add(id(value))


def routes_into(reply: Statement, start: tuple[Any, ...]) -> dict[int, tuple[Any, ...]]:
    """To a result that `start` leads to, and to the nearest of the loans that it holds."""
    waiting = [(ref[0], start) for ref in reply.values if type(ref) is tuple]
    routes: dict[int, tuple[Any, ...]] = {}
    for number, route in waiting:
        if number in routes or number in reply.released or len(routes) >= _MOST_ROUTES:
            continue
        routes[number] = route
        kind, _, attributes, parts, _ = reply.changed.get(number, UNKNOWN)
        steps: list[tuple[Any, Ref]] = list((attributes or {}).items())
        if kind == "Dict":
            steps += (
                ((k,), v)
                for k, v in zip(parts[::2], parts[1::2], strict=True)
                if type(k) is not tuple
            )
        elif kind in ("List", "Tuple", "Deque"):
            steps += (((index,), ref) for index, ref in enumerate(parts))
        waiting += ((ref[0], (*route, step)) for step, ref in steps if type(ref) is tuple)
    return routes


class _Update(Assembly):
    def __init__(self, records: Records, objects: dict[int, Any], proxy: Any) -> None:
        super().__init__(records, objects)
        self._proxy = proxy
        self._known = set(objects)

    def _make(self, key: int) -> Any:
        return self._proxy() if self._records[key][0] == "Remote" else super()._make(key)

    def _fill_now(self, own: Any, key: int) -> None:
        name, *_, payload = self._records[key]
        kind = KINDS[name]
        if name in ("Remote", "Fixed") or type(own).__name__ == "RemoteObject":
            return
        if key in self._known and isinstance(kind, Value):
            if dumps(own) != payload:
                kind.overwrite(own, payload)
            return
        if key in self._known and name == "Array" and own.shape != payload[1]:
            own.resize(payload[1], refcheck=False)
        super()._fill_now(own, key)


def _checksum(record: Record) -> int:
    arrays: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(record, 5, buffer_callback=arrays.append)
    return hash((pickled, *(zlib.crc32(array.raw()) for array in arrays)) if arrays else pickled)


def _count_references(objects: dict[int, Any], number: int) -> int:
    return sys.getrefcount(objects[number])


def _size(records: dict[int, Record]) -> int:
    return sum(500 + 100 * len(record[3]) + payload_size(record[4]) for record in records.values())
