"""One look inside one process, seen from the watch: ask, wait, and have the capture read."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import psutil

from leakfree_envs.diagnosis.watch.inside import write_json
from leakfree_envs.processes.descendants import is_alive, read_proc
from leakfree_envs.processes.starting import python_command

_ANSWER_SECONDS = 30.0  # a call into C may hold the GIL for long
_SLOWEST = 180.0  # seconds, for each other step
_READER = """\
import sys
package = sys.modules["_leakfree_diagnosis"] = type(sys)("_leakfree_diagnosis")
_, diagnosis, memray, folder = sys.argv
package.__path__ = [diagnosis]
sys.path.append(memray)
from _leakfree_diagnosis.watch.inside import read_capture
read_capture(folder)
"""

Json = dict[str, Any]
Steps = Generator[None, None, Any]  # yields whenever it has to wait


class Refusal(Exception):
    """The process can't be looked into. The message says why."""


class Inquiry:
    """`helpers` is given the pid of each process that this starts, so that none is watched."""

    def __init__(self, process: psutil.Process, shared_folder: Path, helpers: set[int]) -> None:
        self._process = process
        self._shared_folder = shared_folder
        self._folder = shared_folder / str(process.pid)
        self._request = self._folder / "request"
        self._helpers = helpers

    def attach(self) -> Steps:
        pid = self._process.pid
        self._refuse_strangers()
        module = "leakfree_envs.diagnosis.watch.attach"
        helper = self._start(python_command(module, str(pid), str(self._shared_folder)))
        if not (yield from self._until(lambda: helper.poll() is not None, _SLOWEST)):
            raise Refusal("memray's attach did not finish")
        if failure := self._last_words():
            raise Refusal(f"memray could not attach ({failure.rstrip('.')})")

    def ask(self, seconds: float, is_wanted: Callable[[], bool]) -> Steps:
        """Returns whether the process has begun. It waits for its imports to be over."""
        self._refuse_strangers()
        self._clear()
        write_json(str(self._request), seconds)
        try:
            heard = self._folder / "heard"
            if not (yield from self._until(heard.exists, _ANSWER_SECONDS)):
                raise Refusal(
                    "it does not answer. It may be a Python older than 3.10, or one started with"
                    " -E, -I or -S or without the watch's PYTHONPATH"
                )
            yield from self._until(lambda: not (self._request.exists() and is_wanted()), _SLOWEST)
        finally:
            self._request.unlink(missing_ok=True)
        return (self._folder / "taken").exists()

    def answer(self, seconds: float) -> Steps:
        """Returns what the process found. A process that has died leaves only its trace."""
        yield from self._until((self._folder / "answer").exists, seconds + _SLOWEST)
        for name in ("answer", "so_far"):
            with contextlib.suppress(OSError):
                return json.loads((self._folder / name).read_text())
        raise Refusal("it gave no answer")

    def read_trace(self, found: Json) -> Steps:
        """Adds `marks` and `sites` to `found`, if there is a trace."""
        if not (marks := self._folder / "marks").exists():
            return
        lines = marks.read_text().split("\n")[:-1]
        diagnosis = str(Path(__file__).parents[1])
        arguments = ["-c", _READER, diagnosis, found["memray"], str(self._folder)]
        reader = self._start([found["python"], "-I", *arguments])
        deadline = time.monotonic() + _SLOWEST
        try:
            while reader.poll() is None and time.monotonic() < deadline:
                yield
        finally:
            reader.kill()
            reader.wait()
        try:
            found["sites"] = json.loads((self._folder / "growth").read_text())
            found["marks"] = list(map(json.loads, lines))
        except OSError:
            why = self._last_words() or "it took too long"
            found["troubles"].append(("unreadable", why))
        self._clear()

    def _refuse_strangers(self) -> None:
        with contextlib.suppress(psutil.Error):
            if self._process.uids().effective != os.geteuid():
                raise Refusal("it belongs to another user")
        maps = read_proc(self._process.pid, "maps")
        if maps and b"python" not in maps.lower():
            raise Refusal("it is not a Python program")

    def _until(self, condition: Callable[[], bool], seconds: float) -> Steps:
        deadline = time.monotonic() + seconds
        while not condition() and is_alive(self._process) and time.monotonic() < deadline:
            yield
        return condition()

    def _start(self, command: list[str]) -> "subprocess.Popen[bytes]":
        self._folder.mkdir(exist_ok=True)
        with (self._folder / "output").open("wb") as output:
            helper = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, "DEBUGINFOD_URLS": ""},  # or symbols are sought on the internet
                start_new_session=True,  # out of the reach of Ctrl-C
            )
        self._helpers.add(helper.pid)
        return helper

    def _last_words(self) -> str:
        output = (self._folder / "output").read_text(errors="replace")
        return output.strip().rpartition("\n")[2][:300]

    def _clear(self) -> None:
        self._folder.mkdir(exist_ok=True)
        for file in self._folder.iterdir():
            file.unlink(missing_ok=True)
