"""One env's life across many workers: when to replace one, and what to do when one is lost."""

import collections
import itertools
import logging
import os
from collections.abc import Callable
from typing import Any, SupportsFloat

from gymnasium.error import ClosedEnvironmentError, ResetNeeded

from leakfree_envs.processes.worker_process import WorkerLost, WorkerProcess
from leakfree_envs.recycling.budget import Budget
from leakfree_envs.recycling.checkpoints import Checkpoint
from leakfree_envs.recycling.errors import WorkerError
from leakfree_envs.recycling.generators import GLOBALS, Draws, TrainersSeeds
from leakfree_envs.recycling.journal import CannotResume, Journal
from leakfree_envs.recycling.packing import flatten, unflatten
from leakfree_envs.recycling.phase import CAN_STEP, HAS_ENDED, HAS_LOSS_TO_REPORT, UNDER_WAY, Phase
from leakfree_envs.recycling.settings import Settings
from leakfree_envs.recycling.stats import RecyclingStats
from leakfree_envs.recycling.tasks import Task
from leakfree_envs.recycling.workers import MOST_LEAVING, Workers

Info = dict[str, Any]
Transition = tuple[Any, SupportsFloat, bool, bool, Info]

_log = logging.getLogger("leakfree_envs.recycling")


class Supervisor:
    """Whatever talks to a worker is a task; see `tasks`."""

    def __init__(
        self, name: str, workers: Workers, settings: Settings, seeds: TrainersSeeds, share: float
    ) -> None:
        self.name = name
        self.observation: Any = None  # the latest, which a lost episode ends with
        self.carried: Checkpoint = {}
        self.closed = False  # no phase: another thread may set it in the middle of any
        self._workers = workers
        self._settings = settings
        self._seeds = seeds
        self._budget = self._first_budget = Budget(settings, share)
        self._journal: Journal | None = None
        self._counts: collections.Counter[str] = collections.Counter()
        self._last_options: Info | None = None
        self._phase = Phase.NEW
        self._failure = ""  # what the episode was last lost to
        self._draws = Draws()
        self._failures_in_a_row = 0
        self._owner = os.getpid()

    @property
    def has_worker(self) -> bool:
        return self._workers.active is not None

    @property
    def episode_ended(self) -> bool:
        return self._phase in HAS_ENDED

    def stats(self) -> RecyclingStats:
        worker = self._workers.active
        return RecyclingStats(**self._counts, memory=worker.memory() if worker else 0)

    def start(self) -> Task[dict[str, Any]]:
        """Start the first worker. Returns the attributes that are mirrored in the trainer."""
        description: dict[str, Any] = yield from self.request("describe", self._settings.resume)
        assert self._workers.active is not None
        self._seeds.leave_alone(self.carried)
        self._begin_journal()
        self._budget = self._first_budget
        self._budget.check_starting_size(self._workers.active, "once its env is made")
        return description

    def reset(self, seed: int | None = None, options: Info | None = None) -> Task[tuple[Any, Info]]:
        self.check_usable()
        seeds = self._seeds.derive(seed) if seed is not None or self._phase is Phase.NEW else {}
        yield from self._end_episode()
        for crashes in itertools.count(1):
            worker = yield from self._worker()
            try:
                self.carried.update(seeds)
                request = ("reset", seed, options, seeds)
                worker.send(request, self._settings.reset_timeout, by_name=options is None)
                yield
                before = dict(self.carried)
                observation, info = self._result(worker, "reset")
                break
            except WorkerLost as cause:
                if crashes > 1:  # perhaps it is this very episode that the simulator can't load
                    self._draws.abandon()
                    self._journal, seeds = None, {}
                yield from self._recover(worker, f"{cause} during reset")
        self.observation, self._last_options = unflatten(observation), options
        self._phase = Phase.PLAYING
        self._draws.note_reset(before, self.carried)
        self._budget.episodes += 1
        if self._budget.episodes > 1:
            self._failures_in_a_row = 0
        elif self._budget is self._first_budget:
            self._budget.check_starting_size(worker, "after its first reset")
        self._workers.clear_away(leave=MOST_LEAVING)
        self.prewarm()
        return self.observation, info

    def step(self, action: Any) -> Task[Transition]:
        self.check_usable()
        while self._phase not in HAS_LOSS_TO_REPORT:
            worker = self._workers.active
            if worker is None or self._phase not in CAN_STEP:
                raise ResetNeeded(f"{self.name}: call reset() before step()")
            try:
                flat = flatten(action)
                by_name = flat[0] is not None or type(action) is int
                worker.send(("step", flat), self._settings.step_timeout, by_name)
                yield
                observation, reward, terminated, truncated, info = self._result(worker, "step")
            except WorkerLost as cause:
                yield from self._recover(worker, f"{cause} during step")
                continue
            self.observation = unflatten(observation)
            self._phase = Phase.PLAYING
            self._failures_in_a_row = 0
            if terminated or truncated:
                self._phase = Phase.ENDED
                self._draws.after_a_loss = False
                if self._journal is not None:
                    self._journal.end_episode(self.carried)
            return self.observation, reward, terminated, truncated, info
        self._phase = Phase.OVER
        return self.observation, 0.0, False, True, {"worker_failure": self._failure}

    def step_and_reset(self, action: Any) -> Task[tuple[Transition, Info | None]]:
        """A step, and if that ends the episode, the info of the reset that follows at once."""
        if self.episode_ended:  # by another route, or the last call's reset raised
            yield from self.reset()
        transition = yield from self.step(action)
        if not self.episode_ended:
            return transition, None
        _, info = yield from self.reset()
        return transition, info

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Task[Any]:
        """A method of the env, or an attribute that isn't callable."""
        if name == "seed":  # of an env in Gym's old style, which may seed the global generators
            self._seeds.leave_alone(GLOBALS)
        if name == "render" and not (args or kwargs):
            return self.request("render")
        return self.request("call", name, args, kwargs)

    def request(self, name: str, *args: Any) -> Task[Any]:
        """Any other request of a `Host`. If the worker is lost, the next one is asked."""
        self.check_usable()
        about = args[0] if name in ("has", "get", "set", "call") else name
        for tries in itertools.count(1):
            worker = yield from self._worker(reset_first=self._phase is not Phase.NEW)
            try:
                return (yield from self._ask(worker, name, *args))
            except WorkerLost as cause:
                failure = f"{cause} during access to {about!r}"
            yield from self._recover(worker, failure)
            # Twice, because the first worker may have been lost before the call reached it.
            if name in ("call", "render") and tries == 2:
                raise WorkerError(
                    f"{self.name}: two workers were lost in {about!r}, so it is not run again. "
                    f"The second {failure}."
                )

    def prewarm(self) -> None:
        if not self._settings.prewarm or self.closed:
            return
        # One that never got ready is left until it is needed: it may be unable to run beside us.
        spare = self._workers.spare
        if spare is not None and spare.has_ended() and spare.has_answered():
            _log.warning("%s: the spare %s while it waited", self.name, spare.cause_of_death())
            self._workers.dismiss(spare, grace=0)
        self._workers.start_spare()

    def check_usable(self) -> None:
        if self.closed:
            raise ClosedEnvironmentError(f"{self.name} is closed")
        if os.getpid() != self._owner:
            raise RuntimeError(f"{self.name} belongs to another process: make it after the fork")

    def close(self) -> Task[None]:
        """Close the env by request, so that an exception of its close() reaches the caller."""
        worker, self._journal = self._workers.active, None
        if worker is None or worker.busy:
            return
        try:
            worker.send(("close",), self._settings.closing_timeout)
            yield
            self._result(worker, "close")
        except WorkerLost as cause:
            _log.warning("%s: the worker %s during close", self.name, cause)
            self._workers.dismiss(worker, grace=0)

    def _ask(self, worker: WorkerProcess, name: str, *args: Any) -> Task[Any]:
        worker.send((name, *args), self._settings.reset_timeout)
        yield
        return self._result(worker, name)

    def _result(self, worker: WorkerProcess, name: str) -> Any:
        error, result, checkpoint = reply = worker.receive()
        if worker is self._workers.active:
            if self._phase is Phase.RESUMING:
                self._phase = Phase.PLAYING
                self._counts["resumes"] += 1
                _log.info("%s: a new worker has resumed the episode", self.name)
            if self._journal is not None:
                self._journal.record(name, worker.last_request, worker.last_reply, reply)
            if checkpoint is not None:
                self.carried.update(checkpoint)
                self._seeds.note_use(checkpoint)
        if error is not None:
            error.raise_again()
        return result

    def _begin_journal(self) -> None:
        self._journal = Journal(self.carried, self._settings) if self._settings.resume else None

    def _end_episode(self) -> Task[None]:
        """Retire the worker if it has had its time, with its state in safe keeping."""
        while (worker := self._workers.active) is not None:
            cut_short = self._phase in UNDER_WAY
            reason = self._budget.reason_to_replace(worker)
            try:
                if reason is not None or cut_short:
                    yield from self._ask(worker, "checkpoint", reason is not None)
            except WorkerLost as cause:
                yield from self._recover(worker, f"{cause} between episodes")
                continue
            if reason is not None:
                _log.info("%s: replacing the worker, as %s", self.name, reason)
                self._counts["recycles"] += 1
                self._workers.dismiss(worker, self._settings.closing_timeout)
            elif self._journal is not None:
                if cut_short:
                    self._journal.end_episode(self.carried)
                self._journal.begin_episode(self.carried)
            break
        self._phase = self._phase.awaiting_reset()

    def _worker(self, *, reset_first: bool = False) -> Task[WorkerProcess]:
        """The active worker; if there is none, a new one with the carried state."""

        def carry_over(spare: WorkerProcess) -> Task[None]:
            if reset_first:  # most envs can't render or answer questions before that
                yield from self._ask(spare, "reset", None, self._last_options, {})
            if self.carried:
                yield from self._ask(spare, "restore", self.carried)
            if self._draws.are_spent:
                self.carried |= yield from self._ask(spare, "move_on", 0, self._draws.spared)
                self._draws = Draws(after_a_loss=True)
            self._begin_journal()

        while self._workers.active is None:
            yield from self._try_spare(carry_over, "start-up")
        return self._workers.active

    def _try_spare(self, prepare: Callable[[WorkerProcess], Task[None]], doing: str) -> Task[None]:
        """Make the spare the active worker, unless it is lost on the way."""
        prewarmed = self._workers.spare is not None
        if not prewarmed:  # its predecessor may hold a port or a licence
            yield
            self._workers.clear_away(leave=0)
        self.check_usable()
        spare, moment = self._workers.start_spare(), "start-up"
        self._counts["workers_started"] += 1
        try:
            yield
            if (error := spare.receive()[0]) is not None:
                if not prewarmed:
                    error.raise_again()
                message = (
                    "%s: the spare could not start (%s). If only one can run, pass prewarm=False"
                )
                _log.warning(message, self.name, error.summary)
                self._workers.dismiss(spare, grace=0)
                return
            moment = doing
            yield from prepare(spare)
            self._budget = Budget(self._settings)
            self._budget.open(spare)
            self._workers.promote_spare()
        except WorkerLost as cause:
            self._lose(spare, f"{cause} during {moment}")
        except BaseException:
            self._workers.dismiss(spare, 0 if spare.busy else self._settings.closing_timeout)
            raise

    def _recover(self, worker: WorkerProcess, cause: str) -> Task[None]:
        """Count the episode as lost, until a new worker has replayed it."""
        journal, self._journal = self._journal, None
        before, spent_before = self._phase, self._draws.are_spent
        self._lose(worker, cause)
        if not journal:
            return

        def replay(spare: WorkerProcess) -> Task[None]:
            self.carried.update((yield from journal.replay(spare, self.observation)))

        journal.note_death()
        try:
            while self._workers.active is None:
                journal.check_replayable()
                yield from self._try_spare(replay, "replay")
        except CannotResume as reason:
            if before in UNDER_WAY:
                self._failure += f", and the episode can't be resumed: {reason}"
                _log.warning("%s: the episode can't be resumed: %s", self.name, reason)
            return
        self._journal, self._draws.are_spent = journal, spent_before
        if before in CAN_STEP:
            self._phase, self._budget.episodes = self._phase.after_replay(), 1
        self.prewarm()

    def _lose(self, worker: WorkerProcess, cause: str) -> None:
        self.check_usable()  # a signal handler or a thread may have closed us during the wait
        failure = f"the worker {cause}"
        _log.warning("%s: %s", self.name, failure)
        if self._phase in CAN_STEP:
            self._phase, self._failure = self._phase.after_loss(), failure
        if worker is self._workers.active and self._phase is Phase.LOST:
            self._draws.are_spent = True
        self._workers.dismiss(worker, grace=0)
        self._counts["failures"] += 1
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= self._settings.max_failures:
            count, self._failures_in_a_row = self._failures_in_a_row, 0
            raise WorkerError(
                f"{self.name} is in a crash loop: {count} workers in a row failed with no "
                f"successful step between them. The last one {cause}."
            ) from None
