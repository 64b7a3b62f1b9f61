"""The trainer's handle on one worker process."""

import contextlib
import math
import os
import random
import select
import signal
import socket
import subprocess
import time
from typing import Any

from leakfree_envs.child_process import python_command
from leakfree_envs.recycling import keeper
from leakfree_envs.recycling.channel import Channel, pack, unnamed_memory, unpack
from leakfree_envs.recycling.errors import WorkerLost
from leakfree_envs.units import format_duration, format_size

_KEEPER_PATIENCE = 10.0  # seconds for a keeper to act once the worker's time is up
_LONGEST_POLL = 3600.0  # seconds; poll() overflows at 24 days


class Surroundings:
    """The import path, folder and variables of one moment, so that every worker gets the same."""

    def __init__(self) -> None:
        self.command = python_command("leakfree_envs.recycling.worker")
        self.folder = os.getcwd()
        # A worker that saw these would take itself for a rank of the trainer's MPI job.
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("OMPI_", "PMI_", "PMIX_"))
        }
        # The order of a set of strings must not change from one worker to the next.
        self.variables.setdefault("PYTHONHASHSEED", str(random.SystemRandom().getrandbits(32)))


class WorkerProcess:
    """A worker and its keeper. It answers one request at a time."""

    def __init__(self, surroundings: Surroundings, hard_limit: int | None) -> None:
        self.busy = False
        self._hard_limit = hard_limit
        self._gone_by = math.inf
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            memory = unnamed_memory()
            ours.callback(os.close, memory)
            self._socket, workers_end = _socket_pair(ours, theirs)
            self._lifeline, keepers_end = _socket_pair(ours, theirs)
            worker_command = [*surroundings.command, str(workers_end), str(memory)]
            # A new interpreter, because a fork hangs once GL or OpenMP has run. A new session,
            # so that Ctrl-C reaches the trainer alone, which may still want to save its envs.
            self._keeper = subprocess.Popen(
                keeper.command(keepers_end, hard_limit, worker_command),
                stdin=subprocess.DEVNULL,
                pass_fds=(workers_end, keepers_end, memory),
                cwd=surroundings.folder if os.path.isdir(surroundings.folder) else None,
                env=surroundings.variables,
                start_new_session=True,
            )
            self._descriptors = ours.pop_all()
        self._channel = Channel(self._socket.fileno(), memory)
        self._news = _poller(self._socket, self._lifeline)
        self._keepers_news = _poller(self._lifeline)
        self.memory = keeper.DescendantsMeter(self._keeper.pid)

    def send(self, request: tuple[Any, ...], timeout: float | None) -> None:
        if self.busy:
            raise WorkerLost("was interrupted before its answer was read")
        parts = pack(request)
        self.busy = True
        self._timeout = math.inf if timeout is None else timeout
        self._deadline = time.monotonic() + self._timeout
        with contextlib.suppress(ConnectionError):  # receive() will find out why
            self._channel.send(parts)

    def receive(self) -> Any:
        """The reply to the last request. One that is there already is never too late."""
        ready = _wait(self._news, self._deadline)
        if not ready:
            raise WorkerLost(f"timed out after {format_duration(self._timeout)}")
        try:
            if ready[0][0] != self._channel.socket:
                raise EOFError
            parts = self._channel.receive()
        except (EOFError, ConnectionError):
            raise WorkerLost(self._cause_of_death()) from None
        self.busy = False
        return unpack(parts)

    def dismiss(self, grace: float) -> None:
        """Have the worker close its env and exit; it is killed after `grace` seconds."""
        self._gone_by = min(self._gone_by, time.monotonic() + grace + _KEEPER_PATIENCE)
        with contextlib.suppress(OSError):
            self._lifeline.send(f"{grace} ".encode())
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def has_answered(self) -> bool:
        return bool(self._news.poll(0))

    def has_ended(self) -> bool:
        return bool(self._keepers_news.poll(0)) or time.monotonic() > self._gone_by

    def release(self) -> None:
        """Wait for a dismissed worker to end, and free all that it had."""
        if self._lifeline.fileno() >= 0:
            _wait(self._keepers_news, self._gone_by)
        if self._keeper.returncode is None:
            # The group is empty by now, unless something has killed or stopped the keeper.
            with contextlib.suppress(OSError):
                os.killpg(self._keeper.pid, signal.SIGKILL)
            self._keeper.wait()
        self._channel.unmap()
        self._descriptors.close()

    def _cause_of_death(self) -> str:
        self.dismiss(keeper.BRIEF_GRACE)
        cause = ""
        if _wait(self._keepers_news, self._gone_by):
            with contextlib.suppress(ConnectionError):
                cause = self._lifeline.recv(64).decode()
        if cause == keeper.OVER_HARD_LIMIT:
            return f"passed the hard memory limit of {format_size(self._hard_limit or 0)}"
        if not cause:
            return "was killed along with its keeper process"
        if (code := int(cause)) >= 0:
            return f"exited with status {code}"
        names = {number.value: number.name for number in signal.Signals}
        return f"was killed by {names.get(-code, f'signal {-code}')}"


def _socket_pair(
    ours: contextlib.ExitStack, theirs: contextlib.ExitStack
) -> tuple[socket.socket, int]:
    near, far = socket.socketpair()
    for end in (near, far):
        end.setblocking(True)  # whatever socket.setdefaulttimeout() says
    return ours.enter_context(near), theirs.enter_context(far).fileno()


def _poller(*sockets: socket.socket) -> "select.poll":
    poller = select.poll()
    for each in sockets:
        poller.register(each, select.POLLIN)
    return poller


def _wait(poller: "select.poll", deadline: float) -> list[tuple[int, int]]:
    while True:
        remaining = max(0.0, deadline - time.monotonic())
        ready = poller.poll(1000 * min(remaining, _LONGEST_POLL))
        if ready or remaining <= _LONGEST_POLL:
            return ready
