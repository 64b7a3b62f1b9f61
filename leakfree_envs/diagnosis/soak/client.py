"""The runner's end of a worker: commands in, replies out, and a cause for every way it can end."""

import json
import os
import re
import signal
import threading
import time
from collections.abc import Callable

from leakfree_envs.diagnosis.meters.outside import OutsideMeters
from leakfree_envs.diagnosis.meters.tracing import showing_cpp
from leakfree_envs.diagnosis.soak import worker
from leakfree_envs.diagnosis.soak.cells import stack_with_cells
from leakfree_envs.processes.interpreter import FreshInterpreter
from leakfree_envs.processes.worker_process import WorkerLost, WorkerProcess
from leakfree_envs.units import format_duration

_POLL_SECONDS = 0.15
_CLOSE_SECONDS = 3.0
_STACK_DUMP = re.compile(r"^(?:Fatal Python error|Stack \(most recent call first\))", re.MULTILINE)
_LOADING = ("ping", "load")
_DOING = {**dict.fromkeys(_LOADING, "while being loaded"), "open": "while starting"}


class Cancelled(Exception):
    """The user asked to stop."""


class WorkerFailure(Exception):
    """The target raised, crashed or hung. `detail` is its stack and its last output."""

    def __init__(self, cause: str, detail: str = "", *, hung: bool = False, skip: bool = False):
        super().__init__(cause)
        self.detail = stack_with_cells(detail)
        self.hung = hung
        self.skip = skip


class Client:
    """Commands one `worker.Worker`. Leaving the `with` ends all that it started."""

    meters: OutsideMeters

    def __init__(self, timeout: float, cancel: threading.Event, *, to_trace: bool = False) -> None:
        self._timeout = timeout
        self._cancel = cancel
        # Chunks in glibc's per-thread cache count as in use, and it fills slowly, like a leak.
        tunables = [os.environ.get("GLIBC_TUNABLES"), "glibc.malloc.tcache_count=0"]
        settings = {"GLIBC_TUNABLES": ":".join(filter(None, tunables))}
        originals = json.dumps({name: os.environ.get(name) for name in settings})
        variables = {**(showing_cpp(os.environ) if to_trace else os.environ), **settings}
        self._interpreter = FreshInterpreter(worker.__name__, originals, variables)
        self._process = WorkerProcess(self._interpreter)

    def __enter__(self) -> "Client":
        try:
            self.ask("ping")
            keeper, pid = self._process.pids
            self.meters = OutsideMeters(pid, keeper)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if not self._process.busy:  # let the environment remove its files and stop its servers
                self._process.send(("close", ()), min(_CLOSE_SECONDS, self._timeout), by_name=True)
                self._process.receive()
        except WorkerLost:
            pass
        finally:
            self._process.dismiss(grace=0)
            self._process.release()
            self._interpreter.close()

    def ask(
        self,
        command: str,
        *arguments: object,
        extra_seconds: float = 0.0,
        while_waiting: Callable[[], None] = lambda: None,
    ) -> worker.Reply:
        """Have the worker run `command`. `while_waiting` is called often, and may raise."""
        if self._cancel.is_set():
            raise Cancelled
        doing = _DOING.get(command, "")
        # Starting an interpreter and importing a simulator is slow on any machine that is busy.
        patience = max(self._timeout, 30) if command in _LOADING else self._timeout
        deadline = time.monotonic() + patience + extra_seconds
        try:
            self._process.send((command, arguments), timeout=None, by_name=True)
            while not self._process.wait(time.monotonic() + _POLL_SECONDS):
                if self._cancel.is_set():
                    raise Cancelled
                if time.monotonic() > deadline:
                    raise self._hang(doing, patience)
                while_waiting()
            reply: worker.Reply = json.loads(self._process.receive())
        except WorkerLost as cause:
            raise self._death(doing, str(cause)) from None
        if "error" not in reply:
            return reply
        if "stack" not in reply:
            raise WorkerFailure(reply["error"], skip=reply["skip"])
        raise WorkerFailure(_sentence(doing, reply["error"]), reply["stack"].rstrip())

    def _death(self, doing: str, cause: str) -> WorkerFailure:
        self._interpreter.close()  # which reads its output to the end
        if cause.endswith("SIGKILL"):
            cause += ", perhaps for want of memory"
        return WorkerFailure(_sentence(doing, cause), self._last_words())

    def _hang(self, doing: str, waited: float) -> WorkerFailure:
        self._process.send_signal(signal.SIGUSR1)  # makes it print its stack
        deadline = time.monotonic() + 2
        while "in main\n" not in self._interpreter.output and time.monotonic() < deadline:
            time.sleep(0.02)
        cause = (
            f"hung: it timed out after {format_duration(waited)} in one call."
            " If it is only slow, raise --timeout"
        )
        return WorkerFailure(_sentence(doing, cause), self._last_words(), hung=True)

    def _last_words(self) -> str:
        """The innermost frames of a dumped stack, and what was printed before it."""
        printed, *dump = _STACK_DUMP.split(self._interpreter.output, maxsplit=1)
        frames = [line for line in "".join(dump).splitlines() if line.startswith('  File "')]
        own = (*worker.OWN_FOLDERS, '"<')
        lines = [frame for frame in frames if not any(mark in frame for mark in own)][:4][::-1]
        if last := printed.strip().splitlines()[-5:]:
            lines += ["  Its last output:", *(f"    {line[:300]}" for line in last)]
        return "\n".join(lines)


def _sentence(doing: str, cause: str) -> str:
    return f"{doing}, it {cause}" if doing else f"it {cause}"
