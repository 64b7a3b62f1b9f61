"""How much memory a process may still take."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

# For each version of cgroups: the files of limits, that of the usage, and the prefix of the
# counters that include the groups below. Past memory.high, a job is slowed to a crawl.
_CGROUP_FILES = {
    "cgroup2": (("memory.max", "memory.high"), "memory.current", ""),
    "cgroup": (("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_"),
}
_RECLAIMABLE = ("inactive_file", "active_file", "slab_reclaimable")


@dataclasses.dataclass(frozen=True)
class MemoryRoom:
    """The tightest limit on memory. `source` is "machine", "cgroup", "ulimit" or "user"."""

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


def address_room(pid: int) -> MemoryRoom | None:
    """What `ulimit -v` leaves process `pid` alone. None if it has no such limit, or has gone."""
    with contextlib.suppress(psutil.Error, OSError, AttributeError):  # macOS has no rlimit()
        process = psutil.Process(pid)
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            return MemoryRoom(limit, max(limit - process.memory_info().vms, 0), "ulimit")
    return None


def address_space_limit() -> int | None:
    """What `ulimit -v` allows this process, and each that it starts."""
    if sys.platform == "win32":
        return None
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if limit == resource.RLIM_INFINITY else limit


def kills_for_memory(proc: Path = Path("/proc")) -> int | None:
    """The kernel's count of kills for memory: in our cgroup, or else on the machine."""
    names = ("memory.events", "memory.oom_control")
    files = [folder / name for _, folder in _memory_cgroups(proc, "self") for name in names]
    lines = (line.split() for file in (*files, proc / "vmstat") for line in lines_of(file))
    return next((int(line[1]) for line in lines if line[:1] == ["oom_kill"]), None)


def _memory_cgroups(proc: Path, pid: str) -> Iterator[tuple[str, Path]]:
    """The folder of each cgroup that holds the process, its ancestors included."""
    groups = {}
    for line in lines_of(proc / pid / "cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers:
            groups["cgroup2"] = PurePosixPath(group)
        elif "memory" in controllers.split(","):
            groups["cgroup"] = PurePosixPath(group)

    for line in lines_of(proc / "self" / "mountinfo"):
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
    counters = dict(line.split()[:2] for line in lines_of(folder / "memory.stat"))
    # The limit of an ancestor that a container can't see.
    limit = min(*limits, int(counters.get("hierarchical_memory_limit", limits[0])))
    cache = sum(int(counters.get(prefix + name, 0)) for name in _RECLAIMABLE)
    return MemoryRoom(limit, max(limit - max(usage[0] - cache, 0), 0), "cgroup")


def _numbers(path: Path) -> list[int]:
    return [int(line) for line in lines_of(path) if line.isdigit()]


def lines_of(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").splitlines()
    except OSError:
        return []
