"""The processes behind one env: the worker at work, its spare, and those on their way out."""

from leakfree_envs.recycling.blueprint import Blueprint
from leakfree_envs.recycling.keeper import BRIEF_GRACE
from leakfree_envs.recycling.launcher import Launcher
from leakfree_envs.recycling.process import WorkerProcess
from leakfree_envs.recycling.settings import Settings


class Crew:
    """Owns every process from its start until it has been waited for."""

    def __init__(self, blueprint: Blueprint, launcher: Launcher, settings: Settings) -> None:
        self.active: WorkerProcess | None = None
        self.spare: WorkerProcess | None = None
        self._leaving: list[WorkerProcess] = []
        self._blueprint = blueprint
        self._launcher = launcher
        self._settings = settings

    def start_spare(self) -> WorkerProcess:
        """The spare, which is making its env or has made it. That reply is still unread."""
        if self.spare is None:
            self.spare = WorkerProcess(self._launcher)
            self.spare.send(("build", self._blueprint), self._settings.reset_timeout)
        return self.spare

    def promote_spare(self) -> None:
        self.active, self.spare = self.spare, None

    def dismiss(self, worker: WorkerProcess, grace: float) -> None:
        self._leaving.append(worker)
        if worker is self.active:
            self.active = None
        if worker is self.spare:
            self.spare = None
        worker.dismiss(grace)

    def clear_away(self, *, wait: bool) -> None:
        """Release the dismissed workers that have ended, or wait for all of them."""
        for worker in self._leaving.copy():
            if wait or worker.has_ended():
                worker.release()
                self._leaving.remove(worker)

    def dismiss_all(self) -> None:
        # Nobody needs a request that was interrupted, or a spare that is still starting.
        for worker in (self.active, self.spare):
            if worker is not None:
                idle = not worker.busy or worker.has_answered()
                self.dismiss(worker, self._settings.closing_timeout if idle else BRIEF_GRACE)
