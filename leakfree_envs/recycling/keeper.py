"""The small process above each worker, which makes sure that nothing of it outlives its use.

A worker that hangs in native code can't notice that its trainer has died, and a trainer that
is killed can't clean up. The keeper runs no simulator code, so it can always act: it enforces
the hard memory limit, kills whatever the worker leaves running, and says how the worker ended.

It talks to the trainer over a socket, the lifeline. In: the seconds that the worker has left.
Out: the cause of its end. To start fast it runs as a script, and imports nothing of ours.
"""

import ctypes
import math
import os
import select
import signal
import sys
import time

ON_LINUX = sys.platform == "linux"
BRIEF_GRACE = 1.0  # seconds for an env to close itself when nobody waits for it
OVER_HARD_LIMIT = "hard limit"

_TICK = 0.2
_TICK_UNDER_HARD_LIMIT = 0.025
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_KERNEL_LISTS_CHILDREN = os.path.exists(f"/proc/self/task/{os.getpid()}/children")


class DescendantsMeter:
    """The resident and swapped memory of every process below one."""

    def __init__(self, ancestor: int) -> None:
        self._ancestor = ancestor
        self._pids: list[int] = []
        self._stale_at = 0.0

    def read(self) -> int:
        if time.monotonic() >= self._stale_at:
            # Finding them costs more with every thread, so it is held to 2% of a core.
            started = time.thread_time()
            self._pids = _descendants(self._ancestor)
            self._stale_at = time.monotonic() + 50 * (time.thread_time() - started)
        return sum(map(_memory, self._pids))


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:  # the process has gone
        return b""


def _descendants(pid: int) -> list[int]:
    if not _KERNEL_LISTS_CHILDREN:
        import psutil

        try:
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        except psutil.Error:
            return []
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    lists = (_read(f"/proc/{pid}/task/{thread}/children") for thread in threads)
    children = [int(child) for listed in lists for child in listed.split()]
    return children + [below for child in children for below in _descendants(child)]


def _memory(pid: int) -> int:
    if not ON_LINUX:
        import psutil

        try:
            return int(psutil.Process(pid).memory_info().rss)
        except psutil.Error:
            return 0
    # Leaked pages are the first to be swapped out, and would hide from RSS there.
    status = _read(f"/proc/{pid}/status")
    figures = (status.partition(field)[2].partition(b"kB")[0] for field in (b"VmRSS:", b"VmSwap:"))
    return 1024 * sum(int(figure) for figure in figures if figure)


def command(lifeline: int, hard_limit: int | None, worker_command: list[str]) -> list[str]:
    """The command line of a keeper for this process."""
    skip_site = ["-S"] if _KERNEL_LISTS_CHILDREN else []  # otherwise it needs psutil
    numbers = [os.getpid(), lifeline, hard_limit or 0]
    return [sys.executable, *skip_site, __file__, *map(str, numbers), *worker_command]


def _prctl(option: int, value: int) -> None:
    if ON_LINUX:
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def _start_worker(worker_command: list[str]) -> int:
    keeper = os.getpid()
    if pid := os.fork():
        return pid
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != keeper:
        os._exit(1)
    os.execv(worker_command[0], worker_command)


def _alarm_on(*signals: int) -> int:
    """A descriptor that receives the number of each of these signals as it arrives."""
    alarm, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    for number in signals:
        signal.signal(number, lambda *_: None)
    return alarm


def _hear(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 256)
    except ConnectionError:
        return b""


def _exit_code(worker: int) -> int | None:
    """Reap every child that has ended, adopted ones too. None while the worker runs."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == worker:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def _watch(worker: int, trainer: int, lifeline: int, alarm: int, hard_limit: int) -> str:
    """Wait until the worker has ended or must. Returns its exit code, or why it must."""
    meter = DescendantsMeter(os.getpid())
    watched = select.poll()
    watched.register(lifeline, select.POLLIN)
    watched.register(alarm, select.POLLIN)
    tick = _TICK_UNDER_HARD_LIMIT if hard_limit else _TICK
    deadline = math.inf
    was_over = False
    while (code := _exit_code(worker)) is None:
        # A child between fork and exec shows its parent's memory, so one reading isn't enough.
        over = hard_limit > 0 and meter.read() > hard_limit
        if over and was_over:
            return OVER_HARD_LIMIT
        was_over = over
        if time.monotonic() >= deadline:
            return str(-signal.SIGKILL)

        # A fork of the trainer can hold the lifeline open after the trainer's death.
        graces = [math.inf if os.getppid() == trainer else BRIEF_GRACE]
        for ready, _ in watched.poll(1000 * tick):
            message = _hear(ready)
            if ready == alarm:
                if set(message) != {signal.SIGCHLD}:
                    graces.append(BRIEF_GRACE)
            elif message:
                graces.extend(map(float, message.split()))
            else:
                watched.unregister(lifeline)
                graces.append(BRIEF_GRACE)
        deadline = min(deadline, time.monotonic() + min(graces))
    return str(code)


def _kill_descendants() -> None:
    # The orphans of each round are adopted by this process, so the next round finds them.
    while True:
        for pid in _descendants(os.getpid()):
            try:
                os.kill(pid, signal.SIGKILL)
            except OSError:
                continue
        try:
            os.wait()
        except ChildProcessError:
            return


def main() -> None:
    trainer, lifeline, hard_limit = map(int, sys.argv[1:4])
    os.set_inheritable(lifeline, False)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    alarm = _alarm_on(signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    try:
        cause = _watch(_start_worker(sys.argv[4:]), trainer, lifeline, alarm, hard_limit)
    finally:
        _kill_descendants()
    try:
        os.write(lifeline, cause.encode())
    finally:
        if not ON_LINUX:  # orphans aren't adopted there, but most stay in our process group
            os.killpg(0, signal.SIGKILL)
        os._exit(0)


if __name__ == "__main__":
    main()
