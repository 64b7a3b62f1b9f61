"""Which of the memory that an env allocates becomes its caller's.

An observation changes hands when the env lets go of it: at once, or some calls later if the env
keeps it as its state or in a stack of frames. Reference counts tell when.
"""

import contextlib
import gc
import sys
import types
from typing import Any

import numpy as np

from leakfree_envs.diagnosis.meters.gauge import SMALL_OBJECT_BYTES, block_size, sight

_LARGEST_SMALL_OBJECT = 512
_HAS_SMALL_OBJECTS = sys.getallocatedblocks() > 0  # not under PYTHONMALLOC=malloc
_CONSTANT_ABOVE = 16  # references: None, small numbers and the like
_NEVER_HANDED_OVER = (type, types.ModuleType, types.FunctionType, str, bool, type(None))


def reference_counts(holder: list[Any]) -> list[int]:
    """For each object, how many references it has besides the one from `holder`."""
    counts = list(map(sys.getrefcount, holder))
    return [count - _OUR_REFERENCES for count in counts]


_OUR_REFERENCES = next(map(sys.getrefcount, [object()]))


def weigh(holder: list[Any], whole: bool = False) -> tuple[int, list[Any], list[int]]:
    """The bytes that only `holder` keeps alive; and the objects that it shares, with how many
    references others have to each. If `whole`, the objects in `holder` count in any case."""
    reached: list[Any] = []
    known: list[int] = []  # references from `holder` and from what has been weighed
    places: dict[int, int] = {}
    _reach(holder, reached, known, places)
    if whole:
        known = [sys.maxsize] * len(reached)
    weighed: set[int] = set()
    size = 0
    while True:
        others = [
            count - ours for count, ours in zip(reference_counts(reached), known, strict=True)
        ]
        owned = [place for place, count in enumerate(others) if count <= 0 and place not in weighed]
        if not owned:
            break
        for place in owned:
            weighed.add(place)
            size += _footprint(reached[place])
            _reach(_parts(reached[place]), reached, known, places)
    shared = [
        place
        for place, count in enumerate(others)
        if 0 < count <= _CONSTANT_ABOVE and not _is_a(reached[place], _NEVER_HANDED_OVER)
    ]
    return size, [reached[place] for place in shared], [others[place] for place in shared]


class Shared:
    """Parts of one result that the env still refers to, followed through its next calls."""

    def __init__(self, objects: list[Any], env_references: list[int]) -> None:
        self._objects = objects
        self._env_references = env_references
        self._before: list[int] = []
        self.calls_followed = 0

    def __len__(self) -> int:
        return len(self._objects)

    def before_call(self) -> None:
        self._before = reference_counts(self._objects)

    def after_call(self) -> tuple[int, int]:
        """Forget what the env has let go of. Returns the bytes of it that others still hold, and
        the bytes that the call would have freed had they not been followed."""
        self.calls_followed += 1
        after = reference_counts(self._objects)
        handed_over = freed = 0
        for place in reversed(range(len(after))):
            change = after[place] - self._before[place]
            self._env_references[place] += change
            returned_again = change > 0  # a constant, or a buffer that the env writes over
            if returned_again or self._env_references[place] <= 0 or not after[place]:
                del self._env_references[place]
                released = [self._objects.pop(place)]
                if not after[place]:
                    freed += weigh(released)[0]
                elif not returned_again:
                    handed_over += weigh(released, whole=True)[0]
        return handed_over, freed


def _reach(parts: list[Any], reached: list[Any], known: list[int], places: dict[int, int]) -> None:
    for part in parts:
        if id(part) not in places:
            places[id(part)] = len(reached)
            reached.append(part)
            known.append(0)
        known[places[id(part)]] += 1


def _parts(thing: Any) -> list[Any]:
    if _is_a(thing, np.ndarray):
        return [] if thing.base is None else [thing.base]
    if type(thing) is dict:  # the collector skips keys that are text
        return [*thing, *thing.values()]
    return gc.get_referents(thing)


def _footprint(thing: Any) -> int:
    """What `thing` itself adds to the gauge's `allocated`."""
    if _is_a(thing, np.ndarray):
        shape = _array_data(16 * thing.ndim) if thing.ndim else 0
        data = _array_data(thing.nbytes) if thing.flags.owndata else 0
        return _object(type(thing).__basicsize__) + shape + data
    if type(thing) in (dict, list):
        empty = sys.getsizeof(type(thing)())
        return _object(empty) + (_object(sys.getsizeof(thing) - empty) if thing else 0)
    if _is_a(thing, np.generic):  # it may speak DLPack too, but its data is inside it
        return _object(sys.getsizeof(thing))
    size = 0
    # These run the object's own code, and that must not end the training: a sparse tensor raises.
    with contextlib.suppress(Exception):
        size += _object(sys.getsizeof(thing, 0))
        # A tensor or a foreign array has its data where only `nbytes` tells of it.
        if hasattr(type(thing), "__dlpack__") and str(getattr(thing, "device", "")) == "cpu":
            size += block_size(getattr(thing, "nbytes", 0))
    return size


def _is_a(thing: Any, kinds: type | tuple[type, ...]) -> bool:
    """`isinstance` would ask a proxy for its target's class, and a dead one raises."""
    return issubclass(type(thing), kinds)


def _object(size: int) -> int:
    is_counted = _HAS_SMALL_OBJECTS and (size <= _LARGEST_SMALL_OBJECT or not sight().large_objects)
    return SMALL_OBJECT_BYTES if is_counted else block_size(size)


def _array_data(size: int) -> int:
    return block_size(size) if sight().arrays else 0
