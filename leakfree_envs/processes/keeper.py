"""The process above a worker, which makes sure that nothing of the worker outlives its use.

A worker that hangs in native code can't notice that its owner has died, and an owner that is
killed can't clean up. The keeper runs no simulator code, so it can always act: it kills the worker
when it must, then whatever the worker left running, daemons too, and ends as the worker did.

An owner that is not its parent talks to it over a socket, the lifeline. In: the seconds that the
worker has left. Out: a line with its own pid and the worker's, and at last a line with the
worker's exit code or OVER_LIMIT.

Of the package it imports only `descendants`, because `starting` loads the two of them first.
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
    end_like,
    is_alive,
    kill_descendants,
    reap,
)

OVER_LIMIT = "over the limit"
TICK = 0.25  # seconds between looks at the owner

_TICK_UNDER_LIMIT = 0.025


def fork_under_keeper(
    owner: psutil.Process | None = None,
    lifeline: int | None = None,
    grace: float = 0.0,
    is_over_limit: Callable[[], bool] | None = None,
) -> None:
    """Return in a new process, the worker. This one stays behind as its keeper.

    Args:
        owner: The process that the worker must not outlive. By default, the parent.
        lifeline: The descriptor of a socket to the owner.
        grace: The seconds that the worker has left once its owner has gone, or on SIGTERM.
        is_over_limit: Asked every 25 ms. Two yeses in a row kill the worker.
    """
    owner, keeper = owner or psutil.Process(os.getppid()), os.getpid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, it would hide the exit status
    adopt_orphans()
    if not (worker := os.fork()):
        os.setpgid(0, 0)  # a signal that it sends to its group must spare the keeper
        die_with_parent(keeper)
        if lifeline is not None:
            _say(lifeline, f"{keeper} {os.getpid()}")
            os.close(lifeline)
        return

    os.closerange(0, 2)  # they may be the worker's pipes, whose other ends should see it end
    status, cause = -signal.SIGKILL.value, ""
    try:
        status, cause = _watch(worker, owner, lifeline, grace, is_over_limit)
    finally:
        with contextlib.suppress(OSError):  # most of its orphans, where they aren't adopted
            os.killpg(worker, signal.SIGKILL)
        kill_descendants()
        if lifeline is not None:
            _say(lifeline, cause or str(status))
        os._exit(end_like(status) if lifeline is None else 0)


def _watch(
    worker: int,
    owner: psutil.Process,
    lifeline: int | None,
    grace: float,
    is_over_limit: Callable[[], bool] | None,
) -> tuple[int, str]:
    """Wait until the worker has ended or must. Returns its exit code, and any other cause."""
    alarm = _alarm_on(signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    watched = select.poll()
    for descriptor in [alarm] if lifeline is None else [alarm, lifeline]:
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
            message = _hear(ready)
            if ready == alarm:
                if set(message) != {signal.SIGCHLD}:
                    graces.append(grace)
            elif message:
                graces.extend(map(float, message.split()))
            else:
                watched.unregister(ready)
                graces.append(grace)
        deadline = min(deadline, time.monotonic() + min(graces))
    return code, ""


def _alarm_on(*signals: int) -> int:
    """A descriptor that receives the number of each of these signals as it arrives."""
    alarm, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    for number in signals:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
    return alarm


def _say(lifeline: int, line: str) -> None:
    with contextlib.suppress(ConnectionError):
        os.write(lifeline, f"{line}\n".encode())


def _hear(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 256)
    except ConnectionError:
        return b""
