"""Reads a program's memory at a pace that costs little, and saves the findings as it goes."""

import contextlib
import sys
import time
from pathlib import Path
from typing import Any

from leakfree_envs.soaking import documents
from leakfree_envs.soaking.machine import memory_room
from leakfree_envs.soaking.text import printable
from leakfree_envs.watching import report
from leakfree_envs.watching.program import Joined, Started
from leakfree_envs.watching.record import Record
from leakfree_envs.watching.series import SHORTEST_INTERVAL

_LONGEST_INTERVAL = 5.0
_CPU_SHARE = 0.02  # of one core, for reading; as much again for judging and saving
_FIRST_NOTICE = 60.0  # before this, loading libraries looks like a leak


class Watcher:
    """`proc` is where the program's cgroups are looked up."""

    def __init__(
        self,
        program: Started | Joined,
        json_path: str | None = None,
        html_path: str | None = None,
        proc: Path = Path("/proc"),
    ) -> None:
        self._program = program
        self._json_path, self._html_path = json_path, html_path
        self._proc = proc
        self._began = time.monotonic()
        self._next_review = 0.0
        self._next_notice = _FIRST_NOTICE
        self._has_complained = False

    def run(self) -> dict[str, Any]:
        """Watch to the end, and return the final document."""
        program = self._program
        record = Record(program.pid, program.command, memory_room(program.pid, self._proc))
        while program.wait(self._look(record)):
            pass
        document = record.document(complete=True, exit_status=program.exit_status)
        self._save(document)
        return document

    def _look(self, record: Record) -> float:
        """Take one reading, and return the seconds until the next."""
        seconds, cpu_before = time.monotonic() - self._began, time.process_time()
        # The limit comes first: a process that is found afterwards still had its cgroup.
        room = memory_room(self._program.pid, self._proc)
        record.add(seconds, self._program.tree.read(), room)
        cost = time.process_time() - cpu_before
        if seconds >= self._next_review:
            self._review(record.document(complete=False))
            review_cost = time.process_time() - cpu_before - cost
            self._next_review = seconds + max(1.0, _interval(seconds, review_cost))
        return _interval(seconds, cost)

    def _review(self, document: dict[str, Any]) -> None:
        self._save(document)
        if document["seconds"] >= self._next_notice and (leaks := report.leaks(document)):
            self._next_notice = 4 * document["seconds"]
            tell(leaks[0])
            tell(report.outlook(document))

    def _save(self, document: dict[str, Any]) -> None:
        for path in filter(None, (self._json_path, self._html_path)):
            try:
                if not document["complete"] and documents.is_stream(path):
                    continue
                if path == self._json_path:
                    documents.write_document(path, document)
                else:
                    documents.write_text(path, report.render_html(document))
            except documents.DocumentError as error:  # a full disk must not end the training
                if document["complete"] or not self._has_complained:
                    self._has_complained = True
                    tell(str(error))


def tell(message: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone
        print(f"leakfree: {printable(message)}", file=sys.stderr, flush=True)


def _interval(seconds: float, cost: float) -> float:
    """Quick at first, so that a short run gets a verdict too."""
    affordable = min(cost / _CPU_SHARE, max(seconds / 40, 5 * cost))
    return max(SHORTEST_INTERVAL, min(seconds / 200, _LONGEST_INTERVAL), affordable)
