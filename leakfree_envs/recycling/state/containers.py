"""The kinds of container."""

import collections
import itertools
import types
from typing import Any

from leakfree_envs.recycling.state._sets import arrange, table_of
from leakfree_envs.recycling.state.kind import (
    Kind,
    MakeParts,
    Parts,
    Taken,
    taken_as,
)


class List(Kind):
    def take(self, value: Any) -> Taken:
        return taken_as(value, list, list.copy(value))

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return list.__new__(cls or list)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        list.__setitem__(own, slice(None), parts)


class Deque(Kind):
    def take(self, value: Any) -> Taken:
        items = list(collections.deque.__iter__(value))
        return taken_as(value, collections.deque, items, value.maxlen)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return collections.deque.__new__(cls or collections.deque)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        collections.deque.__init__(own, parts, payload)


class Set(Kind):
    def take(self, value: Any) -> Taken:
        return taken_as(value, set, list(set.__iter__(value)), table_of(value))

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return set.__new__(cls or set)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        set.__init__(own, parts)
        if payload:
            arrange(own, list(parts), payload)


class Dict(Kind):
    """Its parts are a key, its value, the next key, and so on."""

    def take(self, value: Any) -> Taken:
        flat = list(itertools.chain.from_iterable(self._base(value).items(value)))
        cls, attributes, _, _ = taken_as(value, dict, ())
        if isinstance(value, collections.defaultdict):
            attributes = {**(attributes or {}), "default_factory": value.default_factory}
        return cls, attributes, flat, None

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return dict.__new__(cls or dict)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        base = self._base(own)
        base.clear(own)
        for key, value in zip(parts[::2], parts[1::2], strict=True):
            base.__setitem__(own, key, value)

    def assign(self, own: Any, name: str, value: Any) -> None:
        if name == "default_factory" and isinstance(own, collections.defaultdict):
            own.default_factory = value
        else:
            super().assign(own, name, value)

    def _base(self, value: Any) -> Any:
        return collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict


class Tuple(Kind):
    is_whole = True

    def take(self, value: Any) -> Taken:
        return taken_as(value, tuple, tuple(tuple.__iter__(value)))

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return tuple.__new__(cls or tuple, parts())


class FrozenSet(Kind):
    is_whole = True

    def take(self, value: Any) -> Taken:
        return taken_as(value, frozenset, list(frozenset.__iter__(value)), table_of(value))

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        made = frozenset.__new__(cls or frozenset, items := list(parts()))
        arrange(made, items, payload)
        return made


class Namespace(Kind):
    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return types.SimpleNamespace.__new__(cls)


class ByteArray(Kind):
    def take(self, value: Any) -> Taken:
        return None, None, (), bytes(value)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return bytearray()

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        own[:] = payload
