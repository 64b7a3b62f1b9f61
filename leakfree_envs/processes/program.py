"""Someone else's program: one that is started here, or one that was running already."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import psutil

from leakfree_envs.processes.descendants import adopt_orphans, is_alive, reap, send_signal
from leakfree_envs.processes.shared_memory import UnmappedMemory
from leakfree_envs.processes.signals import SignalPipe
from leakfree_envs.processes.tree import ProcessTree, command_of

STOPPING = ("SIGINT", "SIGTERM", "SIGHUP")
_PASSED_ON = (*STOPPING, "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM")
# Given a signal's number, says whether it got that signal too. The pause is for senders that go
# through a job's processes one by one.
_WITNESS = """\
import os, signal, time
while asked := os.read(0, 1):
    if asked[0] not in signal.sigpending():
        time.sleep(0.05)
    got = asked[0] in signal.sigpending() and signal.sigwait(asked)
    os.write(1, b"y" if got else b"n")
"""


def signal_pipe() -> SignalPipe:
    """For the signals that a `Relay` passes on. One pipe can serve several in turn."""
    return SignalPipe([*_unless_ignored(_PASSED_ON), signal.SIGCHLD])


class Relay:
    """Passes this process's signals on to a child, each once. Make it before the child is ready.

    Attributes:
        on_signal: Told of each signal, and whether the child has it already. By default, `pass_on`.
    """

    pid: int

    def __init__(self, signals: SignalPipe | None = None) -> None:
        self._signals = signals or signal_pipe()
        self._witness = _Witness(_unless_ignored(_PASSED_ON))
        self.on_signal: Callable[[int, bool], None] = self.pass_on
        self.exit_status: int | None = None
        adopt_orphans()

    def wait(self, seconds: float) -> bool:
        """Pass signals on for `seconds`, and say whether there is more to watch."""
        deadline = time.monotonic() + seconds
        while self.exit_status is None and (
            numbers := self._signals.take(deadline - time.monotonic())
        ):
            for number in numbers:
                if number != signal.SIGCHLD:
                    self.on_signal(number, self._has_reached_child(number))
            self._reap()
        return self.exit_status is None

    def pass_on(self, number: int, has_it: bool) -> None:
        # Ctrl-C reaches the whole group, and a second one would cut a graceful stop short.
        if not has_it:
            send_signal([self.pid], number)

    def _has_reached_child(self, number: int) -> bool:
        with contextlib.suppress(OSError):
            return self._witness.also_got(number) and os.getpgid(self.pid) == os.getpgrp()
        return True  # it has gone

    def _reap(self) -> None:
        if (status := reap(self.pid)) is not None:
            self.exit_status = status
            self._witness.close()


class Started(Relay):
    """A child that shares this process's terminal, streams and group, as if it ran alone."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        signals: SignalPipe | None = None,
    ) -> None:
        self.unmapped = UnmappedMemory()
        super().__init__(signals)
        self.tree = ProcessTree(os.getpid(), helpers=[self._witness.pid], unmapped=self.unmapped)
        try:
            self._child = subprocess.Popen(command, close_fds=False, env=environment)
        except OSError:
            self._witness.close()
            raise
        self.pid = self._child.pid
        self.command = shlex.join(command)

    def _reap(self) -> None:
        super()._reap()
        self._child.returncode = self.exit_status


def fork_under_relay() -> Relay | None:
    """Return None in a new process. This one gets a `Relay` to it.

    Whichever of the two is killed, the other is left to end the processes below.
    """
    # Until each has a `signal_pipe`, which unblocks them.
    signal.pthread_sigmask(signal.SIG_BLOCK, [*_unless_ignored(_PASSED_ON), signal.SIGCHLD])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, it would hide the exit status
    if not (child := os.fork()):
        return None
    relay = Relay()
    relay.pid = child
    return relay


class Joined:
    """A process that someone else started. Signals end the watch and leave it alone."""

    exit_status = None

    def __init__(self, pid: int, duration: float | None) -> None:
        self._process = psutil.Process(pid)
        self.pid = pid
        self.command = command_of(self._process)
        self.tree = ProcessTree(
            pid, with_root=True, helpers=[os.getpid()], unmapped=UnmappedMemory()
        )
        self._signals = SignalPipe(_unless_ignored(STOPPING))
        self._ends = time.monotonic() + (duration or float("inf"))

    def wait(self, seconds: float) -> bool:
        """Let `seconds` pass, and say whether there is more to watch."""
        deadline = time.monotonic() + seconds
        while is_alive(self._process) and (now := time.monotonic()) < self._ends:
            if self._signals.take(min(deadline - now, self._ends - now, 0.5)):
                return False
            if time.monotonic() >= deadline:
                return True
        return False


class _Witness:
    """An idle member of the group. Nothing else tells a signal to the group from one to us."""

    def __init__(self, numbers: Iterable[int]) -> None:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)  # which it inherits
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _WITNESS],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        self.pid = self._process.pid

    def also_got(self, number: int) -> bool:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(bytes([number]))
            return self._process.stdout.read(1) == b"y"
        except OSError:
            return False

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


def _unless_ignored(names: Iterable[str]) -> list[int]:
    """What `nohup` ignores stays ignored, here and in the program."""
    numbers = (signal.Signals[name] for name in names)
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
