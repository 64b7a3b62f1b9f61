"""The meters that are read from outside, where reading them costs the target nothing."""

import contextlib
import os
import re

import psutil

from leakfree_envs.diagnosis.meters.catalog import Reading
from leakfree_envs.processes.descendants import read_proc
from leakfree_envs.processes.limits import address_room
from leakfree_envs.processes.memory import private_pages
from leakfree_envs.processes.shared_memory import UnmappedMemory
from leakfree_envs.processes.tree import Counts, ProcessTree

# More than glibc or Python takes ahead of need, so a mapping with this much room is a reserve.
_RESERVE = 4 * 2**20
_HEAP = re.compile(rb"^(\w+)-(\w+) .*\[heap\]$", re.MULTILINE)


class OutsideMeters:
    """A tree's figures under the meters' names: the worker's own, and those of all the others.

    Attributes:
        gpu_is_shared: A reading of GPU memory was the whole device's.
        child_allocator: The name of an allocator in a child that reserves memory far ahead.
    """

    def __init__(self, worker: int, keeper: int) -> None:
        self.unmapped = UnmappedMemory()
        self.gpu_is_shared = False
        self.child_allocator: str | None = None
        self._worker = worker
        self._tree = ProcessTree(keeper, unmapped=self.unmapped)

    def poll(self, *, fresh: bool = False) -> Reading:
        """The cheap meters, and the "memory" of the whole tree. None once the worker is dead."""
        counts = {member.pid: member.counts() for member in self._tree.refresh()}
        if (own := counts.pop(self._worker, None)) is None:
            return {}
        reading = {**own._asdict(), "processes": len(counts)}
        for name in Counts._fields:
            reading[f"child_{name}"] = sum(getattr(c, name) for c in counts.values() if c)
        if maps := read_proc(self._worker, "maps"):
            reading["mappings"] = maps.count(b"\n")
        reading["unmapped"] = self._tree.unmapped_memory(fresh=fresh)
        reading["memory"] = self._tree.memory() + reading["unmapped"]
        if gpu := self._tree.gpu_memory():
            reading["gpu"] = gpu.used
            self.gpu_is_shared |= gpu.whole_device
        return reading

    def read(self) -> Reading:
        """All the meters that this platform has, to the page."""
        if not (reading := self.poll(fresh=True)):
            return reading
        children = {m.pid: usage for m in self._tree.members if (usage := m.usage())}
        if (own := children.pop(self._worker, None)) is None:
            return {}
        for prefix, usages in (("", {self._worker: own}), ("child_", children)):
            reading[f"{prefix}rss"] = sum(usage.memory for usage in usages.values())
            if "mappings" in reading:
                pages = [mapping for pid in usages for mapping in private_pages(pid)]
                reading[f"{prefix}mappings"] = len(pages)
                reading[f"{prefix}private"] = sum(used for used, _ in pages)
                reading[f"{prefix}in_reserves"] = sum(u for u, room in pages if room >= _RESERVE)
                reading[f"{prefix}room"] = max((room for used, room in pages if used), default=0)
        if maps := read_proc(self._worker, "maps"):
            heap = sum(int(end, 16) - int(start, 16) for start, end in _HEAP.findall(maps))
            reading["off_heap"] = reading["mapped"] - heap
        reading["child_freed"] = sum(usage.freed for usage in children.values())
        for usage in children.values():
            self.child_allocator = self.child_allocator or usage.allocator
        return reading

    def address_room(self) -> int | None:
        room = address_room(self._worker)
        return room.available if room else None

    def descriptor_limit(self) -> int | None:
        """The worker's, or where that can't be asked, the one that it inherited."""
        with contextlib.suppress(psutil.Error, OSError):
            if hasattr(psutil.Process, "rlimit"):
                limit = psutil.Process(self._worker).rlimit(psutil.RLIMIT_NOFILE)[0]
            else:
                limit = os.sysconf("SC_OPEN_MAX")
            return limit if limit > 0 else None
        return None
