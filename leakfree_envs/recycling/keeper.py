"""The process above each worker, which makes sure that nothing of the worker outlives its use.

A worker that hangs in native code can't notice that its trainer has died, and a trainer that
is killed can't clean up. The keeper runs no simulator code, so it can always act: it enforces
the hard memory limit, kills whatever the worker leaves running, and says how the worker ended.

It talks to the trainer over a socket, the lifeline. In: the seconds that the worker has left.
Out: a line with its own pid, and at last a line with the worker's exit code or OVER_HARD_LIMIT.
"""

import contextlib
import math
import os
import select
import signal
import time

import psutil

from leakfree_envs import descendants

BRIEF_GRACE = 1.0  # seconds for an env to close itself when nobody waits for it
OVER_HARD_LIMIT = "hard limit"
TICK = 0.25  # seconds between looks at the trainer

_TICK_UNDER_HARD_LIMIT = 0.025


def fork_worker(trainer: psutil.Process, lifeline: int, hard_limit: int) -> None:
    """Return in a new process, the worker. This one stays behind as its keeper."""
    os.setpgid(0, 0)
    descendants.adopt_orphans()
    keeper = os.getpid()
    _say(lifeline, str(keeper))
    worker = os.fork()
    if worker == 0:
        os.close(lifeline)
        descendants.die_with_parent(keeper)
        return
    cause = ""
    try:
        cause = _watch(worker, trainer, lifeline, hard_limit)
    finally:
        descendants.kill_descendants()
        _say(lifeline, cause)
        os.killpg(0, signal.SIGKILL)  # ends us and, where orphans aren't adopted, most of those


def _watch(worker: int, trainer: psutil.Process, lifeline: int, hard_limit: int) -> str:
    """Wait until the worker has ended or must. Returns its exit code, or why it must."""
    alarm = _alarm_on(signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    watched = select.poll()
    watched.register(lifeline, select.POLLIN)
    watched.register(alarm, select.POLLIN)
    meter = descendants.DescendantsMeter(os.getpid())
    deadline = math.inf
    was_over = False
    while (code := descendants.reap(worker)) is None:
        # A child between fork and exec shows its parent's memory, so one reading isn't enough.
        over = hard_limit > 0 and meter.read() > hard_limit
        if over and was_over:
            return OVER_HARD_LIMIT
        was_over = over
        if time.monotonic() >= deadline:
            return str(-signal.SIGKILL)

        # A fork of the trainer can hold the lifeline open after the trainer's death.
        graces = [math.inf if descendants.is_alive(trainer) else BRIEF_GRACE]
        for ready, _ in watched.poll(1000 * (_TICK_UNDER_HARD_LIMIT if hard_limit else TICK)):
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


def _alarm_on(*signals: int) -> int:
    """A descriptor that receives the number of each of these signals as it arrives."""
    alarm, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    for number in signals:
        signal.signal(number, lambda *_: None)
    return alarm


def _say(lifeline: int, line: str) -> None:
    with contextlib.suppress(ConnectionError):
        os.write(lifeline, f"{line}\n".encode())


def _hear(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 256)
    except ConnectionError:
        return b""
