"""Saves a worker's Python state, as updates to a checkpoint that the trainer keeps."""

import collections
import contextlib
import functools
import pickle
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from leakfree_envs.processes.pickling import dumps
from leakfree_envs.recycling.state._walk import (
    CoreWalk,
    FoundSection,
    TooLarge,
    Walk,
    key_of,
    noteworthy,
)
from leakfree_envs.recycling.state.code import Globals, is_importable
from leakfree_envs.recycling.state.kind import is_class
from leakfree_envs.recycling.state.records import Records, describe, paths
from leakfree_envs.recycling.state.sections import MOST_OBJECTS, Section
from leakfree_envs.recycling.state.sorting import kind_of
from leakfree_envs.recycling.state.spill import pickles_in
from leakfree_envs.units import format_size

# Entries by name. The trainer merges updates into it, where None deletes, and opens none.
Checkpoint = dict[str, Any]

PREFIX = "state "  # of the entries that are made here, and that a new worker's replace
_CORE, _BIRTHS, _CLASS, _SECTION = (PREFIX + name for name in ("core", "births", "class ", "of "))
_ROOM_FOR_A_RING = 0.8  # of the budget's: what is known to stop growing below that is no leak
_NOTEWORTHY = frozenset({"Class", "Frame", "Refused", "Database"})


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
        self._lives: dict[int, weakref.ref[Any]] = {}
        self._dead: list[int] = []
        self._root = root
        self._heavy: dict[str, set[str]] = {}
        self._sent: set[str] = set()
        self._births_sent = 0
        self._classes: dict[int, type] = {}
        vars(root)["classes"] = []  # that only sections use, whose attributes are state too

    def walk_core(self) -> CoreWalk:
        while True:
            with contextlib.suppress(FoundSection):
                walk = CoreWalk(self._heavy)
                walk.add(self._root)
                return walk

    def note_births(self, occasion: str) -> Marks:
        """Of the objects that are new."""
        walk = self.walk_core()
        places = paths(walk.records, id(self._root))
        self._forget_the_dead(walk)
        self.births = {key: f"{occasion} {path}" for key, path in places.items()} | self.births
        self._births_sent = 0
        for key, value in walk.objects.items():
            # NumPy won't resize an array that has a weak reference.
            if key not in self._lives and not issubclass(type(value), Globals | np.ndarray):
                with contextlib.suppress(TypeError):
                    self._lives[key] = weakref.ref(value, functools.partial(self._bury, key))
        if not self._classes:
            self._classes = {key: cls for key, cls in walk.objects.items() if is_class(cls)}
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
        self._forget_the_dead(core)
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
        update: Checkpoint = {}
        behind: list[str] = []
        as_made: dict[str, int | None] = {}
        if walk.sections or self._sent:
            update = self._update_sections(walk, room, after_reset, is_urgent)
            present = [(name, section) for name, section, _ in self._each_section(walk)]
            behind = [name for name, section in present if section.is_behind]
            as_made = {name: section.contents for name, section in present if section.is_as_made}
        for key in noteworthy(walk.records, _NOTEWORTHY, self._classes):
            if walk.records[key][0] == "Class":
                update |= self._meet_class(walk.objects[key])
            elif key not in self._judged:
                self._judge_misfit(walk, key, after_reset)
        update[_CORE] = pickle.dumps((id(self._root), walk.records, behind, as_made), 5)
        if self._births_sent != len(self.births):
            self._births_sent, update[_BIRTHS] = len(self.births), pickle.dumps(self.births)
        return update

    def _update_sections(
        self, walk: CoreWalk, room: float, after_reset: bool, is_urgent: bool
    ) -> Checkpoint:
        update: Checkpoint = {}
        present, anchors = list(self._each_section(walk)), self._anchors(walk)
        kept: set[str] = set()
        resting = {name for name, each, _ in present if each.is_a_simulators and not is_urgent}
        kept |= {_SECTION + name for name in resting} & self._sent
        present = [each for each in present if each[0] not in resting]
        for _, section, value in present:
            section.measure(value, anchors, after_reset=after_reset)
        self._find_leaks({name: section for name, section, _ in present}, room, after_reset)
        for name, section, value in present:
            limit = section.size - section.gain + 2 * room
            try:
                if name not in self.left_behind:
                    blob = section.look(value, anchors, limit, is_urgent=is_urgent)
                    update |= {} if blob is None else {_SECTION + name: blob}
            except (TooLarge, OSError) as error:
                self.left_behind[name] = f"is too large to copy ({str(error) or 'over the budget'})"
            if name in self.left_behind:
                section.forget()
                if id(value) not in self.births and type(value) in (list, dict, set):
                    walk.records[id(value)] = kind_of(value).name, None, None, [], None
            elif not section.is_as_made:
                kept.add(_SECTION + name)
            for key in section.classes.keys() - self._classes.keys():
                update |= self._meet_class(section.classes[key])
                vars(self._root)["classes"].append(section.classes[key])
        update |= dict.fromkeys(self._sent - kept)
        self._sent = kept
        return update

    def _meet_class(self, cls: type) -> Checkpoint:
        self._classes[id(cls)] = cls
        with contextlib.suppress(Exception):  # then its objects are named when they are missed
            if not is_importable(cls):
                return {f"{_CLASS}{id(cls)}": dumps(cls)}
        return {}

    def _judge_misfit(self, walk: CoreWalk, key: int, after_reset: bool) -> None:
        kind, *_, payload = walk.records[key]
        value, is_made = walk.objects[key], self.births.get(key, "").startswith("made")
        if kind == "Frame":
            if not is_made and not (after_reset and value in self._running):
                if after_reset:  # one that each reset makes loses nothing
                    self._running.add(value)
                return
            reason = "is a running generator function, which starts over"
        elif kind == "Database":
            reason = "is a database connection, whose uncommitted or in-memory data is lost"
        elif is_made and not hasattr(value, "__next__"):  # the factory makes its like again
            reason = ""
        else:
            reason = f"can't be copied ({payload})"
        self._judged = (self._judged & walk.records.keys()) | {key}
        if reason and (name := describe(walk.records, key)) != "Root.lent":  # the trainer's doing
            self.misfits[name] = reason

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
            is_leak &= section.final_gain > _ROOM_FOR_A_RING * room
            if gain > (room / 2 if is_leak else room) and (is_leak or section.gain > room):
                gain -= section.gain
                size = format_size(section.size)
                self.left_behind[name] = f"has grown to {size}, and would use up the budget"

    def _each_section(self, walk: CoreWalk) -> Iterator[tuple[str, Section, Any]]:
        counts: collections.Counter[str] = collections.Counter()
        for name, value in walk.sections:
            counts[name] += 1
            numbered = name if counts[name] == 1 else f"{name} ({counts[name]})"
            if numbered not in self.sections:
                self.sections[numbered] = Section()
            yield numbered, self.sections[numbered], value

    def _anchors(self, walk: CoreWalk) -> set[int]:
        """What a section may refer to without a record of its own, as it will still be there."""
        return {*self.births, *(key_of(value) for _, value in walk.sections)}

    def _bury(self, key: int, _: object) -> None:
        self._dead.append(key)

    def _forget_the_dead(self, walk: CoreWalk) -> None:
        """Or a new object at the same address would be taken for one of them."""
        while self._dead:
            self._lives.pop(key := self._dead.pop(), None)
            self.births.pop(key, None)
        if missing := self.births.keys() - walk.objects.keys():
            sections = {key_of(value) for _, value in walk.sections}
            for key in missing - sections - self._classes.keys():
                del self.births[key]
