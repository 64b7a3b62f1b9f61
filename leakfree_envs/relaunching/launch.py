"""One life of the program: from its start until nothing of it is left."""

import copy
import dataclasses
import math
import os
import signal
import time
import traceback
from collections.abc import Callable, Mapping, Sequence

import psutil

from leakfree_envs.processes.descendants import (
    end_descendants,
    handles,
    is_alive,
    send_signal,
)
from leakfree_envs.processes.limits import kills_for_memory
from leakfree_envs.processes.program import STOPPING, Started
from leakfree_envs.processes.signals import SignalPipe
from leakfree_envs.relaunching import link, wording
from leakfree_envs.relaunching.gauge import Gauge, Measure

_TIME_TO_START = 10.0  # seconds for a program to show that it can be stopped
_LEFTOVERS_PATIENCE = 5.0  # seconds
_KILLS_ECHO = 60.0  # seconds in which a trainer may end because its worker was killed
_KILLED = (-9, 128 + 9)  # SIGKILL, as we see it and as a shell reports it


@dataclasses.dataclass(frozen=True)
class Settings:
    """The flags of `leakfree run --relaunch`, and what else each launch needs.

    Attributes:
        keeper: The pid of the process that the user started, which the run must not outlive.
        ceiling: A size that is safely below one at which the kernel has killed the program.
    """

    command: Sequence[str]
    environment: Mapping[str, str]
    max_memory: float | None
    signal: int | None
    grace: float
    max_relaunches: int | None
    tell: Callable[[str], None]
    keeper: int = dataclasses.field(default_factory=os.getpid)
    ceiling: float = math.inf


class Launch:
    """Starts the program. `run` sees it to its end.

    Attributes:
        asked_at: When it was asked to stop, if it was.
        full: The measure that came to its budget then.
        seen_within: The seconds that may have passed before a reading showed that.
        stop_memory: The most that it has grown by, in any launch, between its signal and its end.
        ending: The signal with which someone has ended the run.
        was_spared: That signal would have killed it unsaved, so it got its own instead.
        killed_because: Why we killed it, if we did.
        is_excused: The user was told that it can't be stopped.
    """

    def __init__(
        self,
        settings: Settings,
        variables: Mapping[str, str],
        channel: link.ToProgram,
        signals: SignalPipe,
        stop_memory: int | None,
        is_first: bool,
    ) -> None:
        self._settings, self._signals, self.link = settings, signals, channel
        self.stop_memory = stop_memory
        self.began = self.ended = self._clock = time.monotonic()
        self.asked_at: float | None = None
        self.full: Measure | None = None
        self.seen_within = 0.0
        self.ending: int | None = None
        self.was_spared = self.is_excused = False
        self.killed_because = ""
        self._is_first, self._was_reviewed = is_first, False
        self._time_left: float | None = None
        self._savers: list[psutil.Process] = []  # those that got a signal to save on
        self._offers, self._was_saving, self._size_when_asked = 0, False, 0
        self._kills, self._last_kill = kills_for_memory(), -math.inf
        self._program = Started(settings.command, {**settings.environment, **variables}, signals)
        self._program.on_signal = self._on_signal
        self.gauge = Gauge(self._program.tree, settings.max_memory, settings.ceiling)

    @property
    def exit_status(self) -> int:
        assert self._program.exit_status is not None
        return self._program.exit_status

    @property
    def statuses(self) -> list[link.Status]:
        return [client.status for client in self.link.clients]

    @property
    def was_signalled(self) -> bool:
        return bool(self._savers)

    @property
    def was_killed_for_memory(self) -> bool:
        if self._kills is None:  # the kernel doesn't count them
            return self.exit_status in _KILLED
        return self.exit_status != 0 and self.ended - self._last_kill < _KILLS_ECHO

    @property
    def saving_memory(self) -> float:
        """With a margin for a state that has grown since, or a guess before the first save."""
        if self.statuses:
            return 1.5 * sum(client.status.save_memory for client in self._working())
        if self.stop_memory is None:
            return 0.1 * self.gauge.memory.size
        return min(1.5 * self.stop_memory, self.gauge.memory.budget.size / 2)

    def run(self) -> None:
        try:
            self._follow()
            self._count_kills()
            self._wait_for_saves()
        finally:
            self._program.tree.unmapped_memory(fresh=True)
            end_descendants(min(self._settings.grace, _LEFTOVERS_PATIENCE))
            self._program.unmapped.free_segments()
            self.link.hear()
            self.link.close()
        self.ended = time.monotonic()
        if self.asked_at is not None and self._savers and not self.killed_because:
            self.stop_memory = max(self.gauge.peak - self._size_when_asked, self.stop_memory or 0)

    def _follow(self) -> None:
        try:
            while self._program.wait(interval := self.gauge.interval):
                if self.asked_at is None:
                    self.seen_within = interval
                self._look()
        except Exception:  # a fault of ours must not cost the program its work
            self._settings.tell(f"{wording.OUR_FAULT}\n{traceback.format_exc()}")
            while self._program.wait(3600):
                pass

    def _look(self) -> None:
        self._hear()
        self._count_kills()
        self._read()
        if (offers := max((one.offers for one in self.statuses), default=0)) > self._offers:
            self.gauge.start_over(keep_peak=self._offers > 0)
            self._offers = offers
            if self.is_excused and self._working():
                self._settings.tell(wording.CAN_STOP)
                self.is_excused = False
        if os.getppid() != self._settings.keeper and self._time_left is None:
            self._on_signal(signal.SIGTERM, False)
            self._time_left = self._settings.grace
        if self.asked_at is not None or self.ending is not None:
            self._await_the_stop()
        else:
            self._stop_if_full()

    def _read(self, *, exact: bool = False) -> None:
        saving = (client.status for client in self._working() if client.status.is_saving)
        self.gauge.read(self._lead(), sum(status.save_memory for status in saving), exact=exact)

    def _hear(self) -> None:
        failures = [status.failure for status in self.statuses]
        self.link.hear()
        if self.asked_at is not None and not self._savers:
            self._ask_clients()
        for status, before in zip(self.statuses, failures, strict=False):
            if status.failure and not before and self.asked_at is not None:
                self._settings.tell(wording.CANNOT_SAVE)

    def _stop_if_full(self) -> None:
        is_full = self.gauge.fullest(self.saving_memory).headroom(self.saving_memory) <= 0
        if is_full and not self.is_excused:  # the running counts have shared pages many times over
            self._read(exact=True)
            is_full = self.gauge.fullest(self.saving_memory).headroom(self.saving_memory) <= 0
        is_young = time.monotonic() - self.began < _TIME_TO_START
        is_review_due = self._is_first and not (is_young or self._was_reviewed)
        if not (is_full or is_review_due):
            return
        self._was_reviewed = not is_young
        number = self._settings.signal
        receivers = self._receivers(number) if number else []
        if not (receivers or self._working()):
            is_starting = is_young and (bool(self.statuses) or not self._is_first)
            if not (self.is_excused or is_starting) and (is_full or not self.statuses):
                self._settings.tell(wording.cannot_stop(number, bool(self.statuses), self.gauge))
                self.is_excused = True
        elif is_full:
            full = self.gauge.fullest(self.saving_memory)
            self.full, self._size_when_asked = copy.deepcopy(full), self.gauge.peak
            self._ask(receivers)

    def _ask(self, receivers: list[psutil.Process]) -> None:
        self.asked_at = self._clock = time.monotonic()
        self._savers = receivers
        self._time_left = self._settings.grace
        if receivers and self._settings.signal:
            send_signal((process.pid for process in receivers), self._settings.signal)
        else:
            self._time_left += 2 * max(client.status.gap for client in self._working())
            self._ask_clients()

    def _ask_clients(self) -> None:
        for client in self.link.clients:
            client.ask_to_stop()

    def _await_the_stop(self) -> None:
        statuses = [client.status for client in self.link.clients if client.is_open]
        if (is_saving := any(status.is_saving for status in statuses)) and not self._was_saving:
            self._time_left = self._time_left and self._settings.grace
        self._was_saving = is_saving
        if self._time_left is None and any(status.has_stopped for status in statuses):
            self._time_left = self._settings.grace
        if self._time_left is None or self.killed_because:
            return
        # A kill would lose all that it has done, or what it is still trying to save.
        is_unsaved = any(not one.has_checkpoint or one.failure for one in statuses)
        # One that has closed its Checkpoints without stopping is finishing.
        is_unsaved |= not (statuses or any(one.has_stopped for one in self.statuses))
        if is_unsaved and not (is_saving or self._savers or self.ending):
            return
        if self._spend_time():
            self.killed_because = wording.too_slow(self._settings.grace)
        elif self.gauge.is_at_the_limit and statuses and not is_saving:
            self.killed_because = wording.AT_THE_LIMIT
        if self.killed_because:
            send_signal((member.pid for member in self._program.tree.refresh()), signal.SIGKILL)

    def _spend_time(self) -> bool:
        """Whether the grace is used up. Time in which the whole job was suspended doesn't count."""
        assert self._time_left is not None
        now = time.monotonic()
        self._time_left -= min(now - self._clock, 2 * self.gauge.interval + 0.1)
        self._clock = now
        return self._time_left <= 0

    def _wait_for_saves(self) -> None:
        """A launcher has ended, but the trainer below it may still have work to save."""
        self.link.hear()
        self._ask_clients()
        self._time_left = self._settings.grace
        while not self._spend_time():
            busy = {one.pid for one in self._working()} | {one.pid for one in self._savers}
            if not any(is_alive(m.process) for m in self._program.tree.refresh() if m.pid in busy):
                return
            for number in filter(is_stopping, self._signals.take(0.05)):
                if self.ending == number == signal.SIGINT:
                    return
                self.ending = number
            self.link.hear()

    def _on_signal(self, number: int, has_it: bool) -> None:
        if not is_stopping(number):
            self._program.pass_on(number, has_it)
            return
        self.ending, own = number, self._settings.signal
        receivers = self._receivers(number)
        if not (has_it or receivers or handles(self._program.pid, number)):
            self._hear()
            savers = self._receivers(own) if own else []
            if savers or self._working():
                self.was_spared = True
                if self.asked_at is None:
                    self._ask(savers)
                return
        self._savers += receivers
        if not (has_it or handles(self._program.pid, number)):  # a shell, which will only die
            send_signal((process.pid for process in receivers), number)
        self._program.pass_on(number, has_it)

    def _receivers(self, number: int) -> list[psutil.Process]:
        return [one for one in self._program.tree.programs() if handles(one.pid, number)]

    def _working(self) -> list[link.Client]:
        return [client for client in self.link.clients if client.is_open and client.status.offers]

    def _lead(self) -> float:
        if working := self._working():
            return max(client.status.gap + client.status.save_seconds for client in working)
        # Its start can't be told from a fast leak, so this must be short beside its life.
        return min((time.monotonic() - self.began) / 20, self._settings.grace)

    def _count_kills(self) -> None:
        if (kills := kills_for_memory()) != self._kills:
            self._kills, self._last_kill = kills, time.monotonic()


def is_stopping(number: int) -> bool:
    return signal.Signals(number).name in (*STOPPING, "SIGQUIT")
