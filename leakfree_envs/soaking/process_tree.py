"""The meters that are read from outside, where reading them costs the target nothing."""

import contextlib
import os
from pathlib import Path

import psutil

from leakfree_envs.descendants import below
from leakfree_envs.soaking.meters import Reading

_GONE = (psutil.Error, OSError)


class ProcessTree:
    """A worker, and every other process below its keeper."""

    def __init__(self, worker: int, keeper: int) -> None:
        self._root = psutil.Process(worker)
        self._keeper = keeper

    def read(self) -> Reading:
        """The meters that this platform has; none once the worker is dead."""
        root = self._root
        try:
            memory = root.memory_info()
            reading = {
                "rss": memory.rss,
                "mapped": memory.vms,
                "threads": root.num_threads(),
                "descriptors": root.num_fds() if hasattr(root, "num_fds") else root.num_handles(),  # type: ignore[attr-defined]
            }
        except _GONE:
            return {}
        with contextlib.suppress(OSError):
            reading["mappings"] = Path(f"/proc/{root.pid}/maps").read_bytes().count(b"\n")

        offspring = set(below(self._keeper)) - {root.pid}
        reading.update(processes=len(offspring), child_rss=0, child_mapped=0)
        for pid in offspring:
            with contextlib.suppress(*_GONE):
                child = psutil.Process(pid).memory_info()
                reading["child_rss"] += child.rss
                reading["child_mapped"] += child.vms
        return reading if memory.rss else {}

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


def _own_descriptor_limit() -> int | None:
    try:
        limit = os.sysconf("SC_OPEN_MAX")
    except (AttributeError, ValueError, OSError):
        return None
    return limit if limit > 0 else None
