"""This process's memory, read quickly and without disturbing it."""

import array
import os
import sys
import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import psutil

from leakfree_envs.monitoring._caches import fill_caches

# Python counts its small objects quickly, but doesn't tell their size.
SMALL_OBJECT_BYTES = 64
HAS_HEAP_METER = hasattr(psutil, "heap_info")
_NUMPY_CACHED_BELOW, _NUMPY_CACHE_DEPTH = 1024, 7


class Reading(NamedTuple):
    """`allocated` is malloc's heap plus Python's small objects."""

    allocated: int
    resident: int
    mapped: int


class Gauge:
    """`array_sizes` are the bytes in arrays that the env and its caller both make."""

    def __init__(self, array_sizes: Iterable[int]) -> None:
        self.pid = os.getpid()
        self._process = psutil.Process()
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
        if HAS_HEAP_METER:
            heap = psutil.heap_info()
            fields[0] += heap.heap_used + heap.mmap_used
