"""Measuring and ending all the processes below one.

On Linux this reads /proc itself: psutil finds children by visiting every process of the machine,
which is too slow to do at each reset.
"""

import contextlib
import ctypes
import mmap
import os
import re
import signal
import sys
import time

import psutil

_ON_LINUX = sys.platform == "linux"
_KERNEL_LISTS_CHILDREN = os.path.exists(f"/proc/self/task/{os.getpid()}/children")
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


class DescendantsMeter:
    """The resident and swapped memory of every process below one."""

    def __init__(self, ancestor: int) -> None:
        self._ancestor = ancestor
        self._pids: list[int] = []
        self._swapped = 0
        self._stale_at = 0.0

    def read(self) -> int:
        if time.monotonic() >= self._stale_at:
            # This part is slow, and more so with every thread, so it is held to 0.5% of a core.
            started = time.thread_time()
            self._pids = _descendants(self._ancestor)
            self._swapped = sum(map(_swapped, self._pids))
            self._stale_at = time.monotonic() + 200 * (time.thread_time() - started)
        return sum(map(_resident, self._pids)) + self._swapped


def adopt_orphans() -> None:
    """Keep even a descendant that turns daemon below this process. Only Linux can."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent(parent: int) -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def kill_descendants() -> None:
    # The orphans of each round are adopted by this process, so the next round finds them.
    while True:
        for pid in _descendants(os.getpid()):
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        try:
            os.wait()
        except ChildProcessError:
            return


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _prctl(option: int, value: int) -> None:
    if _ON_LINUX:
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:  # the process has gone
        return b""


def _descendants(pid: int) -> list[int]:
    try:
        if not _KERNEL_LISTS_CHILDREN:
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        threads = os.listdir(f"/proc/{pid}/task")
    except (OSError, psutil.Error):
        return []
    lists = (_read(f"/proc/{pid}/task/{thread}/children") for thread in threads)
    children = [int(child) for listed in lists for child in listed.split()]
    return children + [below for child in children for below in _descendants(child)]


def _resident(pid: int) -> int:
    if _ON_LINUX:
        pages = _read(f"/proc/{pid}/statm").split()
        return int(pages[1]) * mmap.PAGESIZE if pages else 0
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0


def _swapped(pid: int) -> int:
    """Leaked pages are the first to be swapped out, and would hide there."""
    found = re.search(rb"VmSwap:\s*(\d+) kB", _read(f"/proc/{pid}/status"))
    return 1024 * int(found[1]) if found else 0
