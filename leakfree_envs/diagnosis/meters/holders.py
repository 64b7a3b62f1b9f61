"""Which types of object grow, and who holds them: the difference between two walks of the heap.

Like `heap_walk`, it needs only the standard library.
"""

import _thread
import array
import collections
import contextlib
import functools
import gc
import itertools
import os
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

from .heap_walk import NATIVE, Budget, HeapWalk, describe, steps
from .tensors import graph_number, is_tensor, links_back

_COUNTING_SHARE = 0.7  # of the budget, the walk's included
_ENTRIES_WEIGHED = 24
_PARTS_WEIGHED = 20_000
_FEWEST_ENTRIES = 3
_HEAP_TYPE = 1 << 9  # the flag of a type that is not built in
_LEAST_VIEWED = 4096  # bytes
_KEPT = 12  # types, and holders
_WITH_GRAPH = ", with its graph"

T = TypeVar("T")
Json = dict[str, Any]
Sizes = collections.Counter[str]


class Census:
    """Counts the heap now, so that `growth()` can tell what has been added.

    It refers to none of the program's objects. `roots` are names to prefer in paths.
    """

    def __init__(self, roots: Mapping[str, object] | None = None) -> None:
        self._before = _look(roots, [], _Count)

    def growth(self, roots: Mapping[str, object] | None = None) -> Json:
        """`holders` and `types`, largest first, and whether the walks were `complete`."""
        before = self._before
        ours = [self, before, vars(before), *vars(before).values()]
        return _look(roots, ours, functools.partial(_compare, before))


def worth_telling(found: Json, leaked: float) -> Json:
    """The holders and types in `found` that bear on a growth of `leaked` bytes."""
    holders = [holder for holder in found["holders"] if holder["bytes"] >= leaked / 20]
    if sum(holder["bytes"] for holder in holders) < leaked / 2:  # the rest may hide behind these
        holders += [h for h in found["holders"] if h["opaque"] and h not in holders]
        # Their sizes can't rank them. What is in no growing container may only be in use just now.
        holders.sort(key=lambda holder: holder["opaque"] and not holder["container"])
    held = {name for holder in holders for name in holder["types"]}
    kinds = [k for k in found["types"] if k["bytes"] >= leaked / 20 or k["type"] in held]
    fields = ("path", "count", "bytes", "garbage", "capacity", "habit")
    return {"holders": [{f: h[f] for f in fields} for h in holders[:5]], "types": kinds[:5]}


class _Count:
    """What is worth remembering of a walk."""

    def __init__(self, walk: HeapWalk, budget: Budget) -> None:
        self.complete = walk.complete
        self.ids = array.array("Q", walk.places)
        self.counts: Sizes = collections.Counter()
        self.sizes: Sizes = collections.Counter()
        self.lengths: dict[int, int] = {}
        self.last_entries: dict[int, int] = {}
        self.graphs: dict[int, int] = {}  # the number of each tensor's node, by its place
        counts, sizes, kind_of = self.counts, self.sizes, walk.kinds.of
        for place, thing in enumerate(walk.objects):
            name, container, size, _, opaque = kind_of(thing)
            counts[name] += 1
            sizes[name] += size(thing)
            if container not in (None, tuple, frozenset) and container.__len__(thing) > 1:
                self.lengths[id(thing)] = container.__len__(thing)
                self.last_entries[id(thing)] = _last_entry(container, thing)
            if opaque and is_tensor(thing) and (number := graph_number(thing.grad_fn)) is not None:
                self.graphs[place] = number
            if place and not place % 4096 and budget.is_spent(_COUNTING_SHARE):
                self.complete = False
                break
        self.garbage = None if walk.garbage is None else set(map(id, walk.garbage))


def _compare(before: _Count, walk: HeapWalk, budget: Budget) -> Json:
    after = _Count(walk, budget)
    holders = _containers(before, after, walk, budget)
    counts: Sizes = sum((holder.pop("counts") for holder in holders), collections.Counter())
    sizes: Sizes = sum((holder.pop("sizes") for holder in holders), collections.Counter())
    holders += _lengthening_graph(before, after, walk)
    if complete := before.complete and after.complete:
        explained = sizes
        counts, sizes = after.counts - before.counts, after.sizes - before.sizes
        for name, size in sizes.most_common(3):
            is_open = size > 2 * explained[name] and size >= sizes.total() / 10
            if is_open and not budget.is_spent():
                _add_holder_of(name, counts[name], size, holders, before, walk)
    if walk.garbage and before.garbage is not None and not budget.is_spent():
        # Importing leaves garbage too, which is no growth.
        holders += _garbage(walk, [one for one in walk.garbage if id(one) not in before.garbage])
    return {
        "holders": sorted(holders, key=lambda holder: -holder["bytes"])[:_KEPT],
        "types": [
            {"type": name, "count": round(counts[name]), "bytes": round(size)}
            for name, size in sizes.most_common(_KEPT)
        ],
        "complete": complete,
    }


def _holder(path: str, count: float, size: float, types: list[str], **fields: Any) -> Json:
    usual = {"garbage": False, "capacity": None, "opaque": False, "container": False}
    usual |= {"habit": None}
    return {"path": path, "count": count, "bytes": round(size), "types": types, **usual, **fields}


def _containers(before: _Count, after: _Count, walk: HeapWalk, budget: Budget) -> list[Json]:
    """Those that have gained entries and kept the old ones. Alike ones count together."""
    gains: dict[str, list[tuple[int, int]]] = {}
    for key, length in after.lengths.items():
        if length > (old := before.lengths.get(key, length)) and not budget.is_spent():
            place = walk.places[key]
            thing = walk.objects[place]
            kind = walk.kinds.of(thing)
            is_weak = issubclass(type(_newest(kind.container, thing)[0][-1]), weakref.ref)
            if not is_weak and _still_has(kind.container, thing, old, before.last_entries[key]):
                path = f"{walk.path(place)} ({kind.name})"
                gains.setdefault(path, []).append((length - old, place))
    totals = {path: sum(gain for gain, _ in group) for path, group in gains.items()}
    return [
        _container(path, totals[path], walk, max(gains[path])[1])
        for path in sorted(totals, key=totals.__getitem__, reverse=True)
        if totals[path] >= _FEWEST_ENTRIES and not budget.is_spent()
    ]


def _lengthening_graph(before: _Count, after: _Count, walk: HeapWalk) -> list[Json]:
    """A new tensor whose graph reaches back to before the first walk, as a running sum's does."""
    then = max(before.graphs.values(), default=0)
    newest = sorted(after.graphs, key=after.graphs.__getitem__)[-_ENTRIES_WEIGHED:]
    for place in sorted(newest):
        if (links := links_back(walk.objects[place], then)) >= _ENTRIES_WEIGHED:
            path = f"{walk.path(place)} → Tensor{_WITH_GRAPH}"
            return [_holder(path, links, 0, ["Tensor"], opaque=True, container=True, habit="graph")]
    return []


def _last_entry(container: Any, thing: Any) -> int:
    return 0 if container is set else id(next(container.__reversed__(thing)))


def _still_has(container: Any, thing: Any, old_length: int, last_entry: int) -> bool:
    """A rollout's list that was emptied and has been filled further is no holder."""
    if _last_entry(container, thing) == last_entry:
        return True
    gain = container.__len__(thing) - old_length
    return id(next(itertools.islice(container.__reversed__(thing), gain, None))) == last_entry


def _container(path: str, gain: int, walk: HeapWalk, place: int) -> Json:
    """Sized by what each of its newest entries adds to the one before."""
    thing = walk.objects[place]
    container = walk.kinds.of(thing).container
    newest = _newest(container, thing)
    seen: set[int] = set()
    _, *parts = [_reach(walk, entry, place, seen) for entry in reversed(newest)]
    counts: Any = collections.Counter()
    sizes: Any = collections.Counter()
    for part in itertools.chain(*parts):
        kind = walk.kinds.of(part)
        counts[kind.name] += gain / len(parts)
        sizes[kind.name] += kind.size(part) * gain / len(parts)
    kind = walk.kinds.of(thing)
    sizes[kind.name] += kind.size(thing) * min(gain / container.__len__(thing), 1)

    entry = newest[0][-1]
    told, habit = describe(entry), None
    is_array = told == "ndarray" or (is_tensor(entry) and not entry.is_sparse)
    if is_tensor(entry) and not entry.is_leaf:
        told, habit = told + _WITH_GRAPH, "graph"
    elif is_array and sizes.total() / gain > 4 * entry.nbytes + _LEAST_VIEWED:
        told, habit = f"{told}, a view of a larger one", "view"
    return _holder(
        f"{path} → {told}",
        gain,
        sizes.total(),
        [walk.kinds.of(entry).name],
        capacity=collections.deque.maxlen.__get__(thing)
        if container is collections.deque
        else None,
        opaque=any(walk.kinds.of(part).opaque for part in itertools.chain(*parts)),
        container=True,
        habit=habit,
        counts=counts,
        sizes=sizes,
    )


def _newest(container: Any, thing: Any) -> list[list[Any]]:
    """Some of the last entries, last first. Those of a dict are a key and a value."""
    if container is dict:
        entries: Iterator[Any] = reversed(dict.items(thing))
    else:
        entries = zip((set.__iter__ if container is set else container.__reversed__)(thing))
    return list(map(list, itertools.islice(entries, _ENTRIES_WEIGHED + 1)))


def _reach(walk: HeapWalk, starts: list[Any], beyond: int, seen: set[int]) -> list[Any]:
    """What `starts` lead to, less what is in `seen` and what the walk met before `beyond`."""
    reached: list[Any] = []
    pending, most = list(starts), len(seen) + max(_PARTS_WEIGHED, len(starts))
    while pending and len(seen) < most:
        thing = pending.pop()
        is_ours = id(thing) not in seen and walk.places.get(id(thing), sys.maxsize) > beyond
        if is_ours and not issubclass(type(thing), type):
            seen.add(id(thing))
            reached.append(thing)
            kind = walk.kinds.of(thing)
            if not kind.container or kind.container.__len__(thing) <= _PARTS_WEIGHED:
                pending += kind.parts(thing)
    return reached


def _add_holder_of(
    name: str, count: int, size: int, holders: list[Json], before: _Count, walk: HeapWalk
) -> None:
    """For growth that is in no list: a chain, a buffer that is extended, what native code holds."""
    wanted = {key for key, kind in walk.kinds.items() if kind.name == name}
    instances = {id(thing): thing for thing in walk.objects if id(type(thing)) in wanted}
    typical = max(instances.values(), key=lambda thing: walk.kinds.of(thing).size(thing))
    if count >= _FEWEST_ENTRIES or walk.kinds.of(typical).size(typical) < size / 2:
        for key in before.ids:
            instances.pop(key, None)
        if len(instances) < _FEWEST_ENTRIES:
            return
        typical = list(instances.values())[len(instances) // 2]
    if issubclass(type(typical), weakref.ref):  # it follows what is held elsewhere
        return
    path = walk.path(walk.places[id(typical)])
    start = path.partition("…")[0]
    is_saved_tensor = path.startswith(NATIVE) and is_tensor(typical)
    for holder in holders:
        is_its_entry = path == f"{holder['path'].partition(' (')[0]}[…]"
        # A graph keeps its inputs from C++, where the walk can't follow.
        if is_its_entry or (is_saved_tensor and holder["habit"] == "graph"):
            holder["bytes"] = max(holder["bytes"], size)
            return
        if "…" in path and holder["path"].partition("…")[0] == start:  # one chain, another type
            holder["bytes"] += size
            holder["types"].append(name)
            return
    opaque = walk.kinds.of(typical).opaque
    if not path.endswith(told := describe(typical)):
        path += f" → {told}"
    holders.append(_holder(path, count, size, [name], opaque=opaque))


def _garbage(walk: HeapWalk, garbage: list[Any]) -> list[Json]:
    """As one holder, named by the type with most bytes, and by a cycle that keeps one of them."""
    if not garbage:
        return []
    owners: dict[int, Any] = {}
    members = {id(thing): thing for thing in walk.garbage or ()}
    sizes: Sizes = collections.Counter()
    largest: dict[str, tuple[int, Any]] = {}
    reached = list(garbage)
    for thing in reached:
        kind = walk.kinds.of(thing)
        sizes[kind.name] += (size := kind.size(thing))
        if size > largest.get(kind.name, (-1, None))[0]:
            largest[kind.name] = size, thing
        for part in kind.parts(thing) if len(reached) < 10 * _PARTS_WEIGHED else ():
            if id(part) not in owners and id(part) not in walk.places:
                owners[id(part)] = thing
                if not gc.is_tracked(part):  # the collector doesn't list arrays and the like
                    reached.append(part)

    [(name, _)] = sizes.most_common(1)
    thing, climbed = largest[name][1], set()
    while id(thing) not in climbed and id(thing) in owners:
        climbed.add(id(thing))
        thing = owners[id(thing)]
    path = f"garbage in cycles: {_cycle(thing, members)}, with {name}"
    return [_holder(path, len(garbage), sizes.total(), [name], garbage=True, habit="garbage")]


def _cycle(start: Any, members: Mapping[int, Any]) -> str:
    """The shortest way from `start` back to itself, told from an object that has a class."""
    came_from: dict[int, Any] = {}
    pending = [start]
    for thing in itertools.takewhile(lambda _: id(start) not in came_from, pending):
        for part in gc.get_referents(thing):
            if id(part) in members and id(part) not in came_from:
                came_from[id(part)] = thing
                pending.append(part)
    if id(start) not in came_from:
        return describe(start)
    ring = [came_from[id(start)]]
    while ring[-1] is not start:
        ring.append(came_from[id(ring[-1])])
    ring.reverse()
    first = max(range(len(ring)), key=lambda index: _has_a_class(ring[index]))
    ring = ring[first:] + ring[: first + 1]
    return f"{describe(ring[0])}{steps(ring[:64])} → {describe(ring[0])}"


def _has_a_class(thing: object) -> bool:
    return bool(type.__dict__["__flags__"].__get__(type(thing)) & _HEAP_TYPE)


def _look(
    roots: Mapping[str, object] | None, ours: list[Any], read: Callable[[HeapWalk, Budget], T]
) -> T:
    """Walk the heap and `read` the walk, without letting go of the GIL.

    Were the program to run, our references would break its resizing of tuples and arrays, and we
    could be the last to let go of something that must be freed on its own thread.
    """
    outcome: Future[T] = Future()

    def alone() -> None:
        collects, budget = gc.isenabled(), Budget()
        gc.disable()
        try:
            with contextlib.closing(HeapWalk(roots or {}, ours, budget)) as walk:
                found = read(walk, budget)
            outcome.set_result(found)
        except BaseException as error:
            outcome.set_exception(RuntimeError(repr(error)))  # its traceback would hold objects
        finally:
            if collects:
                gc.enable()
            _restore_interval()

    _usual_interval[:] = [sys.getswitchinterval()]
    sys.setswitchinterval(Budget.SECONDS + 2)
    try:
        # Only when the GIL passes to another thread do those that wait take up the new interval.
        _thread.start_new_thread(alone, ())
        return outcome.result()
    finally:
        _restore_interval()


def _restore_interval() -> None:
    if _usual_interval and sys.getswitchinterval() > Budget.SECONDS:  # or the program has set it
        sys.setswitchinterval(_usual_interval[0])
    _usual_interval.clear()


_usual_interval: list[float] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restore_interval)
