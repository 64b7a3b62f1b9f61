"""The runner's end of a worker: commands in, replies out, and a cause for every way it can end."""

import contextlib
import json
import os
import pickle
import queue
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from leakfree_envs.diagnosis.meters.process_tree import ProcessTree
from leakfree_envs.diagnosis.soak.worker import REPLY_MARK, Reply
from leakfree_envs.processes.descendants import kill_below
from leakfree_envs.processes.starting import python_command
from leakfree_envs.units import format_duration

_POLL_SECONDS = 0.15
_CLOSE_SECONDS = 3.0
_KILL_SECONDS = 10.0
_OUTPUT_KEPT = 16_384
_STACK_DUMP = re.compile(r"^(?:Fatal Python error|Stack \(most recent call first\))", re.MULTILINE)
_LOADING = ("identify", "load")
_DOING = {**dict.fromkeys(_LOADING, "while being loaded"), "open": "while starting"}


class Cancelled(Exception):
    """The user asked to stop."""


class WorkerFailure(Exception):
    """The target raised, crashed or hung. `detail` is its stack and its last output."""

    def __init__(self, cause: str, detail: str = "", *, hung: bool = False, skip: bool = False):
        super().__init__(cause)
        self.detail = detail
        self.hung = hung
        self.skip = skip


class WorkerProcess:
    """A fresh interpreter under a keeper. Leaving the `with` ends all that it started."""

    tree: ProcessTree

    def __init__(self, timeout: float, cancel: threading.Event) -> None:
        self._timeout = timeout
        self._cancel = cancel
        self._replies: queue.SimpleQueue[Reply | None] = queue.SimpleQueue()
        self._output = b""
        self._idle = False

        # Chunks in glibc's per-thread cache count as in use, and it fills slowly, like a leak.
        tunables = [os.environ.get("GLIBC_TUNABLES"), "glibc.malloc.tcache_count=0"]
        settings = {"GLIBC_TUNABLES": ":".join(filter(None, tunables))}
        originals = json.dumps({name: os.environ.get(name) for name in settings})
        self._process = subprocess.Popen(
            python_command("leakfree_envs.diagnosis.soak.worker", originals, kept=True),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **settings},
            start_new_session=True,
        )
        self._reply_reader = _in_background(self._read_replies, self._process.stdout)
        self._output_reader = _in_background(self._read_output, self._process.stderr)

    def __enter__(self) -> "WorkerProcess":
        try:
            self.tree = ProcessTree(self.ask("identify")["pid"], keeper=self._process.pid)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._idle:  # let the environment remove its files and stop its servers
                self._send("close", ())
                with contextlib.suppress(queue.Empty):
                    self._replies.get(timeout=min(_CLOSE_SECONDS, self._timeout))
        finally:
            self._end()
            with contextlib.suppress(OSError):
                assert self._process.stdin is not None
                self._process.stdin.close()
            self._reply_reader.join(1)
            self._output_reader.join(1)

    def ask(
        self,
        command: str,
        *arguments: object,
        extra_seconds: float = 0.0,
        while_waiting: Callable[[], None] = lambda: None,
    ) -> Reply:
        """Have the worker run `command`. `while_waiting` is called often, and may raise."""
        if self._cancel.is_set():
            raise Cancelled
        doing = _DOING.get(command, "")
        # Starting an interpreter and importing a simulator is slow on any machine that is busy.
        patience = max(self._timeout, 30) if command in _LOADING else self._timeout
        deadline = time.monotonic() + patience + extra_seconds
        self._send(command, arguments)
        while True:
            try:
                reply = self._replies.get(timeout=_POLL_SECONDS)
                break
            except queue.Empty:
                if self._process.poll() is not None:  # a child of its own holds the pipe open
                    raise self._death(doing) from None
                if self._cancel.is_set():
                    raise Cancelled from None
                if time.monotonic() > deadline:
                    raise self._hang(doing, patience) from None
                while_waiting()
        if reply is None:
            raise self._death(doing)

        self._idle = True
        if "error" not in reply:
            return reply
        if "stack" not in reply:
            raise WorkerFailure(reply["error"], skip=reply["skip"])
        raise WorkerFailure(_sentence(doing, reply["error"]), reply["stack"].rstrip())

    def _end(self) -> None:
        if self._process.poll() is None:
            kill_below(self._process.pid)  # for platforms that have no keeper
            self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):  # on a child that it may not kill
            self._process.wait(_KILL_SECONDS)
        self._process.kill()
        self._process.wait()

    def _send(self, command: str, arguments: tuple[object, ...]) -> None:
        self._idle = False
        assert self._process.stdin is not None
        with contextlib.suppress(OSError):  # if it is dead, waiting for the reply will tell
            self._process.stdin.write(pickle.dumps((command, arguments)))
            self._process.stdin.flush()

    def _death(self, doing: str) -> WorkerFailure:
        try:
            status = self._process.wait(_CLOSE_SECONDS)
        except subprocess.TimeoutExpired:
            return WorkerFailure(_sentence(doing, "closed the soak's own descriptors"))
        self._output_reader.join(0.5)
        if status >= 0:
            cause = f"exited with status {status}"
        elif -status == signal.SIGKILL:
            cause = "was killed (SIGKILL), perhaps by the kernel for want of memory"
        else:
            name = next((s.name for s in signal.Signals if s == -status), f"signal {-status}")
            cause = f"crashed with {name} ({signal.strsignal(-status)})"
        return WorkerFailure(_sentence(doing, cause), self._last_words())

    def _hang(self, doing: str, waited: float) -> WorkerFailure:
        if hasattr(signal, "SIGUSR1") and hasattr(self, "tree"):  # makes it print its stack
            self.tree.signal_worker(signal.SIGUSR1)
            deadline = time.monotonic() + 2
            while b"in main\n" not in self._output and time.monotonic() < deadline:
                time.sleep(0.02)
        cause = (
            f"hung: it timed out after {format_duration(waited)} in one call."
            " If it is only slow, raise --timeout"
        )
        return WorkerFailure(_sentence(doing, cause), self._last_words(), hung=True)

    def _last_words(self) -> str:
        """The innermost frames of a dumped stack, and what was printed before it."""
        printed, *dump = _STACK_DUMP.split(self._output.decode(errors="replace"), maxsplit=1)
        frames = [line for line in "".join(dump).splitlines() if line.startswith('  File "')]
        own = (str(Path(__file__).parents[1]), '"<')
        lines = [frame for frame in frames if not any(mark in frame for mark in own)][:4][::-1]
        if last := printed.strip().splitlines()[-5:]:
            lines += ["  Its last output:", *(f"    {line[:300]}" for line in last)]
        return "\n".join(lines)

    def _read_replies(self, pipe: IO[bytes]) -> None:
        for line in pipe:
            _, marked, reply = line.partition(REPLY_MARK)
            if marked and line.endswith(b"\n"):
                self._replies.put(json.loads(reply))
        self._replies.put(None)

    def _read_output(self, pipe: IO[bytes]) -> None:
        while chunk := os.read(pipe.fileno(), 65_536):
            self._output = (self._output + chunk)[-_OUTPUT_KEPT:]


def _in_background(read: Callable[[IO[bytes]], None], pipe: Any) -> threading.Thread:
    def read_and_close() -> None:
        with pipe:
            read(pipe)

    thread = threading.Thread(target=read_and_close, daemon=True)
    thread.start()
    return thread


def _sentence(doing: str, cause: str) -> str:
    return f"{doing}, it {cause}" if doing else f"it {cause}"
