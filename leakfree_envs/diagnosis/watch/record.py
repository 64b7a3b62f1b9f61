"""All that is known of a watched program, in a bounded amount of memory."""

import dataclasses
import math
from collections.abc import Hashable, Mapping
from typing import Any

from leakfree_envs.diagnosis.reports.documents import new_document
from leakfree_envs.diagnosis.reports.reasons import budget
from leakfree_envs.diagnosis.verdict.finding import Reason, together, worst
from leakfree_envs.diagnosis.watch.history import COUNTS, History, Sample
from leakfree_envs.processes.limits import MemoryRoom
from leakfree_envs.processes.tree import TreeUsage, Usage

_ENDED_KEPT = 20
_SHORT_LIFE = 30.0  # seconds; or a quarter of the watch, if that is less
_COMMANDS_KEPT = 3
_OVERSHOOT = 1.5  # a budget is checked between episodes, so a worker passes it for a while
_NOTABLE = 2**20  # bytes. Less memory outside the processes gets no row.


@dataclasses.dataclass
class Track:
    """One process."""

    pid: int
    parent: int
    child_number: int | None
    usage: Usage
    children_seen: int = 0
    history: History = dataclasses.field(default_factory=History)
    explanation: dict[str, Any] | None = None
    queue: str = ""  # the deque that its growth went into, until that must be full
    full_at: float = 0.0
    is_unproven: bool = False  # a trace found nothing

    @property
    def is_within_budget(self) -> bool:
        budget = self.usage.budget
        return budget is not None and self.usage.memory <= _OVERSHOOT * (budget or math.inf)

    def add(self, seconds: float, usage: Usage, free: int) -> None:
        self.usage, history = usage, self.history  # exec and setproctitle change the command
        if self.queue and seconds > self.full_at:  # what grows now is something else
            self.queue, self.explanation = "", None
        counts = (usage.threads, usage.descriptors, usage.children)
        history.add(Sample(seconds, usage.memory, usage.reserved, *counts, usage.freed))
        history.allocator, history.free = usage.allocator or history.allocator, free
        self.excuse()

    def excuse(self) -> None:
        """Tell its history what is known of its growth."""
        self.history.excuse = None
        if self.is_within_budget:
            self.history.excuse = (
                Reason.RECYCLED,
                max((self.usage.budget or 0) - self.usage.memory, 0),
            )
        elif self.queue or self.is_unproven:
            reason = Reason.FILLING_A_QUEUE if self.queue else Reason.MAY_BE_STARTING
            self.history.excuse = reason, math.inf

    def room(self, shared: MemoryRoom) -> MemoryRoom:
        """Filling what it has reserved takes no more addresses."""
        own = self.usage.address_room
        is_tighter = own and own.available < shared.available and self.history.memory.may_leak
        return own if own and is_tighter else shared

    def describe(self, room: MemoryRoom, *, ended: bool, final: bool) -> dict[str, Any]:
        found, detail = self.history.findings(final=final), self.queue or budget(self.usage.budget)
        return {
            "pid": self.pid,
            "parent": self.parent,
            "child_number": self.child_number,
            "command": self.usage.command,
            "ended": ended,
            "allocator": self.history.allocator,
            "explanation": self.explanation,
            **self.history.describe(found, self.room(room).available, detail),
        }


class Record:
    """Keeps every live process, and the most telling of those that have ended.

    The total is not judged as such. Its finding is those of its parts together: the program, each
    recycled or traced process, and all the rest as one, where small leaks add up.
    """

    def __init__(self, pid: int, command: str, room: MemoryRoom) -> None:
        self.live: dict[Hashable, Track] = {}
        self._heading = {**new_document("watch"), "pid": pid, "command": command}
        self._room = room
        self._seconds = 0.0
        self._exact = True
        self._total, self._rest = History(), History()
        self._traced: set[int] = set()
        self._beside = _BesideProcesses()
        self._ended: list[tuple[float, dict[str, Any]]] = []  # each with its lifetime
        self._short_lived: dict[str, Any] = {"count": 0, "peak_bytes": 0, "commands": []}
        self._left_out = 0

    def add(self, seconds: float, reading: TreeUsage, room: MemoryRoom) -> None:
        if not (usages := reading.usages):
            return
        self._seconds, self._room = (seconds := round(seconds, 3)), room
        self._retire([self.live.pop(gone) for gone in self.live.keys() - usages.keys()])
        by_pid = {track.pid: track for track in self.live.values()}
        for process, usage in usages.items():
            if process not in self.live:
                number = _number_child_of(by_pid.get(usage.parent))
                track = Track(process.pid, usage.parent, number, usage)
                self.live[process] = by_pid[process.pid] = track
            self.live[process].add(seconds, usage, room.available)
            self._exact &= usage.exact

        traced = {pid for pid, track in by_pid.items() if track.history.was_traced}
        if traced - self._traced - {self._heading["pid"]}:  # it has just left the rest
            self._traced, self._rest = traced, History()
        rest = [track.usage for track in self.live.values() if not self._stands_apart(track)]
        for history, summed in ((self._total, usages.values()), (self._rest, rest)):
            memory = reading.unmapped + sum(usage.memory for usage in summed)
            reserved = reading.unmapped + sum(usage.reserved for usage in summed)
            history.add(Sample(seconds, memory, reserved, freed=sum(u.freed for u in summed)))
            history.allocator = next(filter(None, (u.allocator for u in summed)), history.allocator)
            history.free = room.available
        self._beside.add(seconds, reading)

    def explain(self, track: Track, explanation: Mapping[str, Any]) -> None:
        """`queue` and `full_within`, in seconds, are not stored but go to the judge."""
        track.explanation = dict(explanation)
        track.queue = track.explanation.pop("queue", "")
        track.full_at = self._seconds + track.explanation.pop("full_within", 0)
        track.excuse()
        for _, process in self._ended:
            if process["pid"] == track.pid:
                process["explanation"] = track.explanation

    def document(self, *, complete: bool, exit_status: int | None = None) -> dict[str, Any]:
        room, tracks = self._room, self.live.values()
        live = [track.describe(room, ended=False, final=complete) for track in tracks]
        processes = [*live, *(process for _, process in self._ended)]
        tightest = min(
            (track.room(room) for track in tracks), key=lambda r: r.available, default=room
        )
        return {
            **self._heading,
            "complete": complete,
            "exit_status": exit_status,
            "seconds": self._seconds,
            "shared_pages_count_once": self._exact,
            "limit": {
                "source": tightest.source,
                "bytes": tightest.limit,
                "free_bytes": tightest.available,
            },
            "total": self._describe_total(live, complete),
            **self._beside.describe(room.available, complete),
            "processes": sorted(processes, key=_importance, reverse=True),
            "processes_left_out": self._left_out,
            "short_lived": dict(self._short_lived) if self._short_lived["count"] else None,
        }

    @property
    def _short_life(self) -> float:
        return min(_SHORT_LIFE, self._seconds / 4)

    def _stands_apart(self, track: Track) -> bool:
        is_program = track.pid == self._heading["pid"]
        return is_program or track.is_within_budget or track.history.was_traced

    def _describe_total(self, live: list[dict[str, Any]], final: bool) -> dict[str, Any]:
        tracks = self.live.values()
        parts = [track.history.memory for track in tracks if self._stands_apart(track)]
        if self._rest.peak >= _NOTABLE or not parts:
            parts.append(self._rest.findings(final=final)["memory"])
        # The others' rise and fall can hide one worker's leak in the rest.
        lasting = [track for track in tracks if track.history.lifetime >= self._short_life]
        suspects = [track.history.memory for track in lasting if track.history.memory.may_leak]
        found = {"memory": worst([together(parts), *suspects])}
        for track in lasting:
            found |= {
                f"{track.pid} {n}": f for n, f in track.history.findings().items() if n in COUNTS
            }
        detail = next((track.queue for track in tracks if track.queue), budget(None))
        total = self._total.describe(found, self._room.available, detail)
        if total["seconds_to_exhaustion"] is not None:  # a process may have a limit of its own
            ends = (series["seconds_to_exhaustion"] for series in (total, *live))
            total["seconds_to_exhaustion"] = min(end for end in ends if end is not None)
        return total

    def _retire(self, tracks: list[Track]) -> None:
        short = self._short_life
        for track in tracks:
            if track.history.lifetime < short and track.pid != self._heading["pid"]:
                self._fold(track.usage.command, track.history.peak)
            else:
                process = track.describe(self._room, ended=True, final=True)
                is_program = track.pid == self._heading["pid"]
                self._ended.append((math.inf if is_program else track.history.lifetime, process))
        for lifetime, process in self._ended:
            if lifetime < short:  # it no longer is a large part of the watch
                self._fold(process["command"], process["peak_bytes"])
        kept = [ended for ended in self._ended if ended[0] >= short]
        kept.sort(key=lambda ended: _importance(ended[1]), reverse=True)
        self._left_out += len(kept[_ENDED_KEPT:])
        self._ended = kept[:_ENDED_KEPT]

    def _fold(self, command: str, peak: int) -> None:
        folded = self._short_lived
        folded["count"] += 1
        folded["peak_bytes"] = max(folded["peak_bytes"], peak)
        folded["commands"] = list(dict.fromkeys([*folded["commands"], command]))[:_COMMANDS_KEPT]
        self._left_out += 1


class _BesideProcesses:
    """The memory that is in no process's figure."""

    def __init__(self) -> None:
        self._unmapped, self._unclaimed, self._gpu = History(), History(), History()
        self._unclaimed_names = ""
        self._whole_device = False

    def add(self, seconds: float, reading: TreeUsage) -> None:
        def sample(size: int) -> Sample:
            return Sample(seconds, size, reserved=size)

        self._unmapped.add(sample(reading.unmapped))
        self._unclaimed.add(sample(sum(reading.unclaimed.values())))
        self._unclaimed_names = max(
            reading.unclaimed, key=reading.unclaimed.__getitem__, default=""
        )
        if reading.gpu and reading.gpu.used:
            if reading.gpu.whole_device != self._whole_device:  # the two can't be compared
                self._gpu, self._whole_device = History(), reading.gpu.whole_device
            self._gpu.add(sample(reading.gpu.used))

    def describe(self, available: int, final: bool) -> dict[str, Any]:
        def described(series: History, room: float, **fields: object) -> dict[str, Any] | None:
            if series.peak < _NOTABLE:
                return None
            return {**fields, **series.describe(series.findings(final=final), room)}

        unclaimed = described(self._unclaimed, available, files=self._unclaimed_names)
        return {
            "unmapped": described(self._unmapped, available),
            "unclaimed": unclaimed if unclaimed and unclaimed["verdict"] == "leak" else None,
            "gpu": described(self._gpu, math.inf, whole_device=self._whole_device),
        }


def _number_child_of(parent: Track | None) -> int | None:
    # Workers often share one command line, and differ only in the order they were started.
    if parent is None:
        return None
    parent.children_seen += 1
    return parent.children_seen


def _importance(process: Mapping[str, Any]) -> tuple[bool, float, int]:
    leaks = process["verdict"] == "leak"
    grows = leaks or process["seconds_to_exhaustion"] is not None
    return leaks, process["bytes_per_second"] if grows else 0.0, process["peak_bytes"]
