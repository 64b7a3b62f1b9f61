"""Finding and ending all the processes below one.

On Linux this reads /proc itself: psutil finds children by visiting every process of the machine,
which is too slow to do at each reset.
"""

import contextlib
import ctypes
import os
import re
import signal
import sys
import time
from collections.abc import Iterable

import psutil

_KERNEL_LISTS_CHILDREN = os.path.exists(f"/proc/self/task/{os.getpid()}/children")
_HANDLED = re.compile(rb"\nSig(?:Cgt|Blk):\s+(\w+)")  # one that is blocked may be waited for
_WRAPPERS = {"ash", "bash", "busybox", "csh", "dash", "fish", "ksh", "sh", "tcsh", "time", "zsh"}
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_THP_DISABLE = 41


def below(pid: int) -> list[int]:
    """Its children, theirs and so on, with the dead that nobody has waited for."""
    try:
        if not _KERNEL_LISTS_CHILDREN:
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        threads = os.listdir(f"/proc/{pid}/task")
    except (OSError, psutil.Error):
        return []
    lists = (read_proc(pid, f"task/{thread}/children") for thread in threads)
    children = [int(child) for listed in lists for child in listed.split()]
    return children + [lower for child in children for lower in below(child)]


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


def refuse_huge_pages() -> None:
    """Have this process and its descendants grow by 4 KiB at a time, and not by 2 MiB."""
    _prctl(_PR_SET_THP_DISABLE, 1)


def die_with_parent(parent: int) -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def kill_descendants() -> None:
    # The orphans of each round are adopted by this process, so the next round finds them.
    while True:
        for pid in below(os.getpid()):
            with contextlib.suppress(psutil.Error):
                psutil.Process(pid).kill()
        try:
            os.wait()
        except ChildProcessError:
            return


def end_descendants(patience: float) -> None:
    """Let them end, then send SIGTERM, and after `patience` seconds kill those that are left."""
    # Python's resource tracker frees shared memory by itself, once its last user has gone.
    for seconds in (min(patience, 0.5), patience):
        deadline = time.monotonic() + seconds
        while (left := below(os.getpid())) and time.monotonic() < deadline:
            time.sleep(0.01)
            reap(0)
        send_signal(left, signal.SIGTERM)
    kill_descendants()


def send_signal(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def handles(pid: int, number: int) -> bool:
    """Whether the process has a use for that signal, which otherwise kills it or is dropped."""
    masks = _HANDLED.findall(read_proc(pid, "status"))
    return any(int(mask, 16) >> (number - 1) & 1 for mask in masks)


def is_wrapper(pid: int) -> bool:
    """Whether it is a shell or the like, which waits for a program and passes no signal on."""
    with contextlib.suppress(psutil.Error):
        return os.path.basename(psutil.Process(pid).exe()) in _WRAPPERS
    return False


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def seconds_waited() -> float:
    """How long the main thread has been ready to run, with no processor free. Only Linux tells."""
    _, nanoseconds, *_ = read_proc(os.getpid(), "schedstat").split() or (0, 0)
    return int(nanoseconds) / 1e9


def nanoseconds_worked(pid: int) -> int | None:
    """The processor time of all its threads. psutil's moves only in hundredths of a second."""
    with contextlib.suppress(OSError):
        if sys.platform == "linux":
            return time.clock_gettime_ns(~pid << 3 | 2)  # as clock_getcpuclockid() makes it
    return None


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def read_proc(pid: int, name: str) -> bytes:
    """A file of /proc/pid. It is empty if the process has gone, or is not ours to read."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
