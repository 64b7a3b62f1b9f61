"""The meters that are read from outside, where reading them costs the target nothing."""

import contextlib
import os
import signal
from pathlib import Path

import psutil

from leakfree_envs.soaking.meters import Reading

_GONE = (psutil.Error, OSError)


class ProcessTree:
    """The leader of a session, and every process that it has started."""

    def __init__(self, pid: int) -> None:
        self._root = psutil.Process(pid)
        self._known: dict[int, psutil.Process] = {}
        self._strangers: set[int] = set()

    def read(self) -> Reading:
        """The meters that this platform has; none once the leader is dead."""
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

        offspring = self._offspring()
        reading.update(processes=len(offspring), child_rss=0, child_mapped=0)
        for process in offspring:
            with contextlib.suppress(*_GONE):
                child = process.memory_info()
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

    def kill(self) -> None:
        """End them all. The caller reaps the leader."""
        with contextlib.suppress(*_GONE):
            self._root.suspend()  # so that it starts no more while they are counted
        doomed = self._offspring()
        if hasattr(os, "killpg"):
            with contextlib.suppress(OSError):
                os.killpg(self._root.pid, signal.SIGKILL)
        for process in (self._root, *doomed):
            with contextlib.suppress(*_GONE):
                process.kill()

    def _offspring(self) -> list[psutil.Process]:
        # Only new processes are looked into: this runs often, on machines that have thousands.
        pids = set(psutil.pids())
        self._strangers &= pids
        for pid in pids - self._strangers - self._known.keys() - {self._root.pid}:
            with contextlib.suppress(*_GONE):
                if self._is_ours(process := psutil.Process(pid)):
                    self._known[pid] = process
                else:
                    self._strangers.add(pid)
        self._known = {pid: known for pid, known in self._known.items() if self._counts(known)}
        return list(self._known.values())

    def _is_ours(self, process: psutil.Process) -> bool:
        if hasattr(os, "getsid") and os.getsid(process.pid) == self._root.pid:
            return True  # even as an orphan
        return any(self._is_member(parent.pid) for parent in process.parents())

    def _counts(self, process: psutil.Process) -> bool:
        """A dead child that the target never waits for is a leak. A dead orphan is init's."""
        try:
            if not process.is_running():
                return False
            return process.status() != psutil.STATUS_ZOMBIE or self._is_member(process.ppid())
        except _GONE:
            return False

    def _is_member(self, pid: int) -> bool:
        return pid == self._root.pid or pid in self._known


def _own_descriptor_limit() -> int | None:
    try:
        limit = os.sysconf("SC_OPEN_MAX")
    except (AttributeError, ValueError, OSError):
        return None
    return limit if limit > 0 else None
