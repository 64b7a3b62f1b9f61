"""The meters that only the measured process itself can read."""

import contextlib
import dataclasses
import os
import re
import sys
import sysconfig
import tempfile
import tracemalloc
from typing import Any

import numpy as np

from leakfree_envs.allocators import own_allocator, trim_heap
from leakfree_envs.diagnosis.meters.collector import collect
from leakfree_envs.pooling.pool import stats_by_name
from leakfree_envs.processes.memory import reserves_ahead

_SMALL_OBJECT_BYTES = re.compile(rb"# bytes in allocated blocks\s*=\s*([\d,]+)")
_ARENA_BYTES = re.compile(rb"bytes/arena\s*=\s*([\d,]+)")
_PYTHONS_ALLOCATOR = os.environ.get("PYTHONMALLOC", "")
_NUMPY_CACHED_SIZES, _NUMPY_CACHE_DEPTH = range(1, 1024), 7


class HeapMeters:
    """Reads the heap, the count of Python objects and the pools, and keeps nothing."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (lives with the process)
        self._allocator = own_allocator()
        self._traces_python = False
        # Python 3.10 allocates a cache for each function on its 1,024th call.
        getattr(sys, "_deactivate_opcache", lambda: None)()

    @property
    def blind_to(self) -> str:
        """The memory that the count of the heap leaves out, in words."""
        if self._allocator is None:
            return "this platform's malloc"
        if not self._allocator.sees_all_threads:
            return f"what other threads take from {self._allocator.name}"
        found = reserves_ahead(os.getpid())
        counted = self._traces_python or found in (None, self._allocator.name)
        return "" if counted else f"the {found} that a library has brought along"

    def count_python_heap(self) -> None:
        """Free-threaded Python keeps its objects in a mimalloc of its own, which tells nothing."""
        if sysconfig.get_config_var("Py_GIL_DISABLED") or "mimalloc" in _PYTHONS_ALLOCATOR:
            tracemalloc.start()
            self._traces_python = True

    def in_use(self) -> int:
        """The bytes in all the heaps, garbage included."""
        return (self._heap(self._small_objects()[0]) or 0) + self._python_heap()

    def read(self) -> dict[str, Any]:
        _fill_numpy_cache()
        settle()
        small_objects, arenas = self._small_objects()
        heap, python_heap = self._heap(small_objects), self._python_heap()
        objects = sys.getallocatedblocks()
        trim_heap()  # freed memory that malloc keeps would count as resident

        pools = stats_by_name()
        reading = {"pooled": sum(stats.live for stats in pools.values())}
        if heap is not None:
            reading["heap"] = heap
        if self._traces_python:
            reading["python_heap"] = python_heap
        if objects:  # zero when Python's own allocator is turned off
            reading["python_objects"] = objects
        return {
            "reading": reading,
            "arenas": arenas,
            "pools": {name: dataclasses.asdict(stats) for name, stats in pools.items()},
        }

    def _heap(self, small_objects: int) -> int | None:
        if self._allocator is None:
            return None
        in_use = self._allocator.in_use() + small_objects
        return in_use - tracemalloc.get_tracemalloc_memory() if self._traces_python else in_use

    def _python_heap(self) -> int:
        return tracemalloc.get_traced_memory()[0] if self._traces_python else 0

    def _small_objects(self) -> list[int]:
        """The bytes in objects of up to 512 B, and in their arenas, which malloc doesn't see."""
        # The interpreter tells their size only by printing it to the C library's stderr.
        self._scratch.seek(0)
        self._scratch.truncate()
        stderr = os.dup(2)
        try:
            os.dup2(self._scratch.fileno(), 2)
            sys._debugmallocstats()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        self._scratch.seek(0)
        printed = self._scratch.readall()
        figures = (figure.search(printed) for figure in (_SMALL_OBJECT_BYTES, _ARENA_BYTES))
        return [int(found[1].replace(b",", b"")) if found else 0 for found in figures]


def settle() -> None:
    """Drop what the interpreter would drop sooner or later anyway."""
    flush_output()
    # On Python 3.10 this restarts the types' version tags, which breaks Chrono's old bindings.
    if sys.version_info >= (3, 11) or "pychrono" not in sys.modules:
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    collect()


def _fill_numpy_cache() -> None:
    """NumPy keeps a few freed blocks of each small size. Filling slowly, that looks like a leak."""
    for size in _NUMPY_CACHED_SIZES:
        blocks = [np.empty(size, np.uint8) for _ in range(_NUMPY_CACHE_DEPTH)]
        blocks.clear()


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # the target may have closed or replaced it
            stream.flush()
