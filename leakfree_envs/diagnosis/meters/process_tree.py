"""The meters that are read from outside, where reading them costs the target nothing."""

import collections
import contextlib
import os
import re
import time
from collections.abc import Iterator

import psutil

from leakfree_envs.diagnosis.meters.catalog import Reading
from leakfree_envs.diagnosis.meters.shared_memory import UnmappedMemory
from leakfree_envs.processes.descendants import below, read_proc
from leakfree_envs.processes.gpu import gpu_memory
from leakfree_envs.processes.memory import TreeMeter, process_memory, reserves_ahead

_GONE = (psutil.Error, OSError)
_MAPPING = re.compile(
    rb"\nSize: +(\d+).*(?:\n.*)+?\nAnonymous: +(\d+).*(?:\nKSM.*)?(?:\nLazyFree: +(\d+))?"
    rb".*(?:\n.*)*?\nSwap: +(\d+)"
)
# More than glibc or Python takes ahead of need, so a mapping with this much room is a reserve.
_RESERVE = 4 * 2**20
_REST_PER_WORK = 20


class ProcessTree:
    """A worker, and every other process below its keeper.

    Attributes:
        gpu_is_shared: A reading of GPU memory was the whole device's.
        child_allocator: The name of an allocator in a child that reserves memory far ahead.
    """

    def __init__(self, worker: int, keeper: int) -> None:
        self._root = psutil.Process(worker)
        self._keeper = keeper
        self._memory = TreeMeter(keeper)
        self._living: list[int] = []
        self._examined: set[int] = set()
        self._unmapped_bytes, self._unmapped_due = 0, 0.0
        self.unmapped = UnmappedMemory()
        self.gpu_is_shared = False
        self.child_allocator: str | None = None

    def glance(self, *, fresh: bool = False) -> Reading:
        """The cheap meters, and the "memory" of the whole tree. None once the worker is dead."""
        try:
            reading = _counts(self._root)
        except _GONE:
            return {}
        if not reading:
            return {}
        children = set(below(self._keeper)) - {self._root.pid}
        totals = collections.Counter(dict.fromkeys(reading, 0))
        self._living = []
        for pid in children:
            with contextlib.suppress(*_GONE):
                if counts := _counts(psutil.Process(pid)):
                    totals.update(counts)
                    self._living.append(pid)
        reading |= {f"child_{name}": total for name, total in totals.items()}
        reading["processes"] = len(children)
        if mappings := read_proc(self._root.pid, "maps").count(b"\n"):
            reading["mappings"] = mappings

        pids = [self._root.pid, *self._living]
        if fresh or time.monotonic() >= self._unmapped_due:  # it visits every descriptor
            started = time.thread_time()
            self._unmapped_bytes = self.unmapped.read(pids, fresh=fresh)
            self._unmapped_due = time.monotonic() + _REST_PER_WORK * (time.thread_time() - started)
        reading["unmapped"] = self._unmapped_bytes
        reading["memory"] = self._memory.read() + self._unmapped_bytes
        if gpu := gpu_memory(pids):
            reading["gpu"] = gpu.used
            self.gpu_is_shared |= gpu.whole_device
        return reading

    def read(self) -> Reading:
        """All the meters that this platform has, to the page."""
        if not (reading := self.glance(fresh=True)):
            return reading
        for prefix, pids in (("", [self._root.pid]), ("child_", self._living)):
            reading[f"{prefix}rss"] = sum(process_memory(pid).held for pid in pids)
            if "mappings" in reading:
                pages = [mapping for pid in pids for mapping in _private_pages(pid)]
                reading[f"{prefix}mappings"] = len(pages)
                reading[f"{prefix}private"] = sum(used for used, _ in pages)
                reading[f"{prefix}in_reserves"] = sum(u for u, room in pages if room >= _RESERVE)
                reading[f"{prefix}room"] = max((room for used, room in pages if used), default=0)
        for pid in set(self._living) - self._examined:
            self.child_allocator = self.child_allocator or reserves_ahead(pid)
        self._examined = set(self._living)
        return reading

    def descriptor_limit(self) -> int | None:
        if not hasattr(self._root, "rlimit"):
            return _own_descriptor_limit()
        with contextlib.suppress(*_GONE):
            soft, _ = self._root.rlimit(psutil.RLIMIT_NOFILE)
            return soft if soft > 0 else None
        return None

    def signal_worker(self, number: int) -> None:
        with contextlib.suppress(*_GONE):
            self._root.send_signal(number)


def _counts(process: psutil.Process) -> Reading:
    """Nothing for one that has ended."""
    if not (mapped := process.memory_info().vms):
        return {}
    return {"mapped": mapped, "threads": process.num_threads(), "descriptors": process.num_fds()}


def _private_pages(pid: int) -> Iterator[tuple[int, int]]:
    """For each mapping, the bytes that the process has written to, and those that it has not.

    Unlike a proportional share, these stand still while a fork copies its parent's pages.
    """
    for size, written, freed, swapped in _MAPPING.findall(read_proc(pid, "smaps")):
        used = int(written) - int(freed or 0) + int(swapped)
        yield 1024 * used, 1024 * (int(size) - used)


def _own_descriptor_limit() -> int | None:
    try:
        limit = os.sysconf("SC_OPEN_MAX")
    except (AttributeError, ValueError, OSError):
        return None
    return limit if limit > 0 else None
