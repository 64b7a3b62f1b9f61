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
        self._known: set[psutil.Process] = set()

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

    def _offspring(self) -> set[psutil.Process]:
        descendants: set[psutil.Process] = set()
        with contextlib.suppress(*_GONE):
            descendants.update(self._root.children(recursive=True))
        # An orphan is still ours if it is in the session or was seen before. Once dead it is
        # for init to reap, while a dead child that the target never waits for is a leak.
        strays = (self._known | self._session()) - descendants
        self._known = descendants | {process for process in strays if _is_alive(process)}
        return self._known

    def _session(self) -> set[psutil.Process]:
        members = set()
        for pid in psutil.pids() if hasattr(os, "getsid") else ():
            with contextlib.suppress(*_GONE):
                if pid != self._root.pid and os.getsid(pid) == self._root.pid:
                    members.add(psutil.Process(pid))
        return members


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except _GONE:
        return False


def _own_descriptor_limit() -> int | None:
    try:
        limit = os.sysconf("SC_OPEN_MAX")
    except (AttributeError, ValueError, OSError):
        return None
    return limit if limit > 0 else None
