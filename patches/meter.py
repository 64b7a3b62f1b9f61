"""The meter that the reproducers share. It needs only psutil 7.2 or later."""

import array
import gc
import os
import statistics
import sys

import psutil

# malloc serves Python's small objects too, and counts no freed block as in use.
EXACT_HEAP = {"PYTHONMALLOC": "malloc", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
WARM_UP_SAMPLES = 3


def restart_with_an_exact_heap():
    if not EXACT_HEAP.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, {**os.environ, **EXACT_HEAP})


def heap_in_use():
    gc.collect()
    # Python's type cache fills slowly, but on 3.10 clearing it corrupts pychrono's lookups.
    if "pychrono" not in sys.modules:
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    heap = psutil.heap_info()
    return heap.heap_used + heap.mmap_used


def bytes_per_call(operation, calls, samples=30):
    """The slope of malloc's heap, sampled once in every `calls` calls."""
    # Python 3.10 gives each function a cache on its 1,024th call, which would read as growth.
    getattr(sys, "_deactivate_opcache", lambda: None)()
    heap = array.array("d", [0] * (WARM_UP_SAMPLES + samples))
    gc.collect()
    gc.freeze()  # the imported modules would make each sample's collection slow
    try:
        for index in range(len(heap)):
            for _ in range(calls):
                operation()
            heap[index] = heap_in_use()
    finally:
        gc.unfreeze()
    return statistics.linear_regression(range(samples), heap[WARM_UP_SAMPLES:]).slope / calls


def report(case, unit, operation, calls, samples=30):
    print(f"{case}: {round(bytes_per_call(operation, calls, samples)):,} B per {unit}", flush=True)
