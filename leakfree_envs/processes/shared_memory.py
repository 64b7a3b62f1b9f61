"""Memory that a tree of processes keeps outside all its mappings, where no RSS shows it.

That is memfds, System V segments and files on a tmpfs, which include POSIX shared memory. The
kernel doesn't record who made a file. One is the tree's if it has been seen there, open or mapped
for writing. Other files that appear or grow are *unclaimed*, and count only once they are claimed.
"""

import collections
import contextlib
import ctypes
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from leakfree_envs.processes.descendants import read_proc
from leakfree_envs.processes.memory import tmpfs_mounts
from leakfree_envs.processes.throttle import Throttle

_SHARED_MAPPING = re.compile(rb"^(\w+)-(\w+) .w.s \w+ (\w+):(\w+) (\d+)", re.MULTILINE)
_PREFIX = re.compile(r"(?![0-9a-f]{3})\D{0,3}")  # none in a name that is all hexadecimal
_POSIX_SEGMENTS = "/dev/shm"
_IPC_RMID = 0

File = tuple[int, int]  # its device and inode


class UnmappedMemory:
    """Make it before the tree starts its work: what files hold by then is not the tree's.

    Attributes:
        unclaimed: The bytes in each family of unclaimed files, such as "/dev/shm/psm*".
        claimed: The families that count as the tree's. Add to it, given evidence.
    """

    def __init__(self) -> None:
        self.unclaimed: collections.Counter[str] = collections.Counter()
        self.claimed: set[str] = set()
        self._mounts = sorted(tmpfs_mounts(writable=True))
        self._devices = {found.st_dev for found in map(_stat, self._mounts) if found}
        self._usage = self._read_usage()
        self._walking = Throttle(0.05)  # a tmpfs may hold a whole data set
        self._older = {file: size for file, _, size in self._walk()}
        self._named: dict[File, tuple[str, int]] = {}
        self._ours: set[File] = set()
        self._mapped: set[File] = set()
        self._creators: set[int] = set()

    def read(self, pids: Iterable[int], *, fresh: bool = False) -> int:
        """The bytes that `pids` keep. Unless `fresh`, closed files may be seen a little late."""
        held: dict[File, int] = {}
        mapped: collections.Counter[File] = collections.Counter()
        self._update_named(fresh)
        for pid in (pids := list(pids)):
            self._creators.add(pid)
            held.update(self._open_files(pid))
        for pid in pids if held or self._named else ():
            mapped |= _shared_mappings(pid)
        self._ours = {f for f in (*self._ours, *held, *mapped) if f in self._named}
        self._mapped = self._ours & {*self._mapped, *mapped}

        self.unclaimed = collections.Counter()
        for file, (family, size) in self._named.items():
            if file in self._ours or family in self.claimed:
                held.setdefault(file, size)
            else:
                self.unclaimed[family] += size - self._older.get(file, 0)
        own = (size - self._older.get(file, 0) - mapped[file] for file, size in held.items())
        detached = (segment["rss"] + segment["swap"] for segment in self._detached_segments())
        return sum(max(size, 0) for size in own) + sum(detached)

    def free_segments(self) -> None:
        """Once the tree has ended: remove the shared memory that it made, and nobody else maps.

        A file that it never mapped, or that is in a folder, is someone's data and stays.
        """
        for segment in self._detached_segments():
            ctypes.CDLL(None).shmctl(segment["shmid"], _IPC_RMID, None)
        if made := self._mapped - self._older.keys():
            made -= {file for pid in psutil.pids() for file in _shared_mappings(pid)}
            for path in Path(_POSIX_SEGMENTS).glob("*"):
                if (found := _stat(str(path))) and (found.st_dev, found.st_ino) in made:
                    path.unlink(missing_ok=True)

    def _open_files(self, pid: int) -> Iterator[tuple[File, int]]:
        with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
            for descriptor in descriptors:
                with contextlib.suppress(OSError):  # closed meanwhile
                    # By name first: to stat a file on a network that is down would hang.
                    target = os.readlink(descriptor)
                    if not target.startswith(("/memfd:", *self._mounts)):
                        continue
                    found, link = descriptor.stat(), descriptor.stat(follow_symlinks=False)
                    in_memory = found.st_dev in self._devices or target.startswith("/memfd:")
                    if in_memory and link.st_mode & stat.S_IWUSR:
                        yield (found.st_dev, found.st_ino), 512 * found.st_blocks

    def _update_named(self, fresh: bool) -> None:
        usage = self._read_usage()
        if usage == self._usage or not (fresh or self._walking.is_due):
            return
        self._usage = usage
        with self._walking:
            files = {file: (family, size) for file, family, size in self._walk()}
            # A file that is left from an earlier run may be emptied and filled again.
            self._older = {f: min(old, files[f][1]) for f, old in self._older.items() if f in files}
            self._named = {f: found for f, found in files.items() if found[1] != self._older.get(f)}

    def _read_usage(self) -> list[tuple[int, int]]:
        usage = []
        for mount in self._mounts:
            with contextlib.suppress(OSError):
                counts = os.statvfs(mount)
                usage.append((counts.f_bfree, counts.f_ffree))
        return usage

    def _walk(self) -> Iterator[tuple[File, str, int]]:
        """This user's files, each with its family and size."""
        for mount in self._mounts:
            for folder, folders, names in os.walk(mount):
                # Other file systems are mounted inside /dev and /run.
                folders[:] = [name for name in folders if not os.path.ismount(f"{folder}/{name}")]
                for name in names:
                    found = _stat(path := f"{folder}/{name}")
                    if found and stat.S_ISREG(found.st_mode) and found.st_uid == os.geteuid():
                        family = _family(mount, path)
                        yield (found.st_dev, found.st_ino), family, 512 * found.st_blocks

    def _detached_segments(self) -> list[dict[str, int]]:
        try:
            header, *rows = map(str.split, Path("/proc/sysvipc/shm").read_text().splitlines())
        except OSError:
            return []
        segments = (dict(zip(header, map(int, row), strict=True)) for row in rows)
        return [one for one in segments if one["cpid"] in self._creators and not one["nattch"]]


def _shared_mappings(pid: int) -> collections.Counter[File]:
    sizes: collections.Counter[File] = collections.Counter()
    for start, end, major, minor, inode in _SHARED_MAPPING.findall(read_proc(pid, "maps")):
        file = os.makedev(int(major, 16), int(minor, 16)), int(inode)
        sizes[file] += int(end, 16) - int(start, 16)
    return sizes


def _family(mount: str, path: str) -> str:
    """Programs name their files by a fixed prefix and a number or random letters."""
    prefix = _PREFIX.match(path[len(mount) + 1 :].partition("/")[0])
    return f"{mount}/{prefix[0] if prefix else ''}*"


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None
