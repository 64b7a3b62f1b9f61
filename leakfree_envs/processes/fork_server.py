"""The process from which workers are forked: a new interpreter that never runs a simulator.

A fork of a trainer hangs once GL or OpenMP has run in it. A new interpreter for each worker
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
from leakfree_envs.processes.starting import python_command
from leakfree_envs.processes.tree import ProcessTree
from leakfree_envs.processes.worker_process import socket_pair

_EXIT_PATIENCE = keeper.BRIEF_GRACE + 1  # seconds for keepers to finish once the owner has


class ForkServer:
    """The owner's handle, a `Launcher`. A server that dies is started again, as it was.

    Args:
        module: Its `main()` calls `serve_forks()`, and then does a worker's work.
        variables: The workers' environment.
        hard_limit: The bytes at which a worker is killed at once.
    """

    def __init__(self, module: str, variables: dict[str, str], hard_limit: int | None) -> None:
        self._command = python_command(module, str(os.getpid()), str(hard_limit or 0))
        self._folder = os.getcwd()
        self._variables = variables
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
            # In a session of its own, so that Ctrl-C reaches only the owner, which may still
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


def _fork_on_order(orders: socket.socket, owner: psutil.Process) -> list[int] | None:
    """Return in each fork, with its descriptors; and here, with None, once orders have ended."""
    waiting = select.poll()
    waiting.register(orders, select.POLLIN)
    while descendants.is_alive(owner):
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


def serve_forks() -> list[int]:
    """Be the server. It returns only in each worker, with the descriptors of its channel."""
    owner_pid, hard_limit, orders_descriptor = map(int, sys.argv[1:])
    try:
        owner = psutil.Process(owner_pid)
    except psutil.NoSuchProcess:
        sys.exit()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # an owner that ignores it hides exit codes
    descendants.adopt_orphans()
    gc.freeze()  # or each fork's collector would visit, and so copy, every shared page
    with socket.socket(fileno=orders_descriptor) as orders:
        descriptors = _fork_on_order(orders, owner)

    if descriptors is None:
        deadline = time.monotonic() + _EXIT_PATIENCE
        while _reap() and time.monotonic() < deadline:
            time.sleep(0.005)
        descendants.kill_descendants()
        os._exit(0)  # close() is waiting, and there is nothing to flush

    lifeline, *channel = descriptors
    tree = ProcessTree(os.getpid())

    def is_over_limit() -> bool:
        return tree.memory() > hard_limit and tree.memory(exact=True) > hard_limit

    check = is_over_limit if hard_limit else None
    keeper.fork_under_keeper(lifeline, owner, keeper.BRIEF_GRACE, check)
    return channel
