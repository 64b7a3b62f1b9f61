"""What a report says about this machine."""

import importlib.metadata
import os
import platform
from pathlib import Path
from typing import Any

from leakfree_envs import __version__
from leakfree_envs.processes.limits import lines_of, memory_room

_LIBRARIES = (
    *("gymnasium", "numpy", "psutil", "box2d", "box2d-py", "pygame", "pygame-ce", "pyglet"),
    *("panda3d", "mujoco", "pybullet", "metadrive-simulator", "torch"),
)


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
    for line in lines_of(Path("/proc/cpuinfo")):
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
