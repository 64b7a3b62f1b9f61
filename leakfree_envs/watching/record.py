"""All that is known of a watched program, in a bounded amount of memory."""

import dataclasses
from collections.abc import Hashable, Mapping
from typing import Any

from leakfree_envs.soaking.documents import new_document
from leakfree_envs.soaking.machine import MemoryRoom
from leakfree_envs.watching.series import Series
from leakfree_envs.watching.tree import Usage

_ENDED_KEPT = 20


@dataclasses.dataclass
class _Track:
    pid: int
    parent: int
    child_number: int | None
    command: str = ""
    children_seen: int = 0
    series: Series = dataclasses.field(default_factory=Series)

    def describe(self, available: int, ended: bool) -> dict[str, Any]:
        return {
            "pid": self.pid,
            "parent": self.parent,
            "child_number": self.child_number,
            "command": self.command,
            "ended": ended,
            **self.series.describe(available),
        }


class Record:
    """Keeps every live process, and the most telling of those that have ended."""

    def __init__(self, pid: int, command: str, room: MemoryRoom) -> None:
        self._heading = {**new_document("watch"), "pid": pid, "command": command}
        self._room = room
        self._seconds = 0.0
        self._exact = True
        self._total = Series()
        self._live: dict[Hashable, _Track] = {}
        self._ended: list[dict[str, Any]] = []
        self._left_out = 0

    def add(self, seconds: float, usages: Mapping[Any, Usage], room: MemoryRoom) -> None:
        """Enter one reading of the tree. Each key is a process, and has a `pid`."""
        if not usages:
            return
        self._seconds, self._room = seconds, room
        for gone in self._live.keys() - usages.keys():
            self._retire(self._live.pop(gone))
        for process, usage in usages.items():
            if process not in self._live:
                number = self._number_child_of(usage.parent)
                self._live[process] = _Track(process.pid, usage.parent, number)
            self._live[process].command = usage.command  # exec and setproctitle change it
            self._live[process].series.add(seconds, usage.memory, usage.reserved)
            self._exact &= usage.exact
        memory = sum(usage.memory for usage in usages.values())
        self._total.add(seconds, memory, sum(usage.reserved for usage in usages.values()))

    def document(self, *, complete: bool, exit_status: int | None = None) -> dict[str, Any]:
        room = self._room
        live = [track.describe(room.available, ended=False) for track in self._live.values()]
        processes = sorted([*live, *self._ended], key=_importance, reverse=True)
        holds_a_leak = any(process["verdict"] == "leak" for process in processes)
        return {
            **self._heading,
            "complete": complete,
            "exit_status": exit_status,
            "seconds": round(self._seconds, 3),
            "shared_pages_count_once": self._exact,
            "limit": {"source": room.source, "bytes": room.limit, "free_bytes": room.available},
            "total": self._total.describe(room.available, holds_a_leak),
            "processes": processes,
            "processes_left_out": self._left_out,
        }

    def _number_child_of(self, parent: int) -> int | None:
        # Workers often share one command line, and differ only in the order they were started.
        for track in self._live.values():
            if track.pid == parent:
                track.children_seen += 1
                return track.children_seen
        return None

    def _retire(self, track: _Track) -> None:
        self._ended.append(track.describe(self._room.available, ended=True))
        self._ended.sort(key=_importance, reverse=True)
        self._left_out += len(self._ended[_ENDED_KEPT:])
        del self._ended[_ENDED_KEPT:]


def _importance(process: Mapping[str, Any]) -> tuple[float, int]:
    leaks = process["verdict"] == "leak"
    return process["bytes_per_second"] if leaks else 0.0, process["peak_bytes"]
