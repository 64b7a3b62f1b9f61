"""In the trainer: all that is kept in step with an env's worker, whichever that is."""

import logging
from collections.abc import Sequence
from typing import Any

from leakfree_envs.processes.worker_process import WorkerProcess
from leakfree_envs.recycling.hosts import LENDING
from leakfree_envs.recycling.loans import TrainersLedger
from leakfree_envs.recycling.messages import Enclosures, News, merge
from leakfree_envs.recycling.randomness import SharedStreams
from leakfree_envs.recycling.state.checkpoints import Checkpoint
from leakfree_envs.recycling.state.env_state import GENERATOR
from leakfree_envs.recycling.tasks import Task

_log = logging.getLogger("leakfree_envs.recycling")


class Liaison:
    """Attributes:
    carried: The latest checkpoint.
    has_new_spaces: The env has replaced one, since this was last set to False.
    """

    def __init__(
        self, name: str, streams: SharedStreams, ledger: TrainersLedger, said: set[str]
    ) -> None:
        self.name, self.streams, self.ledger = name, streams, ledger
        self.carried: Checkpoint = {}
        self.has_new_spaces = False
        self._said = said
        self._before_call: Checkpoint | None = None

    @property
    def native_files(self) -> list[str]:
        paths: list[str] = self.carried.get("native files", [])
        return paths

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
        # The first request finds the generators as the factory has left them.
        generators = {} if name == "describe" else self.streams.for_request()
        statement = self.ledger.statement(values, is_step=name == "step")
        enclosures = Enclosures(generators, statement) if generators or statement else None
        worker.send((name, enclosures, *args), timeout, by_name)

    def note_answer(self, name: str, *, is_playing: bool) -> None:
        if name == "call" and is_playing:
            self._before_call = dict(self.carried)
        elif name in ("step", "reset", "set"):
            self._before_call = None

    def undo_last_call(self) -> bool:
        """If it came just before a fatal step. It may be the cause, and would kill every worker."""
        if is_suspect := self._before_call is not None:
            kept = {
                name: self.carried[name] for name in ("hooks", "routes") if name in self.carried
            }
            self.carried = {**self._before_call, **kept}
        return is_suspect

    def hear(self, name: str, result: Any, news: News) -> Any:
        """Returns the result of the request, which may be a loan."""
        if news.update:
            merge(self.carried, news.update)
            if GENERATOR + "torch" in news.update:
                self.streams.note_torch()
            if paths := news.update.get("native files"):
                reason = "is written by native code, so a copy is kept of what each worker wrote"
                self._warn(dict.fromkeys(paths, reason))
        if news.draws:
            self.streams.note_draws(news.draws, by_factory=name == "describe")
        if news.notes:
            self._warn(news.notes)
        self.has_new_spaces |= news.has_new_spaces
        if news.statement is not None:
            values = self.ledger.receive(news.statement)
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
        if news is not None:
            merge(state, news.update or {})
            self._warn(news.notes or {})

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
