"""Asks the process's malloc, whichever it is, what it has lent out and to hand back the rest."""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

import psutil

_PROBE_BLOCKS, _PROBE_BYTES = 8, 50_000
_LARGEST_PAGE = 64 * 2**20  # of mimalloc's, unless it holds just one block


class Allocator:
    """The system's own malloc. `sees_all_threads` is False if it counts only the caller's."""

    name = "malloc"
    sees_all_threads = True

    def in_use(self) -> int:
        """The bytes that are lent out."""
        heap = psutil.heap_info()
        # On Windows the first has every block of malloc's. The second has all private pages but
        # those of each heap's first segment, and so would count most blocks again.
        return int(heap.heap_used + (0 if sys.platform == "win32" else heap.mmap_used))

    def trim(self) -> None:
        """Hand the pages of freed memory back to the kernel."""
        psutil.heap_trim()


class _OldGlibc(Allocator):
    """Before 2.33 the count has 32 bits, so its changes are summed. Each must be under 2 GiB."""

    def __init__(self) -> None:
        self._total = super().in_use() % 2**32

    def in_use(self) -> int:
        self._total += (super().in_use() - self._total + 2**31) % 2**32 - 2**31
        return self._total


class _Jemalloc(Allocator):
    name = "jemalloc"

    def __init__(self, library: Any) -> None:
        self._mallctl = library.mallctl
        self._mallctl.argtypes = [ctypes.c_char_p, *[ctypes.c_void_p] * 3, ctypes.c_size_t]
        self._value, self._size = ctypes.c_uint64(), ctypes.c_size_t(8)

    def in_use(self) -> int:
        value, size = ctypes.byref(self._value), ctypes.byref(self._size)
        self._mallctl(b"thread.tcache.flush", None, None, None, 0)  # cached blocks count as lent
        self._mallctl(b"epoch", None, None, value, 8)  # refreshes the statistics
        self._mallctl(b"stats.allocated", value, size, None, 0)
        return self._value.value

    def trim(self) -> None:
        self._mallctl(b"arena.4096.purge", None, None, None, 0)  # 4096 stands for all arenas


class _Tcmalloc(Allocator):
    name = "tcmalloc"

    def __init__(self, library: Any) -> None:
        self._read = library.MallocExtension_GetNumericProperty
        self._release = library.MallocExtension_ReleaseFreeMemory
        self._value = ctypes.c_size_t()

    def in_use(self) -> int:
        self._read(b"generic.current_allocated_bytes", ctypes.byref(self._value))
        return self._value.value

    def trim(self) -> None:
        self._release()


class _Mimalloc(Allocator):
    """A release build keeps no total, so this adds up the pages of the calling thread's heap."""

    name = "mimalloc"
    sees_all_threads = False
    _HEAP_GETTER = "mi_heap_get_default"

    def __init__(self, library: Any) -> None:
        self._library = library
        self._heap = getattr(library, self._HEAP_GETTER)
        self._heap.restype = ctypes.c_void_p
        # With the GIL held, or each page's callback would wait its turn for it.
        self._visit = ctypes.PyDLL(None).mi_heap_visit_blocks
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        visitor = ctypes.CFUNCTYPE(ctypes.c_bool, pointer, ctypes.POINTER(size), pointer, size)
        self._visitor = visitor(self._add_page)
        self._total = 0

    def in_use(self) -> int:
        self._total = 0
        heap = ctypes.c_void_p(self._heap())
        self._library.mi_collect(False)  # takes back the blocks that other threads have freed
        self._visit(heap, False, self._visitor, None)
        return self._total

    def trim(self) -> None:
        self._library.mi_collect(True)

    def _add_page(self, _heap: int, area: Any, _block: int, block_size: int) -> bool:
        reserved, committed, used_blocks = area[1], area[2], area[3]  # of a mi_heap_area_t
        # A page that another thread is setting up can say anything.
        if used_blocks * block_size <= committed <= reserved <= max(2 * block_size, _LARGEST_PAGE):
            self._total += used_blocks * block_size
        return True


class _Mimalloc3(_Mimalloc):
    """From 3.2.6 on, one heap has the pages of all threads. A `mi_theap` lets go of full ones."""

    sees_all_threads = True
    _HEAP_GETTER = "mi_heap_main"


class _UncountedMimalloc(_Mimalloc):
    """From 3.0 to 3.1, a full page is in no heap, so that no leak would show."""

    def in_use(self) -> int:
        return 0


def _older_mimalloc(library: Any) -> Allocator:
    has_full_pages = not str(library.mi_version()).startswith("3")
    return _Mimalloc(library) if has_full_pages else _UncountedMimalloc(library)


@functools.cache
def own_allocator() -> Allocator | None:
    """This process's malloc, or None if no count moves as malloc is called."""
    serving = (one for one in _loaded() if sys.platform != "linux" or _counts_malloc(one))
    return next(serving, None)


def trim_heap() -> None:
    """Return freed pages to the system, from every malloc that has a call for that."""
    for allocator in _loaded():
        allocator.trim()


@functools.cache
def _loaded() -> list[Allocator]:
    """The system's own comes last."""
    has_count = hasattr(psutil, "heap_info")  # musl has none
    if sys.platform != "linux":
        return [Allocator()] if has_count else []
    library = ctypes.CDLL(None)
    kinds: dict[str, Callable[[Any], Allocator]] = {
        "mi_theap_get_default": _Mimalloc3,
        "mi_heap_get_default": _older_mimalloc,
        "MallocExtension_GetNumericProperty": _Tcmalloc,
        "mallctl": _Jemalloc,
    }
    found = [kind(library) for symbol, kind in kinds.items() if hasattr(library, symbol)]
    if has_count:
        found.append(Allocator() if hasattr(library, "mallinfo2") else _OldGlibc())
    return found


def _counts_malloc(allocator: Allocator) -> bool:
    """A library can be loaded without being the one that serves malloc."""
    library = ctypes.CDLL(None)
    library.malloc.restype, library.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    before = allocator.in_use()
    blocks = [library.malloc(_PROBE_BYTES) for _ in range(_PROBE_BLOCKS)]
    counted = allocator.in_use() - before
    for block in blocks:
        library.free(block)
    return 0.5 < counted / (_PROBE_BLOCKS * _PROBE_BYTES) < 2
