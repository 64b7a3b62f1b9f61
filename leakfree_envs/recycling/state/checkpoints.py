"""Saves a worker's Python state, as updates to a checkpoint that the trainer keeps."""

import collections
import contextlib
import pickle
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

from leakfree_envs.processes.pickling import dumps
from leakfree_envs.recycling.state.code import Globals, is_importable
from leakfree_envs.recycling.state.sections import MOST_OBJECTS, Section
from leakfree_envs.recycling.state.sorting import ATOMS, kind_of
from leakfree_envs.recycling.state.spill import pickles_in
from leakfree_envs.recycling.state.walk import Records, Ref, TooLarge, Walk, describe, key_of, paths
from leakfree_envs.units import format_size

# Entries by name. The trainer merges updates into it, where None deletes, and opens none.
Checkpoint = dict[str, Any]

PREFIX = "state "  # of the entries that are made here, and that a new worker's replace
_CORE, _BIRTHS, _CLASS, _SECTION = (PREFIX + name for name in ("core", "births", "class ", "of "))
_HEAVY = 40_000  # bytes, from which an attribute is a section


class Root:
    """Whatever can be reached from its attributes is the state."""


class Marks(NamedTuple):
    """How an env came out of its factory or its first reset.

    Attributes:
        places: By path, each attribute that is a number or a string: its holder, name and value.
        natives: How many native objects it has.
    """

    places: dict[str, tuple[int, str, int | str]]
    natives: int


class Saved(NamedTuple):
    """A checkpoint, opened.

    Attributes:
        births: For each object that was there from the start, its path at that time.
        classes: The pickles of classes that a new env may lack.
        behind: The sections whose latest changes it lacks.
        as_made: The checksums of sections that were left out, as the factory makes them.
    """

    root: int
    records: Records
    births: dict[int, str]
    classes: dict[int, bytes]
    behind: list[str]
    as_made: dict[str, int | None]


def opened(checkpoint: Checkpoint) -> Saved:
    records: Records = {}
    for name, blob in checkpoint.items():
        if name.startswith(_SECTION):
            for found, tail in pickles_in(blob):
                records |= found
                if tail is not None:
                    key, start, refs = tail
                    records[key][3][start:] = refs
    root, core, behind, as_made = pickle.loads(checkpoint[_CORE])
    classes = {
        int(n.removeprefix(_CLASS)): checkpoint[n] for n in checkpoint if n.startswith(_CLASS)
    }
    return Saved(root, records | core, pickle.loads(checkpoint[_BIRTHS]), classes, behind, as_made)


class _Heavy(Exception):
    """An attribute has turned out to be a section, and the walk must begin again."""


class _CoreWalk(Walk):
    """Of all but the sections, which it lists."""

    def __init__(self, heavy: set[tuple[str, str]]) -> None:
        self.sections: list[tuple[str, Any]] = []
        self._section_keys: set[int] = set()
        super().__init__(self._section_keys)
        self._heavy = heavy
        self._attribute: tuple[str, str] | None = None  # the innermost that could be a section
        self._in_container = False

    def _attribute_refs(self, holder: Any, attributes: dict[str, Any]) -> dict[str, Ref]:
        refs, owner = dict(attributes), _owner(holder)
        outer = self._attribute, self._in_container, self._limit
        # The items of a container are a part of its section, but code is nobody's.
        is_free = not self._in_container or isinstance(holder, type | Globals)
        for name, value in attributes.items():
            if type(value) in ATOMS and (type(value) is not bytes or len(value) < _HEAVY):
                self.size += len(value) if type(value) is str else 32
            elif not is_free or type(holder) is Root or isinstance(value, type | Globals):
                refs[name] = self._ref(value)
            elif (owner, name) in self._heavy and type(value) is not bytes:
                refs[name] = (key := key_of(value),)
                if key not in self.objects and key not in self._section_keys:
                    self._section_keys.add(key)
                    self.sections.append((f"{owner}.{name}", value))
            else:
                refs[name] = self._light_ref(value, (owner, name))
        self._attribute, self._in_container, self._limit = outer
        return refs

    def _light_ref(self, value: Any, attribute: tuple[str, str]) -> Ref:
        """Its size is not counted toward its holder's, so that the innermost is the section."""
        before, self._in_container = self.size, False
        self._limit = float("inf") if type(value) is bytes else before + _HEAVY
        try:
            ref = self._ref(value)
        except TooLarge:
            self._heavy.add(attribute)
            raise _Heavy from None
        self.size = before + 100
        return ref

    def _part_refs(self, holder: Any, parts: Any) -> list[Ref]:
        if isinstance(holder, type | Globals):  # the code that it leads to
            outer = self.size, self._limit, self._in_container
            self._limit, self._in_container = float("inf"), False
            refs = super()._part_refs(holder, parts)
            self.size, self._limit, self._in_container = outer
            return refs
        outer_in_container = self._in_container
        self._in_container |= not callable(holder)
        refs = super()._part_refs(holder, parts)
        self._in_container = outer_in_container
        if self.size > self._limit:
            raise TooLarge
        return refs


class Checkpointer:
    """Attributes:
    births: The first path of each object that has been there since the env was set up.
    left_behind: The sections that are not saved, each with the reason to give the user.
    misfits: The same for objects that can't be saved.
    """

    def __init__(self, root: Root) -> None:
        self.births: dict[int, str] = {}
        self.left_behind: dict[str, str] = {}
        self.misfits: dict[str, str] = {}
        self.sections: dict[str, Section] = {}
        self._judged: set[int] = set()
        self._running: weakref.WeakSet[Any] = weakref.WeakSet()
        self._root = root
        self._heavy: set[tuple[str, str]] = set()
        self._sent: set[str] = set()
        self._births_sent = 0
        self._classes: dict[int, type] = {}
        vars(root)["classes"] = []  # that only sections use, whose attributes are state too

    def walk_core(self) -> _CoreWalk:
        while True:
            with contextlib.suppress(_Heavy):
                walk = _CoreWalk(self._heavy)
                walk.add(self._root)
                return walk

    def note_births(self, occasion: str) -> Marks:
        """Of the objects that are new."""
        walk = self.walk_core()
        places = paths(walk.records, id(self._root))
        self._forget_the_dead(walk)
        self.births = {key: f"{occasion} {path}" for key, path in places.items()} | self.births
        self._births_sent = 0
        if not self._classes:
            self._classes = {key: cls for key, cls in walk.objects.items() if isinstance(cls, type)}
            for _, section, value in self._each_section(walk):
                section.note_birth(value, self._anchors(walk))
        marked = {
            f"{places[key]}.{name}": (key, name, ref)
            for key, (_, _, attributes, _, _) in walk.records.items()
            for name, ref in (attributes or {}).items()
            if type(ref) in (int, str) and key in places
        }
        return Marks(marked, sum(record[0] == "Native" for record in walk.records.values()))

    def walk_all(self) -> tuple[Records, dict[int, Any]]:
        """The records and the objects, sections included."""
        core = self.walk_core()
        records, objects = core.records, core.objects | {key_of(v): v for _, v in core.sections}
        known = set(objects)
        for name, section, value in self._each_section(core):
            if name not in self.left_behind and section.objects <= MOST_OBJECTS:
                walk = Walk(known - {key_of(value)})
                walk.add(value)
                records |= walk.records
                objects |= walk.objects
        return records, objects

    def update(
        self, room: float, *, after_reset: bool = False, is_urgent: bool = False
    ) -> Checkpoint:
        """What has changed. The state may gain half of `room` before a part of it is the leak."""
        walk = self.walk_core()
        self._forget_the_dead(walk)
        self._find_misfits(walk, after_reset)
        update: Checkpoint = {}
        present, anchors = list(self._each_section(walk)), self._anchors(walk)
        for _, section, value in present:
            section.measure(value, anchors, after_reset=after_reset)
        self._find_leaks({name: section for name, section, _ in present}, room, after_reset)
        kept, classes = set(), {k: v for k, v in walk.objects.items() if isinstance(v, type)}
        for name, section, value in present:
            try:
                if name in self.left_behind:
                    section.forget()
                    if id(value) not in self.births and type(value) in (list, dict, set):
                        walk.records[id(value)] = kind_of(value).name, None, None, [], None
                    continue
                limit = section.size - section.gain + 2 * room
                if (blob := section.look(value, anchors, limit, is_urgent=is_urgent)) is not None:
                    update[_SECTION + name] = blob
            except (TooLarge, OSError) as error:
                section.forget()
                self.left_behind[name] = f"is too large to copy ({error or 'over the budget'})"
                continue
            if not section.is_as_made:
                kept.add(_SECTION + name)
            for key in section.classes.keys() - classes.keys():
                classes[key] = section.classes[key]
                vars(self._root)["classes"].append(classes[key])
        for key in classes.keys() - self._classes.keys():
            self._classes[key] = classes[key]
            with contextlib.suppress(Exception):  # then its objects are named when they are missed
                if not is_importable(classes[key]):
                    update[f"{_CLASS}{key}"] = dumps(classes[key])
        update |= dict.fromkeys(self._sent - kept)
        self._sent = kept
        behind = [name for name, section, _ in present if section.is_behind]
        as_made = {name: section.contents for name, section, _ in present if section.is_as_made}
        update[_CORE] = pickle.dumps((id(self._root), walk.records, behind, as_made), 5)
        if self._births_sent != len(self.births):
            self._births_sent, update[_BIRTHS] = len(self.births), pickle.dumps(self.births)
        return update

    def _find_misfits(self, walk: Walk, after_reset: bool) -> None:
        for key, (kind, _, _, _, payload) in walk.records.items():
            if kind not in ("Frame", "Refused", "Database") or key in self._judged:
                continue
            value, is_made = walk.objects[key], self.births.get(key, "").startswith("made")
            if kind == "Frame":
                # One that each reset makes anew has nothing to lose.
                reason = "is a running generator function, which starts over"
                if not is_made and not (after_reset and value in self._running):
                    self._running.update([value] * after_reset)
                    continue
            elif kind == "Database":
                reason = "is a database connection, whose uncommitted or in-memory data is lost"
            elif is_made and not hasattr(value, "__next__"):  # the factory makes its like again
                continue
            else:
                reason = f"can't be copied ({payload})"
            self._judged = (self._judged & walk.records.keys()) | {key}
            self.misfits[describe(walk.records, key)] = reason

    def _find_leaks(self, sections: dict[str, Section], room: float, after_reset: bool) -> None:
        """What grows from one reset to the next. What one episode fills, such as a video, isn't."""
        for name, section in sections.items():
            if section.was_emptied:
                self.left_behind.pop(name, None)
            if section.objects > MOST_OBJECTS:
                reason = f"has {section.objects:,.0f} objects in {format_size(section.size)}"
                self.left_behind.setdefault(name, f"{reason}, which are too many to copy")
        saved = [name for name in sections if name not in self.left_behind]
        gain = sum(sections[name].gain for name in saved)
        for name in sorted(saved, key=lambda name: -sections[name].gain):
            section = sections[name]
            is_leak = after_reset and section.is_growing and section.gain > gain / (len(saved) + 1)
            if gain > (room / 2 if is_leak else room) and (is_leak or section.gain > room):
                gain -= section.gain
                size = format_size(section.size)
                self.left_behind[name] = f"has grown to {size}, and would use up the budget"

    def _each_section(self, walk: _CoreWalk) -> Iterator[tuple[str, Section, Any]]:
        counts: collections.Counter[str] = collections.Counter()
        for name, value in walk.sections:
            counts[name] += 1
            numbered = name if counts[name] == 1 else f"{name} ({counts[name]})"
            if numbered not in self.sections:
                self.sections[numbered] = Section()
            yield numbered, self.sections[numbered], value

    def _anchors(self, walk: _CoreWalk) -> set[int]:
        """What a section may refer to without a record of its own, as it will still be there."""
        return {*self.births, *(key_of(value) for _, value in walk.sections)}

    def _forget_the_dead(self, walk: _CoreWalk) -> None:
        """Or a new object at the same address would be taken for one of them."""
        alive = (key_of(value) for _, value in walk.sections)
        for key in self.births.keys() - walk.objects.keys() - {*alive} - self._classes.keys():
            del self.births[key]


def _owner(holder: Any) -> str:
    if isinstance(holder, type):
        return holder.__name__
    return str(holder.name) if type(holder) is Globals else type(holder).__name__
