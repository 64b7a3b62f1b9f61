"""The owner's handle on one worker process."""

import contextlib
import functools
import math
import os
import select
import signal
import socket
import time
from typing import Any, Protocol

from leakfree_envs.processes.channel import Channel, unnamed_memory
from leakfree_envs.processes.gpu import GpuMemory
from leakfree_envs.processes.keeper import BRIEF_GRACE, OVER_LIMIT
from leakfree_envs.processes.pickling import pack, unpack
from leakfree_envs.processes.tree import ProcessTree
from leakfree_envs.units import format_duration

DESCRIPTORS = 6  # the lifeline, three ends of pipes, the shared memory and its mapping

_KEEPER_PATIENCE = 10.0  # seconds for a keeper to act once the worker's time is up
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)  # not on older macOS
_LONGEST_POLL = 24 * 86400  # seconds; any more overflows


class WorkerLost(Exception):
    """A worker will never answer. The message says why."""


class Launcher(Protocol):
    """A way to start workers, each under a keeper."""

    def launch(self, lifeline: int, requests: int, replies: int, memory: int) -> None:
        """Start one on these descriptors. If none comes, their peers see the end."""

    def kill(self) -> None:
        """End what has been too long in starting one."""


class WorkerProcess:
    """A worker and its keeper. It answers one request at a time."""

    def __init__(self, launcher: Launcher) -> None:
        self.busy = False
        self.died_waiting = False  # before it had read the last request
        self.last_request: list[Any] = []
        self.last_reply: list[Any] = []
        self._launcher = launcher
        self._gone_by = math.inf
        self._keepers_lines: list[str] = []
        self._keeper_has_ended = False
        _plug_standard_descriptors()
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            memory = unnamed_memory()
            ours.callback(os.close, memory)
            # We hold both ends of this one, so that writing to a dead worker raises no SIGPIPE.
            their_inbox, our_outbox = _pipe(ours, ours)
            our_inbox, their_outbox = _pipe(ours, theirs)
            self._lifeline, keepers_end = socket_pair()
            theirs.enter_context(keepers_end)
            try:
                launcher.launch(keepers_end.fileno(), their_inbox, their_outbox, memory)
            except BaseException:
                self._lifeline.close()
                raise
            self._channels_descriptors = ours.pop_all()
        self._their_inbox = their_inbox
        self._channel = Channel(our_inbox, our_outbox, memory)
        self._lifeline_descriptor = self._lifeline.fileno()
        # For wait() alone: a signal handler may close us meanwhile, and pollers can't be shared.
        self._news = _poller(our_inbox, self._lifeline_descriptor)

    @property
    def pids(self) -> tuple[int, int]:
        """The keeper's and the worker's, once it has answered."""
        if not self._keepers_lines:
            self._hear_keeper(until=0)
        keeper, worker = map(int, self._keepers_lines[0].split())
        return keeper, worker

    def send(self, request: tuple[Any, ...], timeout: float | None, by_name: bool = False) -> None:
        self.send_packed(pack(request, by_name=by_name), timeout)

    def send_packed(self, request: list[Any], timeout: float | None) -> None:
        if self.busy:
            raise WorkerLost("was interrupted before its answer was read")
        if self._keeper_has_ended:  # and the descriptors may be someone else's by now
            raise WorkerLost(self.cause_of_death())
        self.busy, self.last_request = True, request
        self._timeout = timeout or math.inf
        self._deadline = time.monotonic() + self._timeout
        self._channel.send(request)

    def wait(self, until: float) -> bool:
        """Whether it has replied or died by then, on the clock of `time.monotonic()`."""
        while not self._keeper_has_ended:
            if not (ready := _wait(self._news, until)):
                return False
            if ready[0][0] == self._channel.inbox:
                break
            self._hear_keeper(until=0)
        return True

    def receive(self) -> Any:
        """The reply to the last request. One that is there already is never too late."""
        if not self.wait(self._deadline):
            raise WorkerLost(f"timed out after {format_duration(self._timeout)}")
        try:
            if self._keeper_has_ended:
                raise EOFError
            self.last_reply = self._channel.receive()
        except EOFError:
            self.died_waiting = self._channel.inbox >= 0 and bool(
                _poller(self._their_inbox).poll(0)
            )
            raise WorkerLost(self.cause_of_death()) from None
        self.busy = False
        return unpack(self.last_reply)

    def trim(self) -> None:
        self._channel.trim()

    def memory(self) -> int:
        """The bytes of a worker that has answered before, and of all that it has started."""
        return self._tree.memory()

    def gpu_memory(self) -> GpuMemory | None:
        self._tree.refresh()
        return self._tree.gpu_memory()

    def send_signal(self, number: int) -> None:
        """To the worker alone, if it is running."""
        if not self.has_ended() and len(self._keepers_lines) == 1:
            with contextlib.suppress(OSError):
                os.kill(self.pids[1], number)

    def has_answered(self) -> bool:
        inbox = self._channel.inbox
        return inbox >= 0 and any(events & select.POLLIN for _, events in _poller(inbox).poll(0))

    def limit_life(self, grace: float) -> None:
        """Have the keeper kill it after `grace` seconds. Any thread may call this."""
        with contextlib.suppress(OSError):
            self._lifeline.send(f"{grace} ".encode(), _NO_SIGPIPE)

    def dismiss(self, grace: float) -> None:
        """Have the worker close its env and exit; it is killed after `grace` seconds."""
        self._gone_by = min(self._gone_by, time.monotonic() + grace + _KEEPER_PATIENCE)
        self.limit_life(grace)
        if self._channel.inbox >= 0:
            self._channel.hang_up()
        self._channel.let_go()
        self._channels_descriptors.close()

    def has_ended(self) -> bool:
        self._hear_keeper(until=0)
        return self._keeper_has_ended or time.monotonic() > self._gone_by

    def release(self) -> None:
        """Wait for a dismissed worker to end, and free all that it had."""
        self._hear_keeper(until=self._gone_by)
        if len(self._keepers_lines) == 1:  # something has killed or stopped the keeper
            keeper, worker = self.pids
            with contextlib.suppress(OSError):
                os.killpg(worker, signal.SIGKILL)
            if not self._keeper_has_ended:
                with contextlib.suppress(OSError):
                    os.kill(keeper, signal.SIGKILL)
        elif not self._keepers_lines and not self._keeper_has_ended:
            self._launcher.kill()
        self._keeper_has_ended = True
        self._lifeline.close()

    def cause_of_death(self) -> str:
        self.dismiss(BRIEF_GRACE)
        self._hear_keeper(until=self._gone_by)
        if not self._keepers_lines:
            return "could not be launched"
        cause = "".join(self._keepers_lines[1:])
        if not cause:
            return "lost its keeper process"
        if cause == OVER_LIMIT:
            return "passed the hard memory limit"
        if (code := int(cause)) >= 0:
            return f"exited with status {code}"
        names = {number.value: number.name for number in signal.Signals}
        return f"was killed by {names.get(-code, f'signal {-code}')}"

    @functools.cached_property
    def _tree(self) -> ProcessTree:
        return ProcessTree(self.pids[0])

    def _hear_keeper(self, until: float) -> None:
        while not self._keeper_has_ended and _wait(_poller(self._lifeline_descriptor), until):
            try:
                said = self._lifeline.recv(256)
            except OSError:  # reset by the keeper, or closed by a close() that broke in
                said = b""
            self._keepers_lines += said.decode().split("\n")[:-1]
            self._keeper_has_ended = not said


def socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.setblocking(True)  # whatever socket.setdefaulttimeout() says
    return pair


def _plug_standard_descriptors() -> None:
    """Or one of our pipes would take a closed one's number, and get what is printed there."""
    while (plug := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(plug)


def _pipe(reader: contextlib.ExitStack, writer: contextlib.ExitStack) -> tuple[int, int]:
    """A pipe whose ends are closed by those two."""
    ends = os.pipe()
    reader.callback(os.close, ends[0])
    writer.callback(os.close, ends[1])
    return ends


def _poller(*descriptors: int) -> "select.poll":
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return poller


def _wait(poller: "select.poll", deadline: float) -> list[tuple[int, int]]:
    if deadline == math.inf:
        return poller.poll()
    remaining = max(0.0, deadline - time.monotonic())
    return poller.poll(1000 * min(remaining, _LONGEST_POLL))
