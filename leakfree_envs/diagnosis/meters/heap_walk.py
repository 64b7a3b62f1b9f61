"""A breadth-first walk of Python's objects, which knows the shortest way to each.

It runs none of the program's code. It needs only the standard library, since `leakfree watch`
loads it into programs whose Python may lack this package.
"""

import array
import collections
import contextlib
import gc
import inspect
import itertools
import os
import sys
import threading
import time
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from .tensors import is_tensor, tensor_sizer
from .tracing import is_ours, is_users

MOST_OBJECTS = 1_000_000
NATIVE = "native code"
_MOST_BLOCKS = 4_000_000  # past this, even a list of all objects is too large to ask for
_WALKING_SHARE = 0.45  # of the budget. The rest is for counting and naming.
_LONG = 10_000  # entries. Longer containers come last, so that none crowds out the rest.
_HEAD_START = 3  # steps from the user's variables, so that a walk that is cut short has those
_STEPS_SHOWN = 8
_KEYS_SHOWN_UP_TO = 32  # entries. In a larger dict the keys are data, not names.
_CONTAINERS = (list, dict, set, collections.deque, tuple, frozenset)

_Scope = tuple[int, str, dict[str, Any]]


class Budget:
    """The time for one look at the heap: so much of the processor's, and so much of the clock's."""

    CPU_SECONDS, SECONDS = 4.0, 15.0

    def __init__(self) -> None:
        self._cpu, self._clock = time.thread_time(), time.monotonic()

    def is_spent(self, share: float = 1.0) -> bool:
        cpu, clock = time.thread_time() - self._cpu, time.monotonic() - self._clock
        return max(cpu / self.CPU_SECONDS, clock / self.SECONDS) > share


class Kind(NamedTuple):
    """How to treat the instances of one type.

    Attributes:
        container: The built-in container that it derives from, whose methods are safe to call.
        parts: Gives the objects that an instance refers to.
        opaque: Whether an instance may own native memory that `size` can't see.
    """

    name: str
    container: Any
    size: Callable[[Any], int]
    parts: Callable[[Any], list[Any]]
    opaque: bool


class Kinds(dict[int, Kind]):
    """By the id of the type: to hash a class may run its metaclass's code."""

    def __init__(self) -> None:
        self._tensor_size = tensor_sizer()

    def of(self, thing: object) -> Kind:
        if not (kind := self.get(id(cls := type(thing)))):
            kind = _kind(cls)
            self[id(cls)] = kind = (
                kind._replace(size=self._tensor_size) if is_tensor(thing) else kind
            )
        return kind


class HeapWalk:
    """Starts from `roots`, every module's globals and every running frame.

    No other thread may run until `close()`, since it refers to objects that are half built.

    Attributes:
        objects: Those that are in use, nearest first.
        places: The index in `objects` by id; -1 for what is never entered, such as modules.
        garbage: Objects that only reference cycles keep; None if they were not sought.
        complete: Whether it reached everything.
    """

    def __init__(self, roots: Mapping[str, object], ignored: list[Any], budget: Budget) -> None:
        frames = list(_frames())  # first, since it needs the only reference to each f_locals
        everything = gc.get_objects() if sys.getallocatedblocks() < _MOST_BLOCKS else []
        self.kinds = Kinds()
        self.objects: list[Any] = []
        self.places = dict.fromkeys(
            map(id, (self, vars(self), budget, ignored, roots, frames, *ignored)), -1
        )
        self.garbage: list[Any] | None = None
        self.complete = is_listed = bool(everything)
        self._parents = array.array("l")
        self._root_names: dict[int, str] = {}
        self._budget = budget
        self._next = 0
        self._long_ones: collections.deque[int] = collections.deque()

        near, far = self._scopes(frames)
        self._enter(itertools.chain(roots.items(), _variables(near)), depth=_HEAD_START)
        self._enter(_variables(far))
        if budget.is_spent(_WALKING_SHARE):
            self.complete = False
            return
        orphans = [thing for thing in everything if id(thing) not in self.places]
        del everything
        if is_listed and len(orphans) < MOST_OBJECTS:
            self._sort_unreached(orphans)
        else:
            self.complete = False

    def close(self) -> None:
        """Let go of the program's objects now: the walk itself may be part of a cycle."""
        self.objects.clear()
        self.garbage = None
        self.places.clear()

    def path(self, place: int) -> str:
        """As it would be typed, such as `train.py: stats.losses`."""
        places = [place]
        while self._parents[places[-1]] >= 0:
            places.append(self._parents[places[-1]])
        chain = [self.objects[index] for index in places[: -8 * _STEPS_SHOWN : -1]]
        name = self._root_names[places[-1]]
        if name == NATIVE:
            name = f"{NATIVE}: {describe(chain[0])}"
        return name + steps(chain) + ("…" if len(chain) < len(places) else "")

    def _scopes(self, frames: list[_Scope]) -> tuple[list[_Scope], list[_Scope]]:
        """The user's modules and all running functions; and then the libraries' modules."""
        scopes = list(frames)
        for name, module in list(sys.modules.items()):
            if issubclass(type(module), types.ModuleType):
                variables = _attributes(module)
                self.places[id(module)] = self.places[id(variables)] = -1
                file = variables.get("__file__")
                own = is_users(file) if type(file) is str else name == "__main__"
                label = os.path.basename(file) if own and file else name
                scopes.append((0 if own else 2, label, variables))
        scopes.sort(key=lambda scope: scope[0])
        return [s for s in scopes if s[0] != 2], [s for s in scopes if s[0] == 2]

    def _enter(self, roots: Iterable[tuple[str, object]], depth: int | None = None) -> None:
        """Add `roots`, and go on from where the walk had got to: `depth` steps, or to the end."""
        objects, places, parents, kind_of = self.objects, self.places, self._parents, self.kinds.of
        for count, (name, thing) in enumerate(roots, start=1):
            if not count % 4096 and self._budget.is_spent(_WALKING_SHARE):
                self.complete = False
                return
            if id(thing) not in places:
                self._root_names[len(objects)] = name
                places[id(thing)] = len(objects)
                objects.append(thing)
                parents.append(-1)

        place, level_end, long_ones = self._next, len(objects), self._long_ones
        while place < len(objects) or long_ones:
            if depth is not None and place == level_end:
                depth, level_end = depth - 1, len(objects)
                if not depth or place == level_end:
                    break
            is_put_off = place == len(objects)
            parent = long_ones.popleft() if is_put_off else place
            place += not is_put_off
            thing = objects[parent]
            kind = kind_of(thing)
            if kind.container and (length := kind.container.__len__(thing)) > _LONG:
                if not is_put_off:
                    long_ones.append(parent)
                    continue
                if length > (MOST_OBJECTS - len(objects)) / 2:
                    self.complete = False
                    continue
            for part in kind.parts(thing):
                if (key := id(part)) not in places:
                    places[key] = len(objects)
                    objects.append(part)
                    parents.append(parent)
            if len(objects) > MOST_OBJECTS or (
                (is_put_off or not place % 256) and self._budget.is_spent(_WALKING_SHARE)
            ):
                self.complete = False
                break
        self._next = place

    def _sort_unreached(self, orphans: list[Any]) -> None:
        """What no variable leads to is native code's if more refers to it than the others do."""
        orphans.append([])  # shows how many references are this function's own
        inner = collections.Counter(map(id, gc.get_referents(*orphans)))
        counts = list(map(sys.getrefcount, orphans))
        held = [
            orphan
            for orphan, count in zip(orphans, counts, strict=True)
            if count - counts[-1] > inner[id(orphan)]
        ]
        orphans.pop()
        unreached = {id(orphan): orphan for orphan in orphans}
        reached = held
        while reached:
            reached = [unreached.pop(id(thing)) for thing in reached if id(thing) in unreached]
            reached = gc.get_referents(*reached)
        self.garbage = list(unreached.values())
        if self.complete:  # otherwise most of them are only what the walk didn't get to
            self._enter((NATIVE, thing) for thing in held)


def _variables(scopes: list[_Scope]) -> Iterator[tuple[str, object]]:
    for _, label, variables in scopes:
        for name, value in list(variables.items()):
            if type(name) is str:
                yield f"{label}: {name}", value


def describe(thing: object) -> str:
    """Its type; for a function, also where it is written."""
    if type(thing) is types.MethodType:
        thing = thing.__func__
    if type(thing) is types.FunctionType:
        code = thing.__code__
        return f"{thing.__qualname__} ({os.path.basename(code.co_filename)}:{code.co_firstlineno})"
    return _name(type(thing))


def steps(chain: list[Any]) -> str:
    """The attributes and indices that lead from the first object to the last."""
    words = []
    in_attributes = False
    for parent, child in itertools.pairwise(chain):
        if in_attributes:
            words.append(f".{_key_of(parent, child) or '…'}")
        in_attributes, named = False, in_attributes
        if not named:
            in_attributes = child is _attributes(parent)
            words += [] if in_attributes else [_step(parent, child)]
    runs = [(word, len(list(run))) for word, run in itertools.groupby(words)]
    told = [word * count if count <= 2 else f"{word}{word}…" for word, count in runs]
    return "".join(told[:_STEPS_SHOWN]) + ("…" if len(told) > _STEPS_SHOWN else "")


def _step(parent: Any, child: object) -> str:
    if name := _key_of(_attributes(parent), child):
        return f".{name}"
    for ancestor in _ancestors(type(parent)):
        for name, member in _attributes(ancestor).items():
            if type(member) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError, TypeError):
                    if member.__get__(parent) is child:
                        return f".{name}"
    if issubclass(type(parent), dict) and dict.__len__(parent) <= _KEYS_SHOWN_UP_TO:
        key = _key_of(parent, child)
        return f"[{key!r:.40}]" if key else "[…]"
    if type(parent) is types.CellType:
        return ".cell_contents"
    return "[…]" if issubclass(type(parent), _CONTAINERS) else f".<{_name(type(child))}>"


def _key_of(mapping: Any, value: object) -> str:
    items = dict.items(mapping) if issubclass(type(mapping), dict) else mapping.items()
    return next((key for key, item in items if item is value and type(key) is str), "")


def _attributes(thing: object) -> Any:
    """`vars(thing)`, past any `__getattr__` or property."""
    if issubclass(type(thing), type):
        return gc.get_referents(type.__dict__["__dict__"].__get__(thing))[0]
    for ancestor in _ancestors(type(thing)):
        getter = _attributes(ancestor).get("__dict__")
        if type(getter) in (types.GetSetDescriptorType, types.MemberDescriptorType):
            with contextlib.suppress(AttributeError, TypeError):
                if issubclass(type(found := getter.__get__(thing)), dict):
                    return found
    return {}


def _ancestors(cls: type) -> Any:
    return type.__dict__["__mro__"].__get__(cls) or ()


def _name(cls: type) -> str:
    return str(type.__dict__["__name__"].__get__(cls))


def _frames() -> Iterator[_Scope]:
    """A rank, a label and the variables for each function that other threads are in."""
    frames = []
    threads = sys._current_frames()
    del threads[threading.get_ident()]  # this frame would refer to itself, and outlive the walk
    for innermost in threads.values():
        frame: types.FrameType | None = innermost
        while frame is not None:
            code = frame.f_code
            if code.co_flags & inspect.CO_OPTIMIZED and not is_ours(code.co_filename):
                frames.append((frame, dict(frame.f_locals)))
            frame = frame.f_back
    # A debugger's or profiler's callback has the frame as an argument, and writes f_locals back.
    being_traced = {id(value) for _, variables in frames for value in variables.values()}
    for frame, variables in reversed(frames):
        if id(frame) not in being_traced:
            _forget_snapshot(frame)
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        yield 1 if is_users(file) else 3, f"{os.path.basename(file)}, in {function}()", variables


def _forget_snapshot(frame: types.FrameType) -> None:
    """Before 3.13, `f_locals` is a copy that stays on the frame, and keeps old values alive."""
    snapshot, unshared = frame.f_locals, {}  # type: ignore[var-annotated]
    if type(snapshot) is dict and sys.getrefcount(snapshot) == sys.getrefcount(unshared) + 1:
        code = frame.f_code
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            snapshot.pop(name, None)


def _kind(cls: type) -> Kind:
    container = next((base for base in _CONTAINERS if issubclass(cls, base)), None)
    size: Callable[[Any], int] | None = None
    parts: Callable[[Any], list[Any]] = gc.get_referents
    opaque = _name(cls) in ("SwigPyObject", "PyCapsule")
    for ancestor in _ancestors(cls):
        members = _attributes(ancestor)
        if size is None and type(members.get("__sizeof__")) is types.MethodDescriptorType:
            size = members["__sizeof__"]
        if type(members.get("__new__")) is types.BuiltinFunctionType:  # written in C
            module = type.__dict__["__module__"].__get__(ancestor)
            package = module.partition(".")[0] if type(module) is str else ""
            opaque |= package != "numpy" and package not in sys.stdlib_module_names
            if (package, _name(ancestor)) == ("numpy", "ndarray"):
                parts = _with_base(members["base"])
    return Kind(_name(cls), container, size or object.__sizeof__, parts, opaque)


def _with_base(base: Any) -> Callable[[Any], list[Any]]:
    return lambda view: [base.__get__(view)]  # the collector doesn't know of arrays
