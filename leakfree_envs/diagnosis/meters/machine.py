"""This machine: how much memory a process may still take, and what a report says about it."""

import dataclasses
import importlib.metadata
import os
import platform
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import psutil

from leakfree_envs import __version__

# For each version of cgroups: the files of limits, that of the usage, and the prefix of the
# counters that include the groups below. Past memory.high, a job is slowed to a crawl.
_CGROUP_FILES = {
    "cgroup2": (("memory.max", "memory.high"), "memory.current", ""),
    "cgroup": (("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_"),
}
_RECLAIMABLE = ("inactive_file", "active_file", "slab_reclaimable")
_LIBRARIES = (
    *("gymnasium", "numpy", "psutil", "box2d", "box2d-py", "pygame", "pygame-ce", "pyglet"),
    *("panda3d", "mujoco", "pybullet", "metadrive-simulator", "torch"),
)


@dataclasses.dataclass(frozen=True)
class MemoryRoom:
    """The tightest limit on memory. `source` is "machine" or "cgroup"."""

    limit: int
    available: int
    source: str


def memory_room(pid: int | None = None, proc: Path = Path("/proc")) -> MemoryRoom:
    """The limit that process `pid` (this one by default) would meet first, and what is left."""
    memory = psutil.virtual_memory()
    rooms = [MemoryRoom(memory.total, memory.available, "machine")]
    for kind, folder in _memory_cgroups(proc, "self" if pid is None else str(pid)):
        room = _cgroup_room(kind, folder)
        if room is not None and room.limit < memory.total:
            rooms.append(room)
    return min(rooms, key=lambda room: room.available)


def describe_machine() -> dict[str, Any]:
    room = memory_room()
    return {
        "platform": platform.platform(),
        "processor": _processor(),
        "cpus": usable_cpus(),
        "memory_bytes": room.limit,
        "memory_available_bytes": room.available,
        "memory_limited_by": room.source,
    }


def describe_versions() -> dict[str, str]:
    """The versions of Python, this package and the installed libraries that bear on memory."""
    versions = {"leakfree-envs": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            versions[library] = importlib.metadata.version(library)
        except importlib.metadata.PackageNotFoundError:
            continue
    return versions


def usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _processor() -> str:
    for line in _lines(Path("/proc/cpuinfo")):
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _memory_cgroups(proc: Path, pid: str) -> Iterator[tuple[str, Path]]:
    """The folder of each cgroup that holds the process, its ancestors included."""
    groups = {}
    for line in _lines(proc / pid / "cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers:
            groups["cgroup2"] = PurePosixPath(group)
        elif "memory" in controllers.split(","):
            groups["cgroup"] = PurePosixPath(group)

    for line in _lines(proc / "self" / "mountinfo"):
        mount, _, filesystem = line.partition(" - ")
        root, mount_point = mount.split()[3:5]
        kind, *_, options = filesystem.split()
        if kind not in groups or (kind == "cgroup" and "memory" not in options.split(",")):
            continue
        # A container sees only its own part of the hierarchy, mounted from `root` down.
        inside = groups[kind].is_relative_to(root)
        below = groups[kind].relative_to(root) if inside else PurePosixPath()
        for level in (below, *below.parents):
            yield kind, Path(mount_point, level)


def _cgroup_room(kind: str, folder: Path) -> MemoryRoom | None:
    limit_files, usage_file, prefix = _CGROUP_FILES[kind]
    limits = [limit for name in limit_files for limit in _numbers(folder / name)]
    usage = _numbers(folder / usage_file)
    if not (limits and usage):  # no memory controller here, or the limits are "max"
        return None
    counters = dict(line.split()[:2] for line in _lines(folder / "memory.stat"))
    # The limit of an ancestor that a container can't see.
    limit = min(*limits, int(counters.get("hierarchical_memory_limit", limits[0])))
    cache = sum(int(counters.get(prefix + name, 0)) for name in _RECLAIMABLE)
    return MemoryRoom(limit, max(limit - max(usage[0] - cache, 0), 0), "cgroup")


def _numbers(path: Path) -> list[int]:
    return [int(line) for line in _lines(path) if line.isdigit()]


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").splitlines()
    except OSError:
        return []
