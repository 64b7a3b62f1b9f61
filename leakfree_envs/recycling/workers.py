"""The processes behind one env: the worker at work, its spare, and those on their way out."""

from typing import Any

from leakfree_envs.processes.keeper import BRIEF_GRACE
from leakfree_envs.processes.worker_process import DESCRIPTORS, Launcher, WorkerProcess
from leakfree_envs.recycling.settings import Settings

MOST_LEAVING = 2  # each holds one descriptor


def descriptors_needed(settings: Settings) -> int:
    """The most that one env holds in the trainer."""
    return DESCRIPTORS * (2 if settings.prewarm else 1) + MOST_LEAVING


class Workers:
    """Owns every process from its start until it has been waited for."""

    def __init__(self, build: tuple[Any, ...], launcher: Launcher, settings: Settings) -> None:
        self.active: WorkerProcess | None = None
        self.spare: WorkerProcess | None = None
        self.have_begun = False  # one has made its env, and may have written files
        self._leaving: list[WorkerProcess] = []
        self._build = build
        self._launcher = launcher
        self._settings = settings

    def start_spare(self) -> WorkerProcess:
        """The spare, which is making its env or has made it. That reply is still unread."""
        if self.spare is None:
            self.clear_away(leave=MOST_LEAVING)
            self.spare = WorkerProcess(self._launcher)
            self.spare.send((*self._build, not self.have_begun), self._settings.reset_timeout)
        return self.spare

    def promote_spare(self) -> None:
        self.active, self.spare, self.have_begun = self.spare, None, True

    def dismiss(self, worker: WorkerProcess, grace: float) -> None:
        if worker not in self._leaving:
            self._leaving.append(worker)
        if worker is self.active:
            self.active = None
        if worker is self.spare:
            self.spare = None
        worker.dismiss(grace)

    def clear_away(self, *, leave: int) -> None:
        """Release the dismissed workers that have ended, and wait until at most `leave` remain."""
        for worker in sorted(self._leaving, key=lambda worker: not worker.has_ended()):
            if len(self._leaving) > leave or worker.has_ended():
                worker.release()
                self._leaving = [other for other in self._leaving if other is not worker]

    def interrupt(self) -> None:
        """From any thread: soon end those that the thread at work may be waiting for."""
        for worker in (self.active, self.spare):
            if worker is not None and worker.busy and not worker.has_answered():
                worker.limit_life(BRIEF_GRACE)

    def dismiss_all(self) -> None:
        # Nobody needs a request that was interrupted, or a spare that is still starting.
        for worker in (self.active, self.spare):
            if worker is not None:
                idle = not worker.busy or worker.has_answered()
                self.dismiss(worker, self._settings.closing_timeout if idle else BRIEF_GRACE)
