"""One env's life across many workers: when to replace one, and what to do when one is lost."""

import logging
import os
from typing import Any, SupportsFloat

from gymnasium.error import ClosedEnvironmentError, ResetNeeded

from leakfree_envs.recycling.budget import Budget
from leakfree_envs.recycling.carrying import Checkpoint
from leakfree_envs.recycling.crew import Crew
from leakfree_envs.recycling.errors import WorkerError, WorkerLost
from leakfree_envs.recycling.packing import flatten, unflatten
from leakfree_envs.recycling.process import WorkerProcess
from leakfree_envs.recycling.settings import Settings
from leakfree_envs.recycling.tasks import Task

Info = dict[str, Any]
Transition = tuple[Any, SupportsFloat, bool, bool, Info]

_log = logging.getLogger("leakfree_envs.recycling")


class Supervisor:
    """Whatever talks to a worker is a task; see `tasks`."""

    def __init__(self, name: str, crew: Crew, settings: Settings, first_share: float) -> None:
        self.name = name
        self.observation: Any = None  # the latest, which a lost episode ends with
        self.episode_ended = False
        self._crew = crew
        self._settings = settings
        self._budget = self._first_budget = Budget(settings, first_share)
        self._carried: Checkpoint = {}
        self._last_options: Info | None = None
        self._has_reset = False
        self._can_step = False  # the active worker has been reset for the caller
        self._lost_to: str | None = None  # the failure that the next step must report
        self._failures_in_a_row = 0
        self._closed = False
        self._owner = os.getpid()

    def start(self) -> Task[dict[str, Any]]:
        """Start the first worker. Returns the attributes that are mirrored in the trainer."""
        description: dict[str, Any] = yield from self.request("describe")
        assert self._crew.active is not None
        self._budget = self._first_budget
        self._budget.check_starting_size(self._crew.active.memory(), "once its env is made")
        return description

    def reset(self, seed: int | None = None, options: Info | None = None) -> Task[tuple[Any, Info]]:
        self.check_usable()
        yield from self._end_episode()
        crashes = 0
        while True:
            worker = yield from self._worker()
            try:
                if crashes > 1:  # perhaps it is this very episode that the simulator can't load
                    yield from self._ask(worker, "skip_draws", crashes)
                request = ("reset", seed, options)
                worker.send(request, self._settings.reset_timeout, by_name=options is None)
                yield
                observation, info = self._result(worker)
                break
            except WorkerLost as cause:
                crashes += 1
                self._lose(worker, f"{cause} during reset")
        self.observation, self._last_options, self._lost_to = unflatten(observation), options, None
        self._has_reset = self._can_step = True
        self.episode_ended = False
        self._budget.episodes += 1
        if self._budget.episodes > 1:
            self._failures_in_a_row = 0
        elif self._budget is self._first_budget:
            self._budget.check_starting_size(worker.memory(), "after its first reset")
        self._crew.clear_away(wait=False)
        self.prewarm()
        return self.observation, info

    def step(self, action: Any) -> Task[Transition]:
        self.check_usable()
        worker = self._crew.active
        if self._lost_to is None:
            if worker is None or not self._can_step:
                raise ResetNeeded(f"{self.name}: call reset() before step()")
            try:
                flat = flatten(action)
                by_name = flat[0] is not None or type(action) is int
                worker.send(("step", flat), self._settings.step_timeout, by_name)
                yield
                observation, reward, terminated, truncated, info = self._result(worker)
            except WorkerLost as cause:
                self._lose(worker, f"{cause} during step")
            else:
                self.observation = unflatten(observation)
                self.episode_ended = terminated or truncated
                self._failures_in_a_row = 0
                return self.observation, reward, terminated, truncated, info
        failure, self._lost_to, self.episode_ended = self._lost_to, None, True
        return self.observation, 0.0, False, True, {"worker_failure": failure}

    def step_and_reset(self, action: Any) -> Task[tuple[Transition, Info | None]]:
        """A step, and if that ends the episode, the info of the reset that follows at once."""
        if self.episode_ended:  # the last call's reset raised
            yield from self.reset()
        transition = yield from self.step(action)
        if not self.episode_ended:
            return transition, None
        _, info = yield from self.reset()
        return transition, info

    def request(self, name: str, *args: Any) -> Task[Any]:
        """Any other request of `worker.Host`. If the worker is lost, the next one is asked."""
        self.check_usable()
        while True:
            worker = yield from self._worker(reset_first=self._has_reset)
            try:
                return (yield from self._ask(worker, name, *args))
            except WorkerLost as cause:
                about = args[0] if name in ("has", "get", "set", "call") else name
                self._lose(worker, f"{cause} during access to {about!r}")

    def prewarm(self) -> None:
        if not self._settings.prewarm or self._closed:
            return
        # One that never got ready is left until it is needed: it may be unable to run beside us.
        spare = self._crew.spare
        if spare is not None and spare.has_ended() and spare.has_answered():
            _log.warning("%s: the spare %s while it waited", self.name, spare.cause_of_death())
            self._crew.dismiss(spare, grace=0)
        self._crew.start_spare()

    def check_usable(self) -> None:
        if self._closed:
            raise ClosedEnvironmentError(f"{self.name} is closed")
        if os.getpid() != self._owner:
            raise RuntimeError(f"{self.name} belongs to another process: make it after the fork")

    def close(self) -> Task[None]:
        """Close the env by request, so that an exception of its close() reaches the caller."""
        was_closed, self._closed = self._closed, True
        worker = self._crew.active
        if was_closed or worker is None or worker.busy or os.getpid() != self._owner:
            return
        try:
            worker.send(("close",), self._settings.closing_timeout)
            yield
            self._result(worker)
        except WorkerLost as cause:
            _log.warning("%s: the worker %s during close", self.name, cause)
            self._crew.dismiss(worker, grace=0)

    def _ask(self, worker: WorkerProcess, *request: Any) -> Task[Any]:
        worker.send(request, self._settings.reset_timeout)
        yield
        return self._result(worker)

    def _result(self, worker: WorkerProcess) -> Any:
        error, result, checkpoint = worker.receive()
        if checkpoint is not None and worker is self._crew.active:
            self._carried.update(checkpoint)
        if error is not None:
            error.raise_again()
        return result

    def _end_episode(self) -> Task[None]:
        """Retire the worker if it has had its time, with its state in safe keeping."""
        worker, cut_short = self._crew.active, self._can_step and not self.episode_ended
        self._can_step = False
        if worker is None:
            return
        reason = self._budget.reason_to_replace(worker.memory())
        try:
            if reason is not None or cut_short:
                yield from self._ask(worker, "checkpoint", reason is not None)
        except WorkerLost as cause:
            self._lose(worker, f"{cause} between episodes")
            return
        if reason is not None:
            _log.info("%s: replacing the worker, as %s", self.name, reason)
            self._crew.dismiss(worker, self._settings.closing_timeout)

    def _worker(self, *, reset_first: bool = False) -> Task[WorkerProcess]:
        """The active worker; if there is none, a new one with the carried state."""
        while self._crew.active is None:
            prewarmed = self._crew.spare is not None
            if not prewarmed:  # its predecessor may hold a port or a licence
                yield
                self._crew.clear_away(wait=True)
            self.check_usable()
            worker = self._crew.start_spare()
            try:
                yield
                yield from self._break_in(worker, prewarmed, reset_first)
            except WorkerLost as cause:
                self._lose(worker, f"{cause} during start-up")
            except BaseException:
                self._crew.dismiss(
                    worker, grace=0 if worker.busy else self._settings.closing_timeout
                )
                raise
        return self._crew.active

    def _break_in(self, spare: WorkerProcess, prewarmed: bool, reset_first: bool) -> Task[None]:
        try:
            self._result(spare)
        except Exception as error:
            if isinstance(error, WorkerLost) or not prewarmed:
                raise
            message = "%s: the spare could not start (%r). If only one can run, pass prewarm=False"
            _log.warning(message, self.name, error)
            self._crew.dismiss(spare, grace=0)
            return
        if reset_first:  # most envs can't render or answer questions before that
            yield from self._ask(spare, "reset", None, self._last_options)
        if self._carried:
            yield from self._ask(spare, "restore", self._carried)
        # They are right only for the episode that comes next; after a crash they would repeat it.
        self._carried.pop("global generators", None)
        self._budget = Budget(self._settings)
        self._crew.promote_spare()

    def _lose(self, worker: WorkerProcess, cause: str) -> None:
        self.check_usable()  # a signal handler or a thread may have closed us during the wait
        failure = f"the worker {cause}"
        _log.warning("%s: %s", self.name, failure)
        if self._can_step:
            self._can_step, self._lost_to = False, failure
        self._crew.dismiss(worker, grace=0)
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= self._settings.max_failures:
            count, self._failures_in_a_row = self._failures_in_a_row, 0
            raise WorkerError(
                f"{self.name} is in a crash loop: {count} workers in a row failed with no "
                f"successful step between them. The last one {cause}."
            ) from None
