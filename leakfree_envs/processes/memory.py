"""The memory of a process: what the kernel cannot drop, resident or swapped.

Pages of files are left out, as a data set that is mapped and read through is no leak. A shared
page is divided among its users, so that a sum over processes counts it once.
"""

import dataclasses
import os
import re
from collections.abc import Iterator

import psutil

from leakfree_envs.processes.descendants import read_proc

_FIELD = re.compile(rb"^(\w+):\s+(\d+) kB$", re.MULTILINE)
_COUNTER = re.compile(rb"\n(?:RssAnon|RssShmem|VmSwap|HugetlbPages):\s+(\d+)")
_MAPPING = re.compile(rb"^[0-9a-f]+-[0-9a-f]+ \S+ \S+ (\S+) (\d+) *(.*)$", re.MULTILINE)
_UNMOUNTED_SHARED_MEMORY = (b"/memfd:", b"/SYSV", b"/dev/zero", b"[anon_shmem")
_TMPFS = re.compile(rb"^\d+ \d+ (\d+):(\d+) \S+ (\S+) (r[ow]).* - tmpfs ", re.MULTILINE)
_RESERVES_AHEAD = re.compile(rb"lib(jemalloc|tcmalloc|mimalloc)|python-?3\.?\d+t\b")
# Where it is linked in, as in Python, it shows by its arenas: from 2 TiB, where nothing else goes.
_MIMALLOC_ARENA = re.compile(rb"^(?:[2-9a-f]|1[0-9a-d])[0-9a-f]{10}-\w+ rw-p 0+ 00:00 0 ", re.M)
_PAGES_OF_MAPPING = re.compile(
    rb"\nSize: +(\d+).*(?:\n.*)+?\nAnonymous: +(\d+).*(?:\nKSM.*)?(?:\nLazyFree: +(\d+))?"
    rb".*(?:\n.*)*?\nSwap: +(\d+)"
)


@dataclasses.dataclass(frozen=True)
class Memory:
    """One process at one moment, in bytes.

    Attributes:
        held: What the kernel cannot drop.
        shared_memory: The part of `held` in mapped tmpfs files, memfds and System V segments.
        exact: False where only RSS could be read, which counts files and every shared page.
    """

    held: int
    shared_memory: int = 0
    exact: bool = True


def process_memory(pid: int) -> Memory:
    """To the page, at a cost of milliseconds for each GB. A process that has gone holds 0."""
    sizes = _sizes(read_proc(pid, "smaps_rollup"))
    if b"Pss_File" not in sizes:  # before Linux 5.3
        sizes = _sum_mappings(read_proc(pid, "smaps"))
    if not sizes:  # not Linux, or another user's process
        return Memory(resident := _resident(pid), exact=not resident)
    # Leaked pages are the first to be swapped out, and would hide there.
    kept = sum(sizes.get(name, 0) for name in (b"Pss", b"SwapPss", b"Private_Hugetlb"))
    droppable = sizes[b"Pss_File"] + sizes.get(b"LazyFree", 0)
    return Memory(max(0, kept - droppable), sizes[b"Pss_Shmem"])


def counted_memory(pid: int) -> int:
    """The kernel's running count, which takes microseconds whatever the size of the process.

    It moves as `Memory.held` does, but has every shared page in full and may lag by some pages.
    """
    counters = _COUNTER.findall(read_proc(pid, "status"))
    return 1024 * sum(map(int, counters)) if counters else _resident(pid)


def private_pages(pid: int) -> Iterator[tuple[int, int]]:
    """For each mapping, the bytes that the process has written to, and those that it has not.

    Unlike a proportional share, these stand still while a fork copies its parent's pages.
    """
    for size, written, freed, swapped in _PAGES_OF_MAPPING.findall(read_proc(pid, "smaps")):
        used = int(written) - int(freed or 0) + int(swapped)
        yield 1024 * used, 1024 * (int(size) - used)


def reserves_ahead(pid: int) -> str | None:
    """The name of the allocator in `pid` whose leaks fill reserved pages, as a buffer would."""
    if found := _RESERVES_AHEAD.search(maps := read_proc(pid, "maps")):
        return found[1].decode() if found[1] else "free-threaded Python"
    return "mimalloc" if _MIMALLOC_ARENA.search(maps) else None


def tmpfs_mounts(*, writable: bool = False) -> dict[str, int]:
    """The device number of each tmpfs, by where it is mounted."""
    return {
        os.fsdecode(path): os.makedev(int(major), int(minor))
        for major, minor, path, access in _TMPFS.findall(read_proc(os.getpid(), "mountinfo"))
        if access == b"rw" or not writable
    }


def _sizes(text: bytes) -> dict[bytes, int]:
    return {name: 1024 * int(size) for name, size in _FIELD.findall(text)}


def _sum_mappings(smaps: bytes) -> dict[bytes, int]:
    """What a newer kernel's smaps_rollup would say."""
    _, *parts = _MAPPING.split(smaps)
    if not parts:
        return {}
    tmpfs = {b"%02x:%02x" % (os.major(dev), os.minor(dev)) for dev in tmpfs_mounts().values()}
    totals = {b"Pss_File": 0, b"Pss_Shmem": 0}
    for start in range(0, len(parts), 4):
        device, inode, path, fields = parts[start : start + 4]
        sizes = _sizes(fields)
        if inode != b"0":  # the pages that it has copied on writing are no longer the file's
            in_memory = device in tmpfs or path.startswith(_UNMOUNTED_SHARED_MEMORY)
            of_the_file = max(0, sizes[b"Pss"] - sizes.get(b"Anonymous", 0))
            sizes[b"Pss_Shmem" if in_memory else b"Pss_File"] = of_the_file
        for name, size in sizes.items():
            totals[name] = totals.get(name, 0) + size
    return totals


def _resident(pid: int) -> int:
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0
