"""Finding, measuring and ending all the processes below one.

On Linux this reads /proc itself: psutil finds children by visiting every process of the machine,
which is too slow to do at each reset.

It imports nothing of the package, because `child_process` loads it first.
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
            self._pids = below(self._ancestor)
            self._swapped = sum(map(_swapped, self._pids))
            self._stale_at = time.monotonic() + 200 * (time.thread_time() - started)
        return sum(map(_resident, self._pids)) + self._swapped


def below(pid: int) -> list[int]:
    """Its children, theirs and so on, with the dead that nobody has waited for."""
    try:
        if not _KERNEL_LISTS_CHILDREN:
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        threads = os.listdir(f"/proc/{pid}/task")
    except (OSError, psutil.Error):
        return []
    lists = (_read(f"/proc/{pid}/task/{thread}/children") for thread in threads)
    children = [int(child) for listed in lists for child in listed.split()]
    return children + [lower for child in children for lower in below(child)]


def fork_under_keeper() -> None:
    """Return in a new process. This one stays above all that it starts, daemons too.

    When the new process or the parent ends, or on SIGTERM, the keeper kills them all. It then ends
    as the new process did. Call this before any thread is started.
    """
    if not hasattr(os, "fork"):
        return
    awaited = {signal.SIGCHLD, signal.SIGTERM}
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    signal.signal(signal.SIGCHLD, lambda *_: None)  # if ignored, it would hide the exit status
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    adopt_orphans()
    keeper = os.getpid()
    if not (kept := os.fork()):
        os.setsid()  # a signal that it sends to its group must spare the keeper
        die_with_parent(keeper)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        return

    os.closerange(0, 2)
    while (status := reap(kept)) is None:
        if signal.sigwait(awaited) == signal.SIGTERM:
            os.kill(kept, signal.SIGKILL)
    with contextlib.suppress(OSError):  # most of its orphans, where they aren't adopted
        os.killpg(kept, signal.SIGKILL)
    kill_descendants()
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os._exit(end_like(status))


def reap(child: int) -> int | None:
    """Wait for the children that have ended, adopted ones too, until `child`'s status is found."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return os.waitstatus_to_exitcode(ended[1])
    return None


def end_like(exit_status: int) -> int:
    """Die of the signal that a child died of: a parent tells that from a mere status."""
    if exit_status >= 0:
        return exit_status
    import resource  # which Windows lacks

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # or this core would replace the child's
    with contextlib.suppress(OSError):  # SIGKILL has no handler to remove
        signal.signal(-exit_status, signal.SIG_DFL)
    signal.raise_signal(-exit_status)
    return 128 - exit_status  # the first process of a container outlives its own signals


def adopt_orphans() -> None:
    """Keep even a descendant that turns daemon below this process. Only Linux can."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent(parent: int) -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def kill_below(ancestor: int) -> None:
    for pid in below(ancestor):
        with contextlib.suppress(psutil.Error):
            psutil.Process(pid).kill()


def kill_descendants() -> None:
    # The orphans of each round are adopted by this process, so the next round finds them.
    while True:
        kill_below(os.getpid())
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
