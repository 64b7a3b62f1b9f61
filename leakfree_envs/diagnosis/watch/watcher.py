"""Reads a program's memory at a pace that costs little, and saves the findings as it goes."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from leakfree_envs.diagnosis.reports import documents, watch_report
from leakfree_envs.diagnosis.reports.text import tell
from leakfree_envs.diagnosis.watch.explainer import Explainer
from leakfree_envs.diagnosis.watch.history import SHORTEST_INTERVAL
from leakfree_envs.diagnosis.watch.output import Output
from leakfree_envs.diagnosis.watch.record import Record
from leakfree_envs.processes.limits import MemoryRoom, memory_room
from leakfree_envs.processes.program import Joined, Started

_LONGEST_INTERVAL = 5.0
_READING_SHARE, _REVIEW_SHARE = 0.012, 0.004  # of one core, which leaves a margin under 2%
_EAGER_SECONDS, _MOST_EAGER = 10.0, 8  # so that a short run gets a verdict too
_FIRST_NOTICE = 60.0  # before this, loading libraries looks like a leak


class Watcher:
    """`proc` is where the program's cgroups are looked up. `max_memory` only bounds forecasts."""

    def __init__(
        self,
        program: Started | Joined,
        json_path: str | None = None,
        html_path: str | None = None,
        proc: Path = Path("/proc"),
        explainer: Explainer | None = None,
        max_memory: int | None = None,
    ) -> None:
        self._max_memory = max_memory
        self._explainer = explainer
        self._program = program
        formats = ((json_path, documents.to_json), (html_path, watch_report.render_html))
        self._outputs = [(Output(path, self._tell), render) for path, render in formats if path]
        self._proc = proc
        self._began = time.monotonic()
        self._next_review = 0.0
        self._next_notice = _FIRST_NOTICE
        self._has_complained = False
        # A paused terminal or a full pipe must not hold up the signals or the files.
        self._announcer = ThreadPoolExecutor(1)

    def run(self) -> dict[str, Any]:
        """Watch to the end, and return the final document."""
        program = self._program
        record = Record(program.pid, program.command, memory_room(program.pid, self._proc))
        with self._announcer:
            while program.wait(self._look(record)):
                pass
            if self._explainer and self._explainer.is_busy:
                self._save(record.document(complete=False))
                self._explainer.finish()
            document = record.document(complete=True, exit_status=program.exit_status)
            self._save(document)
        return document

    def _look(self, record: Record) -> float:
        """Take one reading, and return the seconds until the next."""
        seconds, cpu_before = time.monotonic() - self._began, time.process_time()
        # The limit comes first: a process that is found afterwards still had its cgroup.
        room = memory_room(self._program.pid, self._proc)
        reading = self._program.tree.usage()
        if limit := self._max_memory:
            used = reading.unmapped + sum(usage.memory for usage in reading.usages.values())
            given = MemoryRoom(limit, max(limit - used, 0), "user")
            room = min(room, given, key=lambda one: one.available)
        record.add(seconds, reading, room)
        cost = time.process_time() - cpu_before
        explained = self._explainer.advance() if self._explainer else None
        if explained or seconds >= self._next_review:
            self._review(document := record.document(complete=False))
            if explained and (lines := watch_report.causes(document, explained.pid)):
                self._tell("\n".join(lines))
            if self._explainer:
                self._explainer.consider(record, self._program.tree.helpers, self._tell)
            review_cost = time.process_time() - cpu_before - cost
            self._next_review = seconds + max(1.0, _interval(seconds, review_cost / _REVIEW_SHARE))
        return _interval(seconds, cost / _READING_SHARE)

    def _review(self, document: dict[str, Any]) -> None:
        self._save(document)
        if document["seconds"] >= self._next_notice and (leaks := watch_report.leaks(document)):
            self._next_notice = 4 * document["seconds"]
            self._tell(leaks[0])
            self._tell(watch_report.outlook(document))

    def _save(self, document: dict[str, Any]) -> None:
        for output, render in self._outputs:
            try:
                if document["complete"] or not output.is_stream:
                    output.write(render(document))
            except documents.DocumentError as error:  # a full disk must not end the training
                if document["complete"] or not self._has_complained:
                    self._has_complained = True
                    self._tell(str(error))

    def _tell(self, message: str) -> None:
        self._announcer.submit(tell, message)


def _interval(seconds: float, affordable: float) -> float:
    """`affordable` is the wait that keeps to a share of the core. The first seconds take more."""
    eager_until = min(seconds + affordable / _MOST_EAGER, _EAGER_SECONDS)
    affordable *= max(eager_until / _EAGER_SECONDS, 1 / _MOST_EAGER)
    return max(SHORTEST_INTERVAL, min(seconds / 200, _LONGEST_INTERVAL), affordable)
