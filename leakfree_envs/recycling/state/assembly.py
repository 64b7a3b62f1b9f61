"""Objects, from their records."""

from typing import Any

from leakfree_envs.recycling.state._walk import DEEPEST
from leakfree_envs.recycling.state.kind import KINDS, Ref
from leakfree_envs.recycling.state.records import Records


class Stranded(Exception):
    """An object can't be had in this process."""


class Assembly:
    """Makes or fills the objects that records describe. `objects` are those that there are."""

    def __init__(self, records: Records, objects: dict[int, Any]) -> None:
        self.objects = objects
        self._records = records
        self._begun: set[int] = set()
        self._waiting: list[int] = []
        self._depth = 0

    def build(self, ref: Ref) -> Any:
        value = self._value(ref)
        while self._waiting:
            self._fill(self._waiting.pop())
        return value

    def _value(self, ref: Ref) -> Any:
        if type(ref) is not tuple:
            return ref
        (key,) = ref
        if key not in self._begun and key in self._records:
            if key not in self.objects:
                self.objects.setdefault(key, self._make(key))  # a tuple may lead back to itself
            if key not in self._begun:
                self._begun.add(key)
                self._fill(key) if self._depth < DEEPEST else self._waiting.append(key)
        if key not in self.objects:
            raise Stranded
        return self.objects[key]

    def _make(self, key: int) -> Any:
        name, cls, _, parts, payload = self._records[key]
        return KINDS[name].make(self._value(cls), payload, lambda: list(map(self._value, parts)))

    def _fill(self, key: int) -> None:
        self._depth += 1
        try:
            self._fill_now(self.objects[key], key)
        finally:
            self._depth -= 1

    def _fill_now(self, own: Any, key: int) -> None:
        name, _, attributes, parts, payload = self._records[key]
        kind = KINDS[name]
        if attributes is not None:
            for extra in (kind.take(own)[1] or {}).keys() - attributes.keys():
                kind.remove(own, extra)
            for attribute, ref in attributes.items():
                kind.assign(own, attribute, self._value(ref))
        kind.fill(own, payload, list(map(self._value, parts)))
