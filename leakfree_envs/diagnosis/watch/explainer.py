"""Decides which process to look into and when, and what the findings prove."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from leakfree_envs.diagnosis.meters.holders import worth_telling
from leakfree_envs.diagnosis.meters.tracing import PARTS, showing_cpp, steady_gain
from leakfree_envs.diagnosis.reports.causes import note
from leakfree_envs.diagnosis.reports.reasons import queue
from leakfree_envs.diagnosis.verdict.finding import Reason
from leakfree_envs.diagnosis.watch import listener
from leakfree_envs.diagnosis.watch.inquiry import Inquiry, Json, Refusal, Steps
from leakfree_envs.diagnosis.watch.record import Record, Track
from leakfree_envs.processes.descendants import is_alive
from leakfree_envs.processes.startup import environment_with

_TRACE_SECONDS = (20.0, 40.0, 80.0)  # it is tried again, for longer, until something is found
_YOUNGEST = 15.0  # seconds
_LAST_SECONDS = 20.0  # that the watch may outlast the program by
_LINES = 5
_MUCH_GARBAGE, _MUCH_UNREST = 16e6, 64e6  # bytes
_RESTLESS = (Reason.SAWTOOTH, Reason.LONG_TEETH, Reason.UNSETTLED, Reason.SLOWING)
_MOST_INQUIRIES = 8  # in one watch
_ALIKE = 4  # paces within this factor of each other


class Explainer:
    """Looks into one process at a time, a step at each `advance()`.

    If `attaching`, the program was not started with `environment()`.
    """

    _process: psutil.Process
    _track: Track

    def __init__(self, *, attaching: bool) -> None:
        self._attaching = attaching
        self._folder = tempfile.TemporaryDirectory(prefix="leakfree-", ignore_cleanup_errors=True)
        self._attached: set[int] = set()
        self._steps: Iterator[None] | None = None
        self._done: list[tuple[Track, float]] = []  # each with its pace at the time

    def environment(self) -> dict[str, str]:
        return {**showing_cpp(environment_with(listener)), listener.VARIABLE: self._folder.name}

    @property
    def is_busy(self) -> bool:
        return self._steps is not None

    def consider(self, record: Record, helpers: set[int], tell: Callable[[str], None]) -> None:
        """Begin with the fastest process that may leak, unless its growth has been explained."""
        for track, _ in self._done:
            holders = (track.explanation or _NOTHING)["holders"]
            if track.history.memory.passed and not any(holder["garbage"] for holder in holders):
                track.explanation = None  # it was loading data, or filling a buffer
        if self.is_busy or len(self._done) >= _MOST_INQUIRIES:
            return
        suspects = {
            process: track.history.memory.pace
            for process, track in record.live.items()
            if self._is_suspect(track)
        }
        if suspects:
            process = max(suspects, key=suspects.__getitem__)
            assert isinstance(process, psutil.Process)
            inquiry = Inquiry(process, Path(self._folder.name), helpers)
            self._process, self._track = process, record.live[process]
            self._steps = self._explain(inquiry, self._track, record, tell)

    def advance(self) -> Track | None:
        """The process whose explanation has just been finished, if any."""
        if self._steps is None or next(self._steps, True) is None:
            return None
        self._steps = None
        return self._track

    def finish(self) -> None:
        """If the traced process has just ended, its trace may still tell why."""
        deadline = time.monotonic() + _LAST_SECONDS
        while self.is_busy and not is_alive(self._process) and time.monotonic() < deadline:
            self.advance()
            time.sleep(0.05)

    def close(self) -> None:
        """Without the folder, any trace and every listener end."""
        self._steps = None
        self._folder.cleanup()

    def _is_suspect(self, track: Track) -> bool:
        """Unless it, or a worker like it, was looked into while it grew about as fast as now."""
        history, found = track.history, track.history.memory
        alike = [
            (done, pace)
            for done, pace in self._done
            if (done.parent, done.usage.command) == (track.parent, track.usage.command)
        ]
        if not found.may_leak:  # old models that wait in cycles only heave it up and down
            heaves = found.reason in _RESTLESS and history.late_range >= _MUCH_UNREST
            return heaves and history.lifetime >= 3 * _YOUNGEST and not alike
        return history.lifetime >= _YOUNGEST and not any(
            done.explanation is not None and found.pace / _ALIKE < pace < found.pace * _ALIKE
            for done, pace in alike
        )

    def _explain(
        self, inquiry: Inquiry, track: Track, record: Record, tell: Callable[[str], None]
    ) -> Steps:
        explanation, history = _NOTHING, track.history
        try:
            if self._attaching and track.pid not in self._attached:
                self._attached.add(track.pid)
                yield from inquiry.attach()
            for seconds in _TRACE_SECONDS:
                if not (yield from inquiry.ask(seconds, lambda: self._is_suspect(track))):
                    break
                found_before = history.memory
                pace = (
                    found_before.pace
                    if found_before.may_leak
                    else history.late_range / history.lifetime
                )
                tell(f"pid {track.pid} may leak, so it is traced for {seconds:g} s")
                with history.traced():
                    found = yield from inquiry.answer(seconds)
                    yield from inquiry.read_trace(found)
                explanation = conclude(found, pace)
                is_open = not (explanation["lines"] or explanation.get("queue"))
                track.is_unproven = is_open and "sites" in found
                track.excuse()
                if not (track.is_unproven and found_before.may_leak) or explanation["holders"]:
                    break
                deadline = time.monotonic() + 1.5 * seconds  # for a verdict on how it grows now
                while track.history.is_held and time.monotonic() < deadline:
                    if not is_alive(self._process):
                        break
                    yield
            if explanation is _NOTHING:  # it was only starting up, and may yet leak
                return
        except (Refusal, OSError) as why:
            if explanation is _NOTHING:
                explanation = {**_NOTHING, "notes": [note("refused", why)]}
        self._done.append((track, track.history.memory.pace))
        record.explain(track, explanation)


_NOTHING: Json = {"seconds": 0, "lines": [], "holders": [], "types": [], "notes": []}


def conclude(found: Json, pace: float) -> Json:
    """The `explanation` of the JSON: only what accounts for a growth of `pace` bytes a second."""
    marks, sites = found.get("marks", []), found.get("sites", [])
    seconds = round(found.get("seconds") or (marks[-1][0] - marks[0][0] if marks else 0), 1)
    notes = [note(*trouble) for trouble in found["troubles"]]
    explanation = {**_NOTHING, "seconds": seconds, "notes": notes}
    total = sum(site["per_part"] for site in sites)
    expected, leaked, objects = pace * seconds, PARTS * total, found.get("objects")
    # Tracing slows the program, so it is held to its growth meanwhile, where that is clear.
    grown = PARTS * steady_gain([size for _, size in marks])
    if "sites" in found and leaked <= max(min(grown, expected) / 3, expected / 100):
        holders = worth_telling(objects, 0)["holders"] if objects else []
        large = [one for one in holders if one["garbage"] and one["bytes"] >= _MUCH_GARBAGE]
        why = note("own new", found["own_new"]) if found.get("own_new") else note("no line")
        return {**explanation, "holders": large, "notes": notes if large else [*notes, why]}

    shown = [site for site in sites[:_LINES] if site["per_part"] >= total / 20]
    explanation["lines"] = [
        {"share": round(site.pop("per_part") / total, 3), **site} for site in shown
    ]
    if not objects:
        return {**explanation, "notes": notes or [note("ended")]}
    explanation |= worth_telling(objects, leaked or expected)
    capped = [holder for holder in explanation["holders"] if holder["capacity"]]
    if sum(holder["bytes"] for holder in capped) > 0.8 * (leaked or expected):
        full_within = seconds * capped[0]["capacity"] / capped[0]["count"]
        return {
            **_NOTHING,
            "seconds": seconds,
            "queue": queue(capped[0]),
            "full_within": full_within,
        }
    if not (objects["complete"] and explanation["holders"]):
        notes.append(note("no holder" if objects["complete"] else "cut short"))
    return explanation
