"""A large part of the state, which is saved apart: only when it changes, and unless it leaks."""

import collections
import pickle
import time
from collections.abc import Container, Sized
from typing import Any

from leakfree_envs.recycling.state._walk import TooLarge, Walk, payload_size
from leakfree_envs.recycling.state.kind import is_class
from leakfree_envs.recycling.state.origins import Origin, module_of, origin_of
from leakfree_envs.recycling.state.spill import Blob, Checksum, Log
from leakfree_envs.recycling.state.weighing import weigh

MOST_OBJECTS = 300_000  # any more take seconds to walk, and as much memory again

_ALWAYS_AFFORDABLE = 0.0005  # seconds for a look
_AFFORDABLE = 0.02  # seconds, for what is known to change
_PACE = 10  # times its cost, between other looks
_LOOKS_UNTIL_SETTLED = 8
_FEW_OBJECTS = 50
_BULKY = 1 << 20  # bytes


class Section:
    """The value of one attribute. It is never held from one checkpoint to the next.

    Attributes:
        size: Its bytes in memory, by estimate.
        gain: How many more those are than when the factory had made it.
        final_gain: Where that will end, if it is a queue with a longest length.
        is_growing: It was larger after the last reset than after the one before.
        was_emptied: It was much smaller.
        is_behind: It changes, and the last look at it was skipped to save time.
        contents: A checksum of its arrays, which is the same in any process.
        classes: Those that it uses, by key.
        is_a_simulators: It is a library's native objects and their Python side, which are
            rebuilt at each reset. It is saved only when that is urgent.
    """

    def __init__(self) -> None:
        self.size = self.gain = self.objects = 0.0
        self.is_growing = self.was_emptied = self.is_behind = self.is_a_simulators = False
        self.final_gain = float("inf")
        self.contents: int | None = None
        self.classes: dict[int, type] = {}
        self._first_size = self._size_after_reset = 0.0
        self._first_checksum: int | None = None
        self._checksum: int | None = None
        self._log: Log | None = None
        self._outline: tuple[int, int] = (0, 0)  # its id and its length
        self._ends: tuple[int, int] | None = None  # the ids of a list's first and last items
        self._cost = self._next_look = 0.0
        self._calm_looks = 0

    def measure(self, value: Any, elsewhere: Container[int], *, after_reset: bool) -> None:
        if self._outline != _outline(value) or time.monotonic() >= self._next_look:
            self.size, self.objects = weigh(value, elsewhere)
            self.gain = self.size - self._first_size
            if type(value) is collections.deque and value.maxlen and value:
                self.final_gain = self.size * value.maxlen / len(value) - self._first_size
        if after_reset:
            self.is_growing = self.size > self._size_after_reset
            self.was_emptied = self.size < self._size_after_reset / 2
            self._size_after_reset = self.size

    def note_birth(self, value: Any, elsewhere: Container[int]) -> None:
        """As the factory made it. If it is only large arrays, it is saved once it differs."""
        self.measure(value, elsewhere, after_reset=True)
        self._first_size, self.gain, self.is_growing = self.size, 0.0, False
        if self.size > _BULKY and self.objects < _FEW_OBJECTS:
            walk = Walk(_Others(elsewhere, id(value)))
            walk.add(value)
            self._first_checksum, arrays = _checksum((walk.records, None)).value, Checksum()
            for *_, payload in walk.records.values():
                if payload_size(payload):
                    arrays.write(payload[-1] if type(payload) is tuple else payload)
            self.contents = arrays.value

    @property
    def is_as_made(self) -> bool:
        return self._checksum is not None and self._checksum == self._first_checksum

    def forget(self) -> None:
        """It is not being saved."""
        self._checksum = self._log = self._ends = None
        self._next_look = self._cost = 0.0

    def look(
        self, value: Any, elsewhere: Container[int], limit: float, *, is_urgent: bool
    ) -> Blob | None:
        """Its records, if they have changed. Raises `TooLarge`."""
        outline, was = _outline(value), self._outline
        has_grown = outline[0] == was[0] and outline > was and self._ends == _ends(value, was[1])
        has_grown &= self._ends is not None and self._log is not None
        if outline != was and not has_grown:
            self._calm_looks = 0
        is_lively = self._calm_looks < _LOOKS_UNTIL_SETTLED
        is_due = (
            is_urgent
            or outline[0] != was[0]
            or time.monotonic() >= self._next_look
            or self._cost
            < (_AFFORDABLE if is_lively else _ALWAYS_AFFORDABLE * (self._ends is None))
        )
        self.is_behind = (
            is_lively and not is_due and not has_grown and self._checksum != self._first_checksum
        )
        if not (is_due or has_grown):
            return None
        started, walk = time.monotonic(), Walk(_Others(elsewhere, id(value)), limit)
        self._outline, self._ends = outline, _ends(value, outline[1])
        if not is_due:
            # From the last known item, as that is the one that an env goes on filling.
            refs = [walk.add(item) for item in value[was[1] - 1 :]]
            self._checksum = -1
            return self._save(walk, (id(value), was[1] - 1, refs))
        walk.add(value)
        if len(walk.records) > 2 * MOST_OBJECTS:
            raise TooLarge
        blob = self._save(walk, None)
        origins = {origin_of(module_of(cls)) for cls in self.classes.values()}
        self.is_a_simulators = Origin.USER not in origins and any(
            record[0] == "Native" for record in walk.records.values()
        )
        self._calm_looks = self._calm_looks + 1 if blob is None or has_grown else 0
        self._cost = time.monotonic() - started
        self._next_look = started + _PACE * self._cost
        return blob

    def _save(self, walk: Walk, tail: tuple[int, int, list[Any]] | None) -> Blob | None:
        entry = walk.records, tail
        checksum = _checksum(entry)
        if tail is None:
            previous, self._checksum = self._checksum, checksum.value
            if previous == -1 and self._ends is not None:  # only added to, for all that is known
                self._calm_looks += _LOOKS_UNTIL_SETTLED
            if checksum.value in (previous, self._first_checksum):
                return None
            self._log, self.classes = Log(), {}
        assert self._log is not None
        self.classes |= {key: each for key, each in walk.objects.items() if is_class(each)}
        return self._log.add(entry, checksum.data)


class _Others:
    def __init__(self, keys: Container[int], but: int) -> None:
        self._keys, self._but = keys, but

    def __contains__(self, key: object) -> bool:
        return key != self._but and key in self._keys


def _checksum(entry: object) -> Checksum:
    checksum = Checksum()
    pickle.dump(entry, checksum, 5)
    return checksum


def _outline(value: Any) -> tuple[int, int]:
    is_plain = module_of(type(value)) in ("builtins", "collections") and isinstance(value, Sized)
    return id(value), len(value) if is_plain else 0


def _ends(value: Any, length: int) -> tuple[int, int] | None:
    is_list = type(value) is list and 0 < length <= len(value)
    return (id(value[0]), id(value[length - 1])) if is_list else None
