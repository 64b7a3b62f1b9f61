"""The meters that only the measured process itself can read."""

import contextlib
import dataclasses
import gc
import os
import re
import sys
import tempfile
from typing import Any

import numpy as np
import psutil

from leakfree_envs.pooling.pool import stats_by_name

_SMALL_OBJECT_BYTES = re.compile(rb"# bytes in allocated blocks\s*=\s*([\d,]+)")
_NUMPY_CACHED_SIZES, _NUMPY_CACHE_DEPTH = range(1, 1024), 7


class HeapMeters:
    """Reads the heap, the count of Python objects and the pools, and keeps nothing."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (lives with the process)
        self._sees_malloc = _sees_malloc()
        # Python 3.10 allocates a cache for each function on its 1,024th call.
        getattr(sys, "_deactivate_opcache", lambda: None)()

    def read(self) -> dict[str, Any]:
        _fill_numpy_cache()
        before = self._heap()
        settle()
        heap, objects = self._heap(), sys.getallocatedblocks()
        if hasattr(psutil, "heap_trim"):
            psutil.heap_trim()  # freed memory that malloc keeps would count as resident

        pools = stats_by_name()
        reading = {"pooled": sum(stats.live for stats in pools.values())}
        if heap is not None:
            reading["heap"] = heap
        if objects:  # zero when Python's own allocator is turned off
            reading["python_objects"] = objects
        return {
            "reading": reading,
            "garbage": (before or 0) - (heap or 0),
            "pools": {name: dataclasses.asdict(stats) for name, stats in pools.items()},
        }

    def _heap(self) -> int | None:
        if not self._sees_malloc:
            return None
        return _malloc_bytes() + self._small_object_bytes()

    def _small_object_bytes(self) -> int:
        """Python keeps objects of up to 512 B in arenas that malloc doesn't see."""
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
        found = _SMALL_OBJECT_BYTES.search(self._scratch.readall())
        return int(found.group(1).replace(b",", b"")) if found else 0


def settle() -> None:
    """Drop what the interpreter would drop sooner or later anyway."""
    flush_output()
    # On Python 3.10 this restarts the types' version tags, which breaks Chrono's old bindings.
    if sys.version_info >= (3, 11) or "pychrono" not in sys.modules:
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    if gc.isenabled():  # where the target has turned it off, its garbage does stay for good
        gc.collect()


def _malloc_bytes() -> int:
    info = psutil.heap_info()
    return int(info.heap_used + info.mmap_used)


def _sees_malloc() -> bool:
    """Whether the count moves. It may not with another allocator, such as jemalloc, preloaded."""
    if not hasattr(psutil, "heap_info"):
        return False
    before = _malloc_bytes()
    probe = bytearray(50_000)
    return _malloc_bytes() - before >= len(probe) // 2


def _fill_numpy_cache() -> None:
    """NumPy keeps a few freed blocks of each small size. Filling slowly, that looks like a leak."""
    for size in _NUMPY_CACHED_SIZES:
        blocks = [np.empty(size, np.uint8) for _ in range(_NUMPY_CACHE_DEPTH)]
        blocks.clear()


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # the target may have closed or replaced it
            stream.flush()
