"""The process above a worker, which makes sure that nothing of the worker outlives its use.

A worker that hangs in native code can't notice that its owner has died, and an owner that is
killed can't clean up. The keeper runs no simulator code, so it can always act: it kills the worker
when it must, and then whatever the worker left running, daemons too.

The owner talks to it over a socket, the lifeline. In: the seconds that the worker has left. Out: a
line with its own pid and the worker's, and at last one with the worker's exit code or OVER_LIMIT.

Keep its imports light: `starting` loads it before the package's `__init__` has run.
"""

import contextlib
import math
import os
import select
import signal
import time
from collections.abc import Callable

import psutil

from leakfree_envs.processes.descendants import (
    adopt_orphans,
    die_with_parent,
    is_alive,
    kill_descendants,
    reap,
)
from leakfree_envs.processes.signals import SignalPipe

OVER_LIMIT = "over the limit"
BRIEF_GRACE = 1.0  # seconds for a worker to tidy up when nobody waits for it
TICK = 0.25  # seconds between looks at the owner

_TICK_UNDER_LIMIT = 0.025


def fork_under_keeper(
    lifeline: int,
    owner: psutil.Process | None = None,
    grace: float = 0.0,
    is_over_limit: Callable[[], bool] | None = None,
) -> None:
    """Return in a new process, the worker. This one stays behind as its keeper.

    Args:
        lifeline: The descriptor of a socket to the owner.
        owner: The process that the worker must not outlive. By default, the parent.
        grace: The seconds that the worker has left once its owner has gone, or on SIGTERM.
        is_over_limit: Asked every 25 ms. Two yeses in a row kill the worker.
    """
    owner, keeper = owner or psutil.Process(os.getppid()), os.getpid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, it would hide the exit status
    adopt_orphans()
    if not (worker := os.fork()):
        os.setpgid(0, 0)  # a signal that it sends to its group must spare the keeper
        die_with_parent(keeper)
        _say(lifeline, f"{keeper} {os.getpid()}")
        os.close(lifeline)
        return

    os.closerange(0, 2)  # whoever reads the worker's output should see it end
    status, cause = -signal.SIGKILL.value, ""
    try:
        status, cause = _watch(worker, owner, lifeline, grace, is_over_limit)
    finally:
        with contextlib.suppress(OSError):  # most of its orphans, where they aren't adopted
            os.killpg(worker, signal.SIGKILL)
        kill_descendants()
        _say(lifeline, cause or str(status))
        os._exit(0)


def _watch(
    worker: int,
    owner: psutil.Process,
    lifeline: int,
    grace: float,
    is_over_limit: Callable[[], bool] | None,
) -> tuple[int, str]:
    """Wait until the worker has ended or must. Returns its exit code, and any other cause."""
    signals = SignalPipe([signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
    watched = select.poll()
    for descriptor in (signals.descriptor, lifeline):
        watched.register(descriptor, select.POLLIN)
    deadline = math.inf
    was_over = False
    while (code := reap(worker)) is None:
        # A child between vfork and exec shows its parent's memory, so one reading isn't enough.
        over = is_over_limit is not None and is_over_limit()
        if (over and was_over) or time.monotonic() >= deadline:
            return -signal.SIGKILL, OVER_LIMIT if over and was_over else ""
        was_over = over

        # A fork of the owner can hold the lifeline open after the owner's death.
        graces = [math.inf if is_alive(owner) else grace]
        for ready, _ in watched.poll(1000 * (_TICK_UNDER_LIMIT if is_over_limit else TICK)):
            if ready == signals.descriptor:
                if set(signals.take()) - {signal.SIGCHLD}:
                    graces.append(grace)
            elif message := _hear(lifeline):
                graces.extend(map(float, message.split()))
            else:
                watched.unregister(ready)
                graces.append(grace)
        deadline = min(deadline, time.monotonic() + min(graces))
    return code, ""


def _say(lifeline: int, line: str) -> None:
    with contextlib.suppress(ConnectionError):
        os.write(lifeline, f"{line}\n".encode())


def _hear(lifeline: int) -> bytes:
    try:
        return os.read(lifeline, 256)
    except ConnectionError:
        return b""
