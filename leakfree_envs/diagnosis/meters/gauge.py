"""This process's memory, read quickly and without disturbing it."""

import array
import ctypes
import functools
import os
import sys
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import psutil

from leakfree_envs.allocators import own_allocator
from leakfree_envs.diagnosis.meters._caches import fill_caches

# Python counts its small objects quickly, but doesn't tell their size.
SMALL_OBJECT_BYTES = 64
_PROBE_BYTES = 400_000
_NUMPY_CACHED_BELOW, _NUMPY_CACHE_DEPTH = 1024, 7


class Reading(NamedTuple):
    """`allocated` is malloc's heap plus Python's small objects."""

    allocated: int
    resident: int
    mapped: int


class Sight(NamedTuple):
    """What malloc's count includes. Free-threaded Python keeps its objects in a heap of its own."""

    large_objects: bool
    arrays: bool

    @property
    def blind_to(self) -> str:
        """Empty if it sees all."""
        if own_allocator() is None:
            return "this process's malloc gives no count"
        return "" if all(self) else "this Python keeps its objects where they cannot be counted"


@functools.cache
def sight() -> Sight:
    def moves(make: Callable[[], object]) -> bool:
        if (allocator := own_allocator()) is None:
            return False
        before, probe = allocator.in_use(), make()
        return probe is not None and allocator.in_use() - before > _PROBE_BYTES / 2

    makers = (lambda: bytes(_PROBE_BYTES), lambda: np.empty(_PROBE_BYTES, np.uint8))
    # Twice of three times, since another thread may allocate or free meanwhile.
    return Sight(*(sum(moves(make) for _ in range(3)) >= 2 for make in makers))


@functools.lru_cache(64)
def block_size(size: int) -> int:
    """What a request of `size` bytes adds to malloc's count."""
    allocator = own_allocator()
    if allocator is None or allocator.name == "malloc":
        return max((size + 8 + 15) // 16 * 16, 32) if allocator else 0
    library = _malloc_library()  # the others round up by as much as a quarter
    block = library.malloc(size)
    usable = library.malloc_usable_size(block)
    library.free(block)
    return int(usable)


@functools.cache
def _malloc_library() -> ctypes.CDLL:
    library = ctypes.CDLL(None)
    library.malloc.argtypes, library.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p
    library.malloc_usable_size.argtypes = library.free.argtypes = [ctypes.c_void_p]
    library.malloc_usable_size.restype = ctypes.c_size_t
    return library


class Gauge:
    """`array_sizes` are the bytes in arrays that the env and its caller both make."""

    def __init__(self, array_sizes: Iterable[int]) -> None:
        self.pid = os.getpid()
        self._process = psutil.Process()
        self._allocator = own_allocator()
        sight()  # its probes must not fall inside a measured call
        # NumPy caches small data by its size, and shapes by their length.
        shapes = {(size,) for size in array_sizes if size < _NUMPY_CACHED_BELOW}
        self._numpy_shapes = [*shapes, (1, 3), (1, 1, 5)] * _NUMPY_CACHE_DEPTH
        # Not Python numbers: the first reading would count as growth in the second.
        self._before, self._after = array.array("q", [0, 0, 0]), array.array("q", [0, 0, 0])
        self._clock = array.array("d", [0])
        self.seconds_between = 0.0

    def start(self) -> None:
        self._read_into(self._before)
        self._clock[0] = time.thread_time()

    def stop(self) -> tuple[Reading, Reading]:
        """The readings at `start()` and now."""
        self._clock[0] -= time.thread_time()
        self._read_into(self._after)
        self.seconds_between = -self._clock[0]
        return Reading(*self._before), Reading(*self._after)

    def read(self) -> Reading:
        self._read_into(self._after)
        return Reading(*self._after)

    def _read_into(self, fields: "array.array[int]") -> None:
        fields[1], fields[2] = self._process.memory_info()[:2]
        [np.empty(shape, np.uint8) for shape in self._numpy_shapes].clear()
        fill_caches()
        fields[0] = sys.getallocatedblocks() * SMALL_OBJECT_BYTES
        if self._allocator is not None:
            fields[0] += self._allocator.in_use()
