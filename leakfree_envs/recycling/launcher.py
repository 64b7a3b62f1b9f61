"""The process from which workers are forked: a new interpreter that never runs a simulator.

A fork of the trainer hangs once GL or OpenMP has run in it. A new interpreter for each worker
would be safe, but forks of a clean one start in milliseconds and share their pages. They also
share one address layout, which makes a small env's step twice as fast when cores are shared.
"""

import contextlib
import gc
import os
import select
import signal
import socket
import subprocess
import sys
import time

import psutil

from leakfree_envs.processes import descendants, keeper
from leakfree_envs.processes.memory import TreeMeter
from leakfree_envs.processes.starting import python_command
from leakfree_envs.recycling import worker
from leakfree_envs.recycling.settings import Settings

BRIEF_GRACE = 1.0  # seconds for an env to close itself when nobody waits for it

_EXIT_PATIENCE = BRIEF_GRACE + 1  # seconds for keepers to finish once the trainer has


class Launcher:
    """The trainer's handle. A launcher that dies is started again, with the same surroundings."""

    def __init__(self, settings: Settings) -> None:
        hard_limit = settings.hard_memory_limit or 0
        self._command = python_command(__name__, str(os.getpid()), str(hard_limit))
        self._folder = os.getcwd()
        # A worker that saw these would take itself for a rank of the trainer's MPI job.
        self._variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("OMPI_", "PMI_", "PMIX_"))
        }
        # Tells `leakfree watch` that a worker's growth is bounded.
        if settings.max_memory or settings.max_episodes:
            self._variables["LEAKFREE_RECYCLED_AT"] = str(settings.max_memory or 0)
        # Or one of our pipes would take the number, and get whatever a library prints there.
        while (plug := os.open(os.devnull, os.O_RDWR)) <= 2:
            pass
        os.close(plug)
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def launch(self, lifeline: int, requests: int, replies: int, memory: int) -> None:
        """Order a worker, without waiting. If none comes, the descriptors' peers see the end."""
        if self._running is not None and self._running[0].poll() is not None:
            self.close()
        _, orders = self._running = self._running or self._start()
        with contextlib.suppress(ConnectionError):
            socket.send_fds(orders, [b"+"], [lifeline, requests, replies, memory])

    def kill(self) -> None:
        """For one that is stuck. Its workers carry on."""
        if self._running is not None:
            self._running[0].kill()
            self.close()

    def close(self) -> None:
        if self._running is None:
            return
        process, orders = self._running
        with contextlib.suppress(OSError):
            orders.shutdown(socket.SHUT_RDWR)
        orders.close()
        try:
            process.wait(2 * _EXIT_PATIENCE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        self._running = None

    def _start(self) -> tuple["subprocess.Popen[bytes]", socket.socket]:
        ours, theirs = socket_pair()
        with theirs, contextlib.ExitStack() as on_error:
            on_error.enter_context(ours)
            # In a session of its own, so that Ctrl-C reaches only the trainer, which may still
            # want something from its envs.
            process = subprocess.Popen(
                [*self._command, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=None if os.get_inheritable(1) else subprocess.DEVNULL,
                stderr=None if os.get_inheritable(2) else subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd=self._folder if os.path.isdir(self._folder) else None,
                env=self._variables,
                start_new_session=True,
            )
            on_error.pop_all()
        return process, ours


def socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.setblocking(True)  # whatever socket.setdefaulttimeout() says
    return pair


def _fork_on_order(orders: socket.socket, trainer: psutil.Process) -> list[int] | None:
    """Return in each fork, with its descriptors; and here, with None, once orders have ended."""
    waiting = select.poll()
    waiting.register(orders, select.POLLIN)
    while descendants.is_alive(trainer):
        _reap()
        if not waiting.poll(1000 * keeper.TICK):
            continue
        _, descriptors, _, _ = socket.recv_fds(orders, 1, 4)
        if not descriptors:
            break
        if os.fork() == 0:
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    return None


def _reap() -> bool:
    """Reap the children that have ended. Returns whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def main() -> None:
    trainer_pid, hard_limit, orders_descriptor = map(int, sys.argv[1:])
    try:
        trainer = psutil.Process(trainer_pid)
    except psutil.NoSuchProcess:
        return
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # a trainer that ignores it hides exit codes
    descendants.adopt_orphans()
    gc.freeze()  # or each fork's collector would visit, and so copy, every shared page
    with socket.socket(fileno=orders_descriptor) as orders:
        descriptors = _fork_on_order(orders, trainer)

    if descriptors is None:
        deadline = time.monotonic() + _EXIT_PATIENCE
        while _reap() and time.monotonic() < deadline:
            time.sleep(0.005)
        descendants.kill_descendants()
        os._exit(0)  # close() is waiting, and there is nothing to flush

    lifeline, *channel = descriptors
    meter = TreeMeter(os.getpid())

    def is_over_limit() -> bool:
        return meter.read() > hard_limit and meter.read(exact=True) > hard_limit

    keeper.fork_under_keeper(trainer, lifeline, BRIEF_GRACE, is_over_limit if hard_limit else None)
    worker.serve(*channel)
