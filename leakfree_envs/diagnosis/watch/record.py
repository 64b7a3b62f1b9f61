"""All that is known of a watched program, in a bounded amount of memory."""

import dataclasses
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from leakfree_envs.diagnosis.reports.documents import new_document
from leakfree_envs.diagnosis.watch.series import Judgement, Series
from leakfree_envs.processes.limits import MemoryRoom
from leakfree_envs.processes.tree import TreeUsage, Usage
from leakfree_envs.units import format_size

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
    series: Series = dataclasses.field(default_factory=Series)
    explanation: dict[str, Any] | None = None
    filling: str = ""  # the buffer that its growth went into, until that must be full
    full_at: float = 0.0
    is_unproven: bool = False  # a trace found nothing

    @property
    def is_within_budget(self) -> bool:
        budget = self.usage.budget
        return budget is not None and self.usage.memory <= _OVERSHOOT * (budget or math.inf)

    def judgement(self, *, final: bool = False) -> Judgement:
        found = self.series.judgement(final=final)
        if self.filling and found.may_leak:
            return found.recast("inconclusive", f"is filling {self.filling}")
        if self.is_unproven and self.series.is_held and found.may_leak:
            return found.recast("inconclusive", "may only have been starting up")
        if not self.is_within_budget or found.trend.verdict in ("flat", "bounded"):
            return found
        budget = self.usage.budget or 0
        when = f"at {format_size(budget)}" if budget else "after a number of episodes"
        to_go = max(budget - found.memory, 0) if found.may_leak else 0
        return found.recast("bounded", f"is a recycled worker, which is replaced {when}", to_go)

    def describe(self, available: int, *, ended: bool, final: bool) -> dict[str, Any]:
        return {
            "pid": self.pid,
            "parent": self.parent,
            "child_number": self.child_number,
            "command": self.usage.command,
            "ended": ended,
            "allocator": self.series.allocator,
            "explanation": self.explanation,
            **self.series.describe(self.judgement(final=final), available),
        }


class Record:
    """Keeps every live process, and the most telling of those that have ended.

    Attributes:
        unbudgeted: The total less recycled workers, whose growth is bounded. The verdict on the
            total is the verdict on this.
    """

    def __init__(self, pid: int, command: str, room: MemoryRoom) -> None:
        self.live: dict[Hashable, Track] = {}
        self.unbudgeted = Series()
        self._heading = {**new_document("watch"), "pid": pid, "command": command}
        self._room = room
        self._seconds = 0.0
        self._exact = True
        self._has_recycled = False
        self._total = Series()
        self._beside = _BesideProcesses()
        self._ended: list[tuple[float, dict[str, Any]]] = []  # each with its lifetime
        self._short_lived: dict[str, Any] = {"count": 0, "peak_bytes": 0, "commands": []}
        self._left_out = 0

    def add(self, seconds: float, reading: TreeUsage, room: MemoryRoom) -> None:
        if not (usages := reading.usages):
            return
        self._seconds, self._room = seconds, room
        self._retire([self.live.pop(gone) for gone in self.live.keys() - usages.keys()])
        by_pid = {track.pid: track for track in self.live.values()}
        for process, usage in usages.items():
            if process not in self.live:
                number = _number_child_of(by_pid.get(usage.parent))
                track = Track(process.pid, usage.parent, number, usage)
                self.live[process] = by_pid[process.pid] = track
            track = self.live[process]
            track.usage = usage  # exec and setproctitle change the command
            if track.filling and seconds > track.full_at:  # what grows now is something else
                track.filling, track.explanation = "", None
            track.series.add(seconds, usage.memory, usage.reserved)
            track.series.allocator = usage.allocator or track.series.allocator
            self.unbudgeted.allocator = usage.allocator or self.unbudgeted.allocator
            self._exact &= usage.exact

        unbudgeted = [track.usage for track in self.live.values() if not track.is_within_budget]
        self._has_recycled |= len(unbudgeted) < len(usages)
        self._total.add(seconds, *_sums(usages.values(), reading.unmapped))
        self.unbudgeted.add(seconds, *_sums(unbudgeted, reading.unmapped))
        self._beside.add(seconds, reading)

    def explain(self, track: Track, explanation: Mapping[str, Any]) -> None:
        """`filling` and `full_within`, in seconds, are not stored but change the verdict."""
        track.explanation = dict(explanation)
        track.filling = track.explanation.pop("filling", "")
        track.full_at = self._seconds + track.explanation.pop("full_within", 0)
        for _, process in self._ended:
            if process["pid"] == track.pid:
                process["explanation"] = track.explanation

    def document(self, *, complete: bool, exit_status: int | None = None) -> dict[str, Any]:
        room = self._room
        live = [t.describe(room.available, ended=False, final=complete) for t in self.live.values()]
        processes = [*live, *(process for _, process in self._ended)]
        return {
            **self._heading,
            "complete": complete,
            "exit_status": exit_status,
            "seconds": round(self._seconds, 3),
            "shared_pages_count_once": self._exact,
            "limit": {"source": room.source, "bytes": room.limit, "free_bytes": room.available},
            "total": self._total.describe(self._judge_total(complete), room.available),
            **self._beside.describe(room.available, complete),
            "processes": sorted(processes, key=_importance, reverse=True),
            "processes_left_out": self._left_out,
            "short_lived": dict(self._short_lived) if self._short_lived["count"] else None,
        }

    def _judge_total(self, final: bool) -> Judgement:
        found = self.unbudgeted.judgement(final=final)
        parts = [track.judgement() for track in self.live.values()]
        # Workers that end give back what they had reserved, which hides what the others ask for.
        suspects = [part.trend for part in parts if part.may_leak]
        is_explained = any(track.filling or track.is_unproven for track in self.live.values())
        if suspects and found.to_go and (found.trend.verdict != "leak" or is_explained):
            worst = min(suspects, key=lambda trend: trend.verdict != "leak")
            return found.recast(worst.verdict, worst.reason)
        if is_explained and not suspects and self.unbudgeted.is_held and found.may_leak:
            return found.recast("inconclusive", "may only have been starting up")
        if not self._has_recycled or found.trend.verdict != "flat":
            return found
        filling = [part for part in parts if part.to_go]
        pace = sum(part.trend.slope for part in filling)
        trend = dataclasses.replace(found.trend, slope=pace, low=0.0, high=pace)
        reason = "is flat but for recycled workers"
        return Judgement(trend).recast("bounded", reason, sum(part.to_go for part in filling))

    def _retire(self, tracks: list[Track]) -> None:
        short = min(_SHORT_LIFE, self._seconds / 4)
        for track in tracks:
            if track.series.lifetime < short and track.pid != self._heading["pid"]:
                self._fold(track.usage.command, track.series.peak)
            else:
                process = track.describe(self._room.available, ended=True, final=True)
                is_program = track.pid == self._heading["pid"]
                self._ended.append((math.inf if is_program else track.series.lifetime, process))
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
        self._unmapped, self._unclaimed, self._gpu = Series(), Series(), Series()
        self._unclaimed_names = ""
        self._whole_device = False

    def add(self, seconds: float, reading: TreeUsage) -> None:
        self._unmapped.add(seconds, reading.unmapped)
        self._unclaimed.add(seconds, sum(reading.unclaimed.values()))
        self._unclaimed_names = max(
            reading.unclaimed, key=reading.unclaimed.__getitem__, default=""
        )
        if reading.gpu and reading.gpu.used:
            if reading.gpu.whole_device != self._whole_device:  # the two can't be compared
                self._gpu, self._whole_device = Series(), reading.gpu.whole_device
            self._gpu.add(seconds, reading.gpu.used)

    def describe(self, available: int, final: bool) -> dict[str, Any]:
        def described(series: Series, room: float, **fields: object) -> dict[str, Any] | None:
            if series.peak < _NOTABLE:
                return None
            return {**fields, **series.describe(series.judgement(final=final), room)}

        unclaimed = described(self._unclaimed, available, files=self._unclaimed_names)
        return {
            "unmapped": described(self._unmapped, available),
            "unclaimed": unclaimed if unclaimed and unclaimed["verdict"] == "leak" else None,
            "gpu": described(self._gpu, math.inf, whole_device=self._whole_device),
        }


def _sums(usages: Iterable[Usage], unmapped: int) -> tuple[int, int]:
    memory = reserved = unmapped
    for usage in usages:
        memory, reserved = memory + usage.memory, reserved + usage.reserved
    return memory, reserved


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
