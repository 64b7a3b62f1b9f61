"""In the trainer: all that is kept in step with an env's worker, whichever that is."""

import logging
from collections.abc import Sequence
from typing import Any

from leakfree_envs.processes.worker_process import WorkerProcess
from leakfree_envs.recycling import log_relay
from leakfree_envs.recycling.hosts import LENDING
from leakfree_envs.recycling.loans import Statement, TrainersLedger
from leakfree_envs.recycling.messages import News, merge
from leakfree_envs.recycling.state.checkpoints import Checkpoint
from leakfree_envs.recycling.state.env_state import GENERATOR
from leakfree_envs.recycling.state.loading import Line
from leakfree_envs.recycling.streams import SharedStreams
from leakfree_envs.recycling.tasks import Task

_log = logging.getLogger("leakfree_envs.recycling")


class Liaison:
    """Attributes:
    carried: The latest checkpoint.
    before_call: The one before a method call in mid-episode, until a step has followed.
    has_new_spaces: The env has replaced one, since this was last set to False.
    reset_drew, loaded: As the latest news had it.
    """

    def __init__(
        self, name: str, streams: SharedStreams, ledger: TrainersLedger, said: set[str]
    ) -> None:
        self.name, self.streams, self.ledger = name, streams, ledger
        self.carried: Checkpoint = {}
        self.has_new_spaces = self.reset_drew = False
        self.loaded: frozenset[Line] = frozenset()
        self._said = said
        self.before_call: Checkpoint | None = None

    @property
    def native_files(self) -> list[str]:
        paths: list[str] = self.carried.get("native files", [])
        return paths

    @property
    def works_alone(self) -> bool:
        """Whether a second worker's factory could disturb the files of the one at work."""
        return bool(self.native_files or self.carried.get("makes drafts"))

    def send(
        self,
        worker: WorkerProcess,
        request: tuple[Any, ...],
        timeout: float | None,
        *,
        by_name: bool = False,
        values: Sequence[Any] | None = None,
    ) -> None:
        name, *args = request
        if name == "step" and not self.streams.are_shared and self.ledger.is_empty:
            return worker.send((name, None, *args), timeout, by_name)
        # The first request finds the generators as the factory has left them.
        generators = {} if name == "describe" else self.streams.for_request()
        statement = self.ledger.statement(values, name)
        enclosures = (
            (generators, statement and tuple(statement)) if generators or statement else None
        )
        return worker.send((name, enclosures, *args), timeout, by_name or values is not None)

    def undo_last_call(self) -> bool:
        """If it came just before a fatal step. It may be the cause, and would kill every worker."""
        if self.before_call is not None:
            kept: Checkpoint = {
                name: self.carried[name] for name in ("hooks", "routes") if name in self.carried
            }
            self.carried = {**self.before_call, **kept}
        return self.before_call is not None

    def hear(self, name: str, result: Any, news: News) -> Any:
        """Returns the result of the request, which may be a loan."""
        if update := news.get("update"):
            merge(self.carried, update)
            if GENERATOR + "torch" in update:
                self.streams.note_torch()
            if paths := update.get("native files"):
                reason = "is written by native code, so a copy is kept of what each worker wrote"
                self._warn(dict.fromkeys(paths, reason))
        if "draws" in news:
            self.streams.note_draws(news["draws"], by_factory=name == "describe")
        if "log" in news:
            log_relay.deliver(news["log"])
        if "notes" in news:
            self._warn(news["notes"])
        self.has_new_spaces |= "has_new_spaces" in news
        self.reset_drew, self.loaded = "reset_drew" in news, news.get("loaded", frozenset())
        if "statement" in news:
            values = self.ledger.receive(Statement(*news["statement"]))
            return values[0] if name in LENDING else result
        return result

    def prepare(
        self,
        spare: WorkerProcess,
        request: tuple[Any, ...],
        state: Checkpoint,
        timeout: float | None,
    ) -> Task[None]:
        """A request that is not the trainer's own. The spare's updates go to `state`."""
        spare.send(request, timeout)
        yield
        error, _, news = spare.receive()
        if error is not None:
            error.raise_again()
        merge(state, news.get("update", {}))
        self._warn(news.get("notes", {}))

    def begin_with(self, state: Checkpoint) -> None:
        """A new worker has taken over."""
        self.carried = state
        self.streams.note_new_worker()

    def _warn(self, notes: dict[str, str]) -> None:
        if new := sorted(notes.keys() - self._said):
            self._said.update(new)
            _log.warning(
                "%s: this stays behind when the worker is replaced: %s. If episodes depend on it,"
                " carry what they need with save_state and load_state.",
                self.name,
                "; ".join(f"{name} {notes[name]}" for name in new),
            )
