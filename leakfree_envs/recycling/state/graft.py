"""Gives a new env the state of an old one, and leaves it its own native side."""

import collections
import contextlib
import itertools
import os
import pickle
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from leakfree_envs.recycling import files
from leakfree_envs.recycling.state.arrays import is_native_view
from leakfree_envs.recycling.state.assembly import Assembly, Stranded
from leakfree_envs.recycling.state.code import Globals
from leakfree_envs.recycling.state.graph import CODE_KINDS, Graph
from leakfree_envs.recycling.state.handles import Handles
from leakfree_envs.recycling.state.kind import KINDS, Record, Ref
from leakfree_envs.recycling.state.origins import (
    Origin,
    is_envs_own,
    module_of,
    origin_of,
    package_of,
)
from leakfree_envs.recycling.state.records import children, describe

_ABSENT = object()


class Graft(Assembly):
    """An old object and a new one are counterparts if they were born at the same path. One that
    is tied to its process, and was made later, has its counterpart at its present place.

    Attributes:
        kept: The key and attribute of each place that has kept its own value, and why.
    """

    def __init__(
        self,
        old: Graph,
        new: Graph,
        new_objects: Mapping[int, Any],
        classes: Mapping[int, bytes],
        volatile: Collection[tuple[int, str]],
    ) -> None:
        super().__init__(old.records, {})
        self.kept: dict[tuple[int, str | None], str] = {}
        self.handles = Handles(new_objects.values())
        self._old, self._new, self._new_objects = old, new, new_objects
        self._classes = classes
        self._volatile = volatile
        self._own_keys: dict[int, int] = {}
        self._matched: set[int] = set()
        self._failures: dict[int, str] = {}
        self._match_births()
        old_tied, new_tied = self._tied(old), self._tied(new)
        self._bound = old.holders(old_tied, lambda key: self._is_boundary(old, key))
        self._match_places()
        missing = {*old.parents.keys() - old.records.keys(), *old_tied} - self.objects.keys()
        self._stranded = old.holders(missing, lambda k: k in self.objects or self._is_code(old, k))
        unmatched = new_tied - self._matched
        self._orphans = new.holders(
            unmatched, lambda k: k in self._matched or self._is_code(new, k)
        )
        self._names: set[str] = set()  # under which only one side has a native object
        self._bookkeepers: set[str] = set()  # installed packages that file objects so
        self._find_registries()

    def whole(self) -> None:
        # First, as an import may add to a registry that is about to be filled.
        for key, (kind, *_, payload) in self._records.items():
            if kind == "GlobalVariables" and payload[1] and key not in self.objects:
                with contextlib.suppress(Stranded):
                    self.objects[key] = self._make(key)
        self.build((self._old.root,))

    def losses(self) -> dict[str, str]:
        """What has stayed behind that is not just the native side, by name, with the reason."""
        reason = "keeps records of its native objects, so of its own objects only generators go on"
        found = dict.fromkeys(self._bookkeepers, reason)
        for (key, attribute), why in self.kept.items():
            if why:
                found[describe(self._records, key, attribute)] = why
        return found

    def generators(self, keys: Iterable[int] | None = None) -> None:
        """Only those, again: something has drawn from them, or their holder stays as it is."""
        for key in self._records if keys is None else keys:
            if (
                key in self.objects
                and key in self._records
                and KINDS[self._records[key][0]].is_generator
            ):
                KINDS[self._records[key][0]].fill(self.objects[key], self._records[key][4], ())

    def _match_births(self) -> None:
        by_birth = {path: key for key, path in self._new.births.items() if key in self._new_objects}
        for key, path in self._old.births.items():
            # Nothing tells when a list or a dict dies, and another may have its address by now.
            is_sure = key not in self._records or self._records[key][0] not in ("List", "Dict")
            if path in by_birth and is_sure:
                self._match(key, by_birth[path])

    def _match_places(self) -> None:
        waiting = collections.deque((key, own) for key, own in self._own_keys.items())
        seen = set(self._own_keys)
        while waiting:
            key, own_key = waiting.popleft()
            if key not in self._records or own_key not in self._new.records:
                continue
            record, own_record = self._records[key], self._new.records[own_key]
            places = dict(children(own_record))
            for place, child in children(record):
                is_shifted = isinstance(place, int) and len(record[3]) != len(own_record[3])
                if child in seen or place not in places or is_shifted:
                    continue
                seen.add(child)
                waiting.append((child, places[place]))
                kind = KINDS[self._records[child][0]] if child in self._records else None
                is_unmoved = self._old.births.get(child, 0) == self._new.births.get(places[place])
                is_tied = child in self._bound or is_native_view(
                    self._new_objects.get(places[place])
                )
                if kind is not None and (is_unmoved or kind.is_pinned or is_tied):
                    self._match(child, places[place])

    def _match(self, key: int, own_key: int) -> None:
        if own_key in self._matched or own_key not in self._new_objects:
            return
        own = self._new_objects[own_key]
        if key in self._records:
            name, cls, _, parts, payload = self._records[key]
            own_name, own_cls, _, own_parts, own_payload = self._new.records[own_key]
            if name != own_name or self._class_name(self._old, cls) != self._class_name(
                self._new, own_cls
            ):
                return
            if not KINDS[name].fits(own, payload) or (name == "Opaque" and payload != own_payload):
                return
            if name == "Function":  # its cells can't be exchanged
                for part, own_part in zip(parts, own_parts, strict=True):
                    self._match(part[0], own_part[0])
        self.objects[key], self._own_keys[key] = own, own_key
        self._matched.add(own_key)

    def _find_registries(self) -> None:
        for key, own_key in self._own_keys.items():
            old, own = self._old.entries(key), self._new.entries(own_key)
            gone = [(name, old[name]) for name in old.keys() - own.keys()]
            come = [(name, own[name]) for name in own.keys() - old.keys()]
            self._names |= _naming(gone, self._stranded) | _naming(come, self._orphans)
            is_registry = _naming(gone, self._bound) or _naming(come, self._orphans)
            for holder in self._old.parents[key] if is_registry else ():
                module = module_of(self._class(self._old, self._records[holder]))
                is_installed = module in sys.modules and origin_of(module) is Origin.INSTALLED
                if is_installed and not self._is_boundary(self._old, holder):
                    self._bookkeepers.add(package_of(module))

    def _keeps_own_books(self, own: Any, key: int, cls: Any) -> bool:
        """Whether it is a part of a simulator whose Python side mirrors its native side."""
        if self._is_code(self._old, key):
            module = own.name if type(own) is Globals else module_of(own)
            return package_of(module) in self._bookkeepers
        if key not in self._bound or cls is None or hasattr(cls, "unwrapped"):
            return False
        packages = {package_of(module_of(base)) for base in cls.__mro__}
        return not (is_open_to_us(cls) and packages.isdisjoint(self._bookkeepers))

    def _class_name(self, graph: Graph, ref: Ref) -> Any:
        return ref and graph.records.get(ref[0], (None,) * 5)[4]

    def _class(self, graph: Graph, record: Record) -> Any:
        """Of an object, or the class itself; if it is known here."""
        objects = self.objects if graph is self._old else self._new_objects
        if record[1] and record[1][0] not in objects and graph is self._old:
            try:
                self.objects[record[1][0]] = self._make(record[1][0])
            except Stranded:
                return None
        return objects.get(record[1][0]) if record[1] else None

    def _is_code(self, graph: Graph, key: int) -> bool:
        return graph.records[key][0] in ("Class", "Module") or (
            graph.records[key][0] == "GlobalVariables" and graph.records[key][4][1]
        )

    def _is_boundary(self, graph: Graph, key: int) -> bool:
        """To hold the env, or code, ties nothing to the process."""
        cls = self._class(graph, graph.records[key])
        return self._is_code(graph, key) or (cls is not None and hasattr(cls, "unwrapped"))

    def _tied(self, graph: Graph) -> set[int]:
        """The native objects, and those that own a handle or must release something."""
        found = set()
        for key, record in graph.records.items():
            cls = self._class(graph, record)
            if KINDS[record[0]].is_native:
                found.add(key)
            elif cls is not None and record[0] not in CODE_KINDS and record[2]:
                is_owner = (
                    hasattr(cls, "__del__") and origin_of(module_of(cls)) is not Origin.NUMERIC
                )
                named = record[2].items()
                if is_owner or any(self._is_handle(graph, cls, name, ref) for name, ref in named):
                    found.add(key)
        return found

    def _is_handle(self, graph: Graph, cls: Any, name: object, ref: Ref) -> bool:
        return isinstance(name, str) and self.handles.is_handle(cls, name) and graph.has_number(ref)

    def _make(self, key: int) -> Any:
        try:
            return pickle.loads(self._classes[key]) if key in self._classes else super()._make(key)
        except Stranded:
            raise
        except Exception as error:
            self._failures[key] = f"{type(error).__name__}: {error}"
            raise Stranded from error

    def _value(self, ref: Ref) -> Any:
        if type(ref) is tuple and ref[0] in getattr(self, "_stranded", ()):
            raise Stranded
        return super()._value(ref)

    def _fill_now(self, own: Any, key: int) -> None:
        name, _, attributes, parts, payload = record = self._records[key]
        kind, cls = KINDS[name], self._class(self._old, record)
        self._value_or_absent(record[1])  # whose attributes and globals are state too
        if key not in self._own_keys and name not in CODE_KINDS:
            return super()._fill_now(own, key)
        if self._keeps_own_books(own, key, cls):
            return self._fill_sparingly(key)
        own_record = self._new.records.get(self._own_keys.get(key, 0), (name, None, None, [], None))
        if attributes is not None:
            cls = own if name == "Class" else cls
            present = own_record[2] or {}
            merged = self._merged(key, cls, attributes, present)
            is_reordered = name == "Kind" and list(present) != list(merged)[: len(present)]
            for extra in present if is_reordered else present.keys() - merged.keys():
                kind.remove(own, extra)
            for attribute, value in merged.items():
                kind.assign(own, attribute, value)
        try:
            kind.fill(own, payload, self._parts(key, name, parts, own_record[3]))
        except Stranded:
            self.kept[key, None] = self._why_stranded(key)
        except Exception as error:
            self.kept[key, None] = f"{type(error).__name__}: {error}"

    def _parts(self, key: int, kind: str, parts: list[Ref], own_parts: list[Ref]) -> list[Any]:
        if kind == "Dict" and not any(type(ref) is tuple for ref in (*parts[::2], *own_parts[::2])):
            pairs = (dict(zip(each[::2], each[1::2], strict=True)) for each in (parts, own_parts))
            return list(itertools.chain(*self._merged(key, None, *pairs).items()))
        found = [self._value_or_absent(ref) for ref in parts]
        has_orphans = any(type(ref) is tuple and ref[0] in self._orphans for ref in own_parts)
        if kind not in CODE_KINDS and (has_orphans or any(each is _ABSENT for each in found)):
            raise Stranded  # the new env must find its own native objects there, to release them
        return found

    def _merged(
        self, key: int, cls: Any, old: dict[Any, Ref], own: dict[Any, Ref]
    ) -> dict[Any, Any]:
        merged = {}
        for name in {**old, **own}:
            why = self._why_keep(key, cls, name, old.get(name), own.get(name))
            value = (
                _ABSENT if why is not None or name not in old else self._value_or_absent(old[name])
            )
            if why is None and name in old and value is _ABSENT:
                why = self._why_stranded(old[name][0])
            if why is not None:
                self.kept[key, name] = why
                if name in own:
                    value = (
                        self._new_objects[own[name][0]] if type(own[name]) is tuple else own[name]
                    )
            if value is not _ABSENT:
                merged[name] = value
        return merged

    def _why_keep(self, key: int, cls: Any, name: Any, old: Ref, own: Ref) -> str | None:
        """None unless its own value must stay. Empty if that is just the native side."""
        is_atom = type(old) is not tuple and type(own) is not tuple
        if is_atom and type(old) is type(own) and old == own:
            return None
        if type(own) is tuple and own[0] in self._orphans:
            return (
                self._why_stranded(old[0])
                if type(old) is tuple and old[0] in self._stranded
                else ""
            )
        if not isinstance(name, str) or (cls and origin_of(module_of(cls)) is Origin.FRAMEWORK):
            return None
        if self._is_handle(self._old, cls, name, old) or self._is_handle(self._new, cls, name, own):
            return None if self._names_own_objects(key, cls, name, old, own) else ""
        keys = [
            g.entries(r[0]).keys() if type(r) is tuple else ()
            for g, r in ((self._old, old), (self._new, own))
        ]
        if keys[0] != keys[1] and self.handles.is_keyed_by_handles(cls, name):
            return ""
        if is_atom and not isinstance(old, float) and self.handles.is_latch(cls, name):
            return ""
        value = self._new_objects.get(own[0]) if type(own) is tuple else own
        if isinstance(value, str | os.PathLike) and files.is_temporary(os.fsdecode(value)):
            return ""
        if self._names and not self._names.isdisjoint(
            itertools.chain(self._old.strings(old), self._new.strings(own))
        ):
            is_obvious = type(old) is tuple and old[0] in self._bound
            return "" if is_obvious else "holds the name of a native object"
        if (self._own_keys.get(key), name) in self._volatile:
            return "differs in each new env, as a handle would"
        return None

    def _names_own_objects(self, key: int, cls: Any, name: str, old: Ref, own: Ref) -> bool:
        """Whether old handles are the new env's own, shuffled or picked from."""
        if (numbers := self._old.numbers(old)) is None or key not in self._own_keys:
            return False
        if numbers == self._new.numbers(own):
            return True
        theirs, ours = self._records[key][2] or {}, self._new.records[self._own_keys[key]][2] or {}
        shared = {
            number
            for other in theirs.keys() & ours.keys()
            if (held := self._old.numbers(theirs[other])) == self._new.numbers(ours[other])
            and self.handles.is_handle(cls, other)
            for number in held or ()
        }
        return shared.issuperset(numbers) and self.handles.is_choice(cls, name)

    def _value_or_absent(self, ref: Ref) -> Any:
        try:
            return self._value(ref)
        except Stranded:
            return _ABSENT

    def _why_stranded(self, key: int) -> str:
        for each in self._below(key, lambda child: child not in self.objects):
            if each in self._failures:
                return f"can't be made again ({self._failures[each]})"
        return ""

    def _below(self, key: int, follows: Callable[[int], bool]) -> list[int]:
        found, seen = [key], {key}
        for each in found:
            for _, child in children(self._records[each]) if each in self._records else ():
                if child not in seen and follows(child):
                    seen.add(child)
                    found.append(child)
        return found

    def _fill_sparingly(self, key: int) -> None:
        """Another library keeps its own books on its native objects, which must stay in step.

        Generators go on, and so does what the user's code has put there.
        """
        records = self._records
        below = self._below(key, lambda k: k in records and not self._is_boundary(self._old, k))
        self.generators(below)
        for each in below:
            if each in self._own_keys and records[each][0].startswith(("Mujoco", "Atari")):
                self._value((each,))
            elif each in self._own_keys and each in self._bound and records[each][0] == "Kind":
                self._fill_users_attributes(each)

    def _fill_users_attributes(self, key: int) -> None:
        own, present = self.objects[key], self._new.records[self._own_keys[key]][2] or {}
        theirs = {
            name: ref
            for name, ref in (self._records[key][2] or {}).items()
            if self.handles.is_set_by_the_user(name)
            and (type(ref) is not tuple or ref[0] not in self._bound)
        }
        ours = {name: present[name] for name in theirs if name in present}
        for name, value in self._merged(key, type(own), theirs, ours).items():
            KINDS["Kind"].assign(own, name, value)


def _naming(entries: Iterable[tuple[Any, Ref]], objects: Collection[int]) -> set[str]:
    return {k for k, ref in entries if type(k) is str and type(ref) is tuple and ref[0] in objects}


def is_open_to_us(cls: type) -> bool:
    is_plain = origin_of(module_of(cls)) in (Origin.FRAMEWORK, Origin.NUMERIC)
    return (
        is_plain
        or is_envs_own(module_of(cls))
        or hasattr(cls, "unwrapped")
        or cls is Globals
        or cls.__name__ == "Root"
    )
