"""Launches a program again and again, until it has finished or can't go on."""

import dataclasses
import os
import signal
import time

from leakfree_envs.processes.descendants import end_descendants
from leakfree_envs.processes.limits import memory_room
from leakfree_envs.processes.program import fork_under_relay, signal_pipe
from leakfree_envs.relaunching import link, resuming, wording
from leakfree_envs.relaunching.budget import fit
from leakfree_envs.relaunching.launch import Launch, Settings, is_stopping
from leakfree_envs.relaunching.progress import Progress

COUNT_VARIABLE = "LEAKFREE_RELAUNCHES"
GAVE_UP = 2  # not the program's 75, on which a scheduler would start the loop again

_CLOCK_SKEW = 2.0  # seconds by which a file server may be ahead


class CannotStart(Exception):
    def __init__(self, error: OSError) -> None:
        self.error = error


def supervise(settings: Settings) -> int:
    """The run's status, or a signal's negative. It returns here and in the fork that works."""
    if settings.signal:  # a shell's `&` has SIGINT ignored, and the program would inherit that
        signal.signal(settings.signal, signal.SIG_DFL)
    if relay := fork_under_relay():
        while relay.wait(3600):
            pass
        end_descendants(settings.grace)
        return relay.exit_status or 0
    return _Run(settings).to_its_end()


class _Run:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._tell = settings, settings.tell
        self._signals = signal_pipe()
        self._progress = Progress(settings.max_relaunches)
        self._began = time.monotonic()
        self._relaunches = 0
        self._last: Launch | None = None
        self._last_ran = (0.0, 0.0)  # from and to, by the clock of files
        self._grown, self._grown_in, self._lost = 0, 0.0, 0.0

    def to_its_end(self) -> int:
        given = self._settings.max_memory
        if given and (budget := fit(0, 0, memory_room(), given)).size < given:
            self._tell(wording.too_much(given, budget))
        while True:
            launch = self._launch()
            if (status := self._status_after(launch)) is not None:
                self._sum_up(launch)
                return status
            self._relaunches, self._last = self._relaunches + 1, launch

    def _launch(self) -> Launch:
        channel, last, began = link.ToProgram(), self._last, time.time()
        variables = {COUNT_VARIABLE: str(self._relaunches), link.ADDRESS_VARIABLE: channel.address}
        if last and not last.statuses:
            since, until = self._last_ran
            variables[resuming.VARIABLE] = f"{channel.address} {since} {until + _CLOCK_SKEW}"
        memory = last.stop_memory if last else None
        try:
            launch = Launch(self._settings, variables, channel, self._signals, memory, not last)
        except OSError as error:
            raise CannotStart(error) from None
        launch.run()
        self._last_ran = began, time.time()
        grown, seconds = launch.gauge.memory.growth.recent
        self._grown, self._grown_in = self._grown + grown, self._grown_in + seconds
        if last:
            self._lost += max(_work_began(launch) - _work_ended(last), 0)
        return launch

    def _status_after(self, launch: Launch) -> int | None:
        """None if it is to be launched again."""
        if launch.ending is not None:
            return -launch.ending if launch.was_spared else launch.exit_status
        if not (ending := _interruption(launch)):
            return launch.exit_status
        measure = launch.full or launch.gauge.memory
        size = measure.size if launch.full and not launch.killed_because else launch.gauge.peak
        life = wording.life(launch.ended - launch.began, measure, size, ending)
        if obstacle := self._progress.obstacle(launch, self._relaunches):
            self._tell(f"{life}.")
            self._tell(f"the run ends here: {obstacle}.")
            return (
                launch.exit_status if ending in (wording.BY_THE_KERNEL, wording.FAILED) else GAVE_UP
            )
        # A signal that came while nothing was running.
        if late := next(filter(is_stopping, self._signals.take()), None):
            return -late
        if os.getppid() != self._settings.keeper:
            return -signal.SIGTERM
        doubt = f" But {self._progress.doubt}." if self._progress.doubts == 1 else ""
        self._tell(f"relaunch {self._relaunches + 1}: {life}.{doubt}")
        if ending in (wording.BY_THE_KERNEL, wording.AT_THE_LIMIT):
            self._lower_the_budget(launch)
        return None

    def _lower_the_budget(self, launch: Launch) -> None:
        """Some limit was nearer than it seemed. A program that had hardly grown teaches nothing."""
        start, peak = launch.gauge.memory.growth.start, launch.gauge.peak
        if peak > 1.25 * start:
            ceiling = start + 0.75 * (peak - start)
            self._settings = dataclasses.replace(self._settings, ceiling=ceiling)

    def _sum_up(self, launch: Launch) -> None:
        if self._relaunches:
            seconds, pace = time.monotonic() - self._began, self._grown / max(self._grown_in, 1e-3)
            command = self._settings.command
            for line in wording.summary(command, self._relaunches, seconds, pace, self._lost):
                self._tell(line)
        else:
            self._tell(wording.no_relaunch(launch.gauge))


def _interruption(launch: Launch) -> str:
    """How it ended, unless that was by itself."""
    if launch.killed_because:
        return launch.killed_because
    if launch.asked_at is not None and any(status.has_stopped for status in launch.statuses):
        return "saved and stopped"
    if launch.was_killed_for_memory:
        return wording.BY_THE_KERNEL
    # One that finished before its next offer never heard the request.
    if launch.was_signalled or (launch.asked_at is not None and launch.exit_status):
        return "stopped" if launch.was_signalled else wording.FAILED
    return ""


def _work_began(launch: Launch) -> float:
    moments = (status.began_at for status in launch.statuses)
    return min(moments, default=launch.link.words.get(resuming.HAS_READ, launch.began))


def _work_ended(launch: Launch) -> float:
    """Whatever it did after that is lost, or was saving."""
    moments = (status.saved_at or status.began_at for status in launch.statuses)
    return max(moments, default=launch.asked_at or launch.began)
