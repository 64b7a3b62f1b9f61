"""One env's life across many workers: when to replace one, and what to do when one is lost."""

import collections
import itertools
import logging
import os
import secrets
from collections.abc import Callable, Sequence
from typing import Any, SupportsFloat

from gymnasium.error import ClosedEnvironmentError, ResetNeeded

from leakfree_envs.processes.pickling import dumps
from leakfree_envs.processes.randomness import LIBRARIES
from leakfree_envs.processes.worker_process import WorkerLost, WorkerProcess
from leakfree_envs.recycling import native_files
from leakfree_envs.recycling.budget import Budget
from leakfree_envs.recycling.errors import WorkerError
from leakfree_envs.recycling.fitting import Claim
from leakfree_envs.recycling.hosts import LENDING
from leakfree_envs.recycling.journal import CannotResume, Journal
from leakfree_envs.recycling.liaison import Liaison
from leakfree_envs.recycling.messages import ONLY_WHOLE_AT_HAND_OVER
from leakfree_envs.recycling.packing import flatten, unflatten
from leakfree_envs.recycling.phase import CAN_STEP, HAS_ENDED, HAS_LOSS_TO_REPORT, UNDER_WAY, Phase
from leakfree_envs.recycling.state.checkpoints import Checkpoint
from leakfree_envs.recycling.state.loading import REHEARSALS, Rehearsal, with_rehearsal
from leakfree_envs.recycling.stats import RecyclingStats
from leakfree_envs.recycling.streams import Draws
from leakfree_envs.recycling.tasks import Task
from leakfree_envs.recycling.workers import MOST_LEAVING, Workers

Info = dict[str, Any]
Transition = tuple[Any, SupportsFloat, bool, bool, Info]

_log = logging.getLogger("leakfree_envs.recycling")


class Supervisor:
    """Whatever talks to a worker is a task; see `tasks`."""

    def __init__(
        self,
        workers: Workers,
        liaison: Liaison,
        claim: Claim,
        share: float,
        refit: Callable[[], None],
    ) -> None:
        self.name = liaison.name
        self.observation: Any = None  # the latest, which a lost episode ends with
        self.liaison, self.claim = liaison, claim
        self.closed = False  # no phase: another thread may set it in the middle of any
        self._workers = workers
        self._settings = claim.settings
        self._refit = refit
        self._budget = self._first_budget = Budget(claim, share)
        self._journal: Journal | None = None
        self._counts: collections.Counter[str] = collections.Counter()
        self._was_lost = False  # the last worker, so that its checkpoint may be behind
        self._before_episode: Checkpoint = {}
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

    @property
    def has_reported_a_loss(self) -> bool:
        """Whether the latest step was no step of the env's, but the end of a lost episode."""
        return self._phase is Phase.OVER

    def stats(self) -> RecyclingStats:
        worker = self._workers.active
        return RecyclingStats(**self._counts, memory=worker.memory() if worker else 0)

    def start(self) -> Task[dict[str, Any]]:
        """Start the first worker. Returns the attributes that are mirrored in the trainer."""
        description: dict[str, Any] = yield from self.request("describe")
        assert self._workers.active is not None
        self._begin_journal()
        self._budget = self._first_budget
        self._budget.check_starting_size(self._workers.active, "once its env is made")
        return description

    def start_from(self, state: Checkpoint) -> Task[None]:
        """Give up the first worker, for one that has another env's state."""
        yield from self.request("hand_over", self.claim.room)
        assert self._workers.active is not None
        self._workers.dismiss(self._workers.active, self._settings.closing_timeout)
        self.liaison.carried, self._journal = state, None

    def reset(
        self, seed: int | None = None, options: Info | None = None, *, is_automatic: bool = False
    ) -> Task[tuple[Any, Info]]:
        self.check_usable()
        liaison, entropy = self.liaison, secrets.randbits(63)
        liaison.streams.prepare_reset(seed, is_automatic)
        yield from self._end_episode()
        follows_a_loss = self._was_lost and not self.has_worker
        for crashes in itertools.count(1):
            worker = yield from self._worker()
            before = dict(liaison.carried)
            try:
                if is_first := REHEARSALS not in liaison.carried:
                    yield from self._ask(worker, "checkpoint", self._budget.room, True)
                    before = dict(liaison.carried)
                request = ("reset", seed, options, entropy, self._budget.room)
                liaison.send(worker, request, self._settings.reset_timeout, by_name=options is None)
                yield
                observation, info = self._result(worker, "reset")
                break
            except WorkerLost as cause:
                if crashes > 1:  # perhaps it is this very episode that the simulator can't load
                    self._draws.abandon()
                    self._journal, entropy = None, secrets.randbits(63)
                yield from self._recover(worker, f"{cause} during reset")
            except Exception as error:
                if not (follows_a_loss and options is None and self._before_episode):
                    raise
                # A wrapper may refuse to leave an episode that it has not seen end.
                _log.warning("%s: going back to before the lost episode: %r", self.name, error)
                self._workers.dismiss(worker, grace=0)
                liaison.carried, follows_a_loss = self._before_episode, False
                self._draws.abandon()
        self._before_episode = before
        if is_first or liaison.loaded:
            past = Rehearsal(dict(before), dumps((seed, options, entropy)), liaison.loaded)
            liaison.carried[REHEARSALS] = with_rehearsal(before.get(REHEARSALS, []), past)
        self.observation = unflatten(observation)
        self._phase = Phase.PLAYING
        self._draws.note_reset(liaison.reset_drew)
        self._budget.episodes += 1
        if self._budget.episodes > 1:
            self._failures_in_a_row = 0
        elif self._budget is self._first_budget:
            self._budget.check_starting_size(worker, "after its first reset")
            self._refit()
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
                self.liaison.send(
                    worker, ("step", flat), self._settings.step_timeout, by_name=by_name
                )
                yield
                observation, reward, terminated, truncated, info = self._result(worker, "step")
            except WorkerLost as cause:
                is_undone = not worker.died_waiting and self.liaison.undo_last_call()
                remark = ", just after a method call, which is undone with the episode" * is_undone
                yield from self._recover(worker, f"{cause} during step", remark)
                continue
            self.observation = unflatten(observation)
            self._phase = Phase.PLAYING
            self._failures_in_a_row = 0
            if terminated or truncated:
                self._phase = Phase.ENDED
                self._draws.after_a_loss = False
                if self._journal is not None:
                    self._journal.end_episode(self.liaison.carried)
            return self.observation, reward, terminated, truncated, info
        self._phase = Phase.OVER
        return self.observation, 0.0, False, True, {"worker_failure": self._failure}

    def step_and_reset(self, action: Any) -> Task[tuple[Transition, Info | None]]:
        """A step, and if that ends the episode, the info of the reset that follows at once."""
        if self.episode_ended:  # by another route, or the last call's reset raised
            yield from self.reset(is_automatic=True)
        transition = yield from self.step(action)
        if not self.episode_ended:
            return transition, None
        _, info = yield from self.reset(is_automatic=True)
        return transition, info

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Task[Any]:
        """A method of the env, or an attribute that isn't callable."""
        if name == "seed":  # of an env in Gym's old style, which may seed the global generators
            self.liaison.streams.leave_alone()
        if name == "render" and not (args or kwargs):
            return self.request("render")
        return self.request("call", name, values=(args, kwargs))

    def request(self, name: str, *args: Any, values: Sequence[Any] = ()) -> Task[Any]:
        """Any other request of a `Host`, whose last arguments are loans of the `values`.

        If the worker is lost, the next one is asked.
        """
        self.check_usable()
        about = args[0] if name in ("has", *LENDING) else name
        for tries in itertools.count(1):
            worker = yield from self._worker()
            try:
                return (yield from self._ask(worker, name, *args, values=values))
            except WorkerLost as cause:
                failure = f"{cause} during access to {about!r}"
            yield from self._recover(worker, failure)
            # Twice, because the first worker may have been lost before the call reached it.
            if name in ("call", "use", "render") and tries == 2:
                raise WorkerError(
                    f"{self.name}: two workers were lost in {about!r}, so it is not run again. "
                    f"The second {failure}."
                )

    def prewarm(self) -> None:
        if not self._settings.prewarm or self.closed or self.liaison.works_alone:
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
        if worker is not None and worker.busy:
            return
        if worker is not None and (yield from self._close(worker)):
            return
        if REHEARSALS in self.liaison.carried:  # its wrappers may have files to finish
            self._workers.clear_away(leave=MOST_LEAVING if self._workers.spare else 0)
            copies = native_files.copy_aside(self.liaison.native_files)
            yield from self._close(self._workers.start_spare(), dict(self.liaison.carried))
            native_files.drop_needless(copies)

    def drop_checkpoints(self) -> None:
        """They may hold files open."""
        self.liaison.carried, self.liaison.before_call, self._before_episode = {}, None, {}

    def _close(self, worker: WorkerProcess, state: Checkpoint | None = None) -> Task[bool]:
        """Whether the request reached it. A spare is first given the `state`."""
        try:
            if state is not None:
                yield
                if worker.receive()[0] is not None:
                    return False
                yield from self._restore(worker, state)
                yield from self._take_over(worker, state)
            self.liaison.send(worker, ("close",), self._settings.closing_timeout)
            yield
            self._result(worker, "close")
        except WorkerLost as cause:
            _log.warning("%s: the worker %s during close", self.name, cause)
            self._workers.dismiss(worker, grace=0)
            return not worker.died_waiting
        return True

    def _ask(
        self, worker: WorkerProcess, name: str, *args: Any, values: Sequence[Any] = ()
    ) -> Task[Any]:
        lent = values if name in LENDING else None
        self.liaison.send(worker, (name, *args), self._settings.reset_timeout, values=lent)
        yield
        return self._result(worker, name)

    def _result(self, worker: WorkerProcess, name: str) -> Any:
        error, result, news = reply = worker.receive()
        if name in ("step", "reset", "set"):
            self.liaison.before_call = None
        else:
            worker.trim()
        if name == "call" and self._phase in UNDER_WAY:
            self.liaison.before_call = dict(self.liaison.carried)
        if news or name == "reset":
            result = self.liaison.hear(name, result, news)
        if worker is self._workers.active:
            if self._phase is Phase.RESUMING:
                self._phase = Phase.PLAYING
                self._counts["resumes"] += 1
                _log.info("%s: a new worker has resumed the episode", self.name)
            if self._journal is not None:
                self._journal.record(name, worker.last_request, worker.last_reply, reply)
        if error is not None:
            error.raise_again()
        return result

    def _begin_journal(self) -> None:
        resume = self._settings.resume
        self._journal = Journal(self.liaison.carried, self._settings) if resume else None

    def _restore(self, spare: WorkerProcess, state: Checkpoint) -> Task[None]:
        """`state` becomes the spare's own checkpoint of it."""
        generation = self._counts["workers_started"]
        request = ("restore", None, state, generation, self._was_lost, self.claim.room)
        yield from self.liaison.prepare(spare, request, state, self._settings.reset_timeout)

    def _end_episode(self) -> Task[None]:
        """Retire the worker if it has had its time, with its state in safe keeping."""
        while (worker := self._workers.active) is not None:
            cut_short = self._phase in UNDER_WAY
            reason = self._budget.reason_to_replace(worker)
            is_lacking = self._settings.resume and ONLY_WHOLE_AT_HAND_OVER in self.liaison.carried
            try:
                if reason is not None or is_lacking:
                    yield from self._ask(worker, "hand_over", self._budget.room)
                elif cut_short:
                    yield from self._ask(worker, "checkpoint", self._budget.room, False)
            except WorkerLost as cause:
                yield from self._recover(worker, f"{cause} between episodes")
                continue
            if reason is not None:
                _log.info("%s: replacing the worker, as %s", self.name, reason)
                self._counts["recycles"] += 1
                self._workers.dismiss(worker, self._settings.closing_timeout)
            elif self._journal is not None:
                if cut_short or is_lacking:
                    self._journal.end_episode(self.liaison.carried)
                self._journal.begin_episode(self.liaison.carried)
            break
        self._phase = self._phase.awaiting_reset()

    def _worker(self) -> Task[WorkerProcess]:
        """The active worker; if there is none, a new one with the carried state."""
        liaison = self.liaison

        def carry_over(spare: WorkerProcess) -> Task[None]:
            if state := dict(liaison.carried):
                yield from self._restore(spare, state)
                yield from self._take_over(spare, state)
            if self._draws.are_spent:
                # The trainer has the very state that a shared stream had reached.
                is_stuck = self._draws.is_abandoned or not liaison.streams.are_shared
                yield from self._ask(
                    spare, "move_on", self._draws.spares_np_random, LIBRARIES * is_stuck
                )
                self._draws = Draws(after_a_loss=True)
            self._begin_journal()

        while self._workers.active is None:
            yield from self._try_spare(carry_over, "start-up")
        return self._workers.active

    def _take_over(self, spare: WorkerProcess, state: Checkpoint) -> Task[None]:
        yield from self.liaison.prepare(
            spare, ("take_over", None), state, self._settings.reset_timeout
        )
        self.liaison.begin_with(state)
        self._was_lost = False

    def _try_spare(self, prepare: Callable[[WorkerProcess], Task[None]], doing: str) -> Task[None]:
        """Make the spare the active worker, unless it is lost on the way."""
        prewarmed = self._workers.spare is not None
        if not prewarmed or self.liaison.works_alone:  # the last may hold a port or a file
            yield
            self._workers.clear_away(leave=0)
        copies = native_files.copy_aside(self.liaison.native_files)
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
            self._budget = Budget(self.claim)
            self._budget.open(spare)
            self._workers.promote_spare()
            native_files.drop_needless(copies)
        except WorkerLost as cause:
            self._lose(spare, f"{cause} during {moment}")
        except BaseException:
            self._workers.dismiss(spare, 0 if spare.busy else self._settings.closing_timeout)
            raise

    def _recover(self, worker: WorkerProcess, cause: str, remark: str = "") -> Task[None]:
        """Count the episode as lost, until a new worker has replayed it."""
        journal, self._journal = self._journal, None
        before, spent_before = self._phase, self._draws.are_spent
        self._lose(worker, cause, remark * (not journal))
        if not journal:
            return

        def replay(spare: WorkerProcess) -> Task[None]:
            state = journal.start
            yield from self._restore(spare, state)
            yield from journal.replay(spare, state, self.observation)
            if REHEARSALS in self.liaison.carried:
                state[REHEARSALS] = self.liaison.carried[REHEARSALS]
            yield from self._take_over(spare, state)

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

    def _lose(self, worker: WorkerProcess, cause: str, remark: str = "") -> None:
        self.check_usable()  # a signal handler or a thread may have closed us during the wait
        failure = f"the worker {cause}"
        _log.warning("%s: %s%s", self.name, failure, remark)
        if self._phase in CAN_STEP:
            self._phase, self._failure = self._phase.after_loss(), failure
        if worker is self._workers.active and self._phase is Phase.LOST:
            self._draws.are_spent = True
        self._workers.dismiss(worker, grace=0)
        self._was_lost = True
        self._counts["failures"] += 1
        self._failures_in_a_row += 1
        if self._failures_in_a_row >= self._settings.max_failures:
            count, self._failures_in_a_row = self._failures_in_a_row, 0
            raise WorkerError(
                f"{self.name} is in a crash loop: {count} workers in a row failed with no "
                f"successful step between them. The last one {cause}."
            ) from None
