"""`Checkpoints`: when a training is saved, and what it goes on from."""

import contextlib
import functools
import inspect
import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from leakfree_envs.relaunching import archive
from leakfree_envs.relaunching.errors import CheckpointError, Damaged
from leakfree_envs.relaunching.folder import Folder, newest_first, set_aside
from leakfree_envs.relaunching.interruptions import Interruptions
from leakfree_envs.relaunching.link import Status, ToSupervisor
from leakfree_envs.relaunching.pickling import Anchors
from leakfree_envs.stored_names import public
from leakfree_envs.units import format_duration, parse_duration

RUN_ME_AGAIN = 75  # EX_TEMPFAIL, to schedulers too

_LOOK_EVERY = 0.005  # seconds between looks for the supervisor's request
_RETRY_AFTER = 30.0  # seconds, when the disk has refused a save
_LARGEST_TRIAL = 1 << 26  # bytes. A copy of a larger state might not fit beside it.

_log = logging.getLogger("leakfree_envs.checkpoints")


@public("leakfree_envs")
class Checkpoints:
    """Saves a training's state at safe points, and gives it back to the next launch.

    Args:
        folder: This run's own. It is made if need be.
        every: The time from the end of one save to the next.
        keep: How many checkpoints stay.
    """

    def __init__(
        self, folder: str | os.PathLike[str], every: str | float = "10m", keep: int = 2
    ) -> None:
        if sys.platform == "win32":
            raise NotImplementedError("Checkpoints needs POSIX file locks: on Windows, use WSL")
        self._every = parse_duration(every)
        if isinstance(keep, bool) or not hasattr(keep, "__index__") or keep < 1:
            raise ValueError(f"keep must be a whole number of at least 1, not {keep!r}")
        self._keep = keep
        self._anchors: Anchors | None = None
        path = _absolute(folder)
        self._supervisor = ToSupervisor()
        self._folder = Folder(path, self._supervisor.pid)
        self._interruptions = Interruptions()
        self._last_offer = now = time.monotonic()
        self._status = Status(str(path), has_checkpoint=bool(newest_first(path)), began_at=now)
        self._save_at, self._retry_at, self._look_at = now + self._every, 0.0, 0.0
        self._supervisor.send(self._status)

    def __enter__(self) -> "Checkpoints":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise CheckpointError("a Checkpoints belongs to one launch: keep it out of the state")

    def load(self) -> Any:
        """The newest state that is whole, or None. It also restores the global generators."""
        self._require_open()
        content, damaged = _newest_whole(self._folder.path, self._anchors)
        if content is None:
            return None
        for path in damaged:
            set_aside(path)
        archive.set_generators(content.generators)
        self._status.loaded = content.digest
        self._status.began_at = self._last_offer = time.monotonic()
        self._save_at = self._last_offer + self._every
        self._supervisor.send(self._status)
        return content.state

    @staticmethod
    def peek(folder: str | os.PathLike[str]) -> Any:
        """The newest state in a folder, even one that is in use. It changes nothing."""
        if not (path := _absolute(folder)).is_dir():
            raise CheckpointError(f"there is no folder {path}")
        content, _ = _newest_whole(path, None)
        return None if content is None else content.state

    def offer(self, state: Any) -> None:
        """Mark a safe point. Save if that is due, and if a stop was asked for, exit with 75.

        Args:
            state: All that the training needs to go on, or a function that returns it.
        """
        now, status, signals = time.monotonic(), self._status, self._interruptions
        gap, self._last_offer = now - self._last_offer, now
        if now < self._look_at and signals.pending is None and not signals.wants_a_save:
            return
        self._require_open()
        if status.offers and (status.offers < 2 or gap > 1.25 * status.gap):
            status.offers, status.gap, signals.gap = 2, gap, gap
            self._supervisor.send(status)
        elif not status.offers:
            signals.listen()
            self._rehearse(state)
        must_stop = signals.pending is not None
        is_asked = now >= self._retry_at and self._supervisor.asks_to_stop()
        if must_stop or is_asked or signals.wants_a_save or now >= self._save_at:
            self._save_and_maybe_stop(state, is_asked)
        self._last_offer = time.monotonic()
        if status.offers == 2:
            self._look_at = min(self._last_offer + _LOOK_EVERY, self._save_at)

    def save(self, state: Any) -> None:
        """Save now, as at the end of a training."""
        self._require_open()
        try:
            self._save(state)
        except OSError as error:
            raise CheckpointError(self._status.failure) from error

    def close(self) -> None:
        """Let the folder go, and give signals their usual effect again."""
        self._look_at = 0.0
        self._folder.release()
        self._supervisor.close()
        self._interruptions.close()

    def _save_and_maybe_stop(self, state: Any, is_asked: bool) -> None:
        signals = self._interruptions
        signals.wants_a_save = False
        try:
            self._save(state)
        except OSError as error:
            if signals.pending is not None:
                signals.pending = None
                raise CheckpointError(self._status.failure) from error
            # To end here would lose all the work since the last checkpoint.
            self._save_at = self._retry_at = time.monotonic() + _RETRY_AFTER
            pause = format_duration(_RETRY_AFTER)
            _log.warning("%s. The run goes on, and tries again in %s.", self._status.failure, pause)
            return
        number, signals.pending = signals.pending, None
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        if number is not None or is_asked or self._supervisor.asks_to_stop():
            if number is not None:
                signals.bound_the_exit(RUN_ME_AGAIN)
            self._status.has_stopped = True
            self._supervisor.send(self._status)
            raise SystemExit(RUN_ME_AGAIN)

    def _save(self, state: Any) -> None:
        began, status = time.monotonic(), self._status
        with self._draft_of(state) as (file, written):
            self._folder.publish(file, self._keep)
            status.has_checkpoint, status.saved, status.saved_at = True, written.digest, began
        self._save_at = time.monotonic() + self._every

    def _rehearse(self, state: Any) -> None:
        """Fail now if a save would fail later, and learn what one takes."""
        try:
            with self._draft_of(state) as (file, written):
                file.flush()
                if self._status.file_size <= _LARGEST_TRIAL and not written.has_finalizers:
                    self._try_loading()
                self._status.offers = 1
        except OSError as error:
            raise CheckpointError(self._status.failure) from error

    def _try_loading(self) -> None:
        try:
            archive.read(self._folder.draft, self._anchors)
        except CheckpointError as error:
            raise CheckpointError(f"the state could be saved but not loaded: {error}") from error

    @contextlib.contextmanager
    def _draft_of(self, state: Any) -> Iterator[tuple[Any, archive.Written]]:
        """However often it is saved, the training must draw the same numbers."""
        status, began = self._status, time.monotonic()
        if status.has_checkpoint and not (status.loaded or status.saved):
            raise CheckpointError(
                f"{status.folder} has checkpoints, which this run would replace: call load() first"
                " to go on from them, or choose another folder"
            )
        generators = archive.generator_states()
        status.is_saving = self._interruptions.is_saving = True
        self._supervisor.send(status)
        try:
            if inspect.isroutine(state) or isinstance(state, functools.partial):
                state = state()
            if state is None:
                raise CheckpointError("the state is None, which load() gives for no checkpoint")
            with self._folder.drafting() as file:
                written = archive.write(file, state, generators, self._anchors)
                status.save_memory, status.file_size = written.memory, file.tell()
                yield file, written
            status.failure, status.save_seconds = "", time.monotonic() - began
        except OSError as error:
            status.failure = f"cannot save a checkpoint in {status.folder}: {error}"
            raise
        finally:
            archive.set_generators(generators)
            status.is_saving = self._interruptions.is_saving = False
            self._supervisor.send(status)

    def _require_open(self) -> None:
        if not self._folder.is_held:
            raise CheckpointError("this Checkpoints is closed, or was made by another process")


def _absolute(folder: str | os.PathLike[str]) -> Path:
    if not os.fspath(folder):
        raise ValueError("the checkpoints' folder needs a name")
    return Path(folder).expanduser().resolve()


def _newest_whole(
    folder: Path, anchors: Anchors | None
) -> tuple[archive.Content | None, list[Path]]:
    """And the damaged ones that are newer."""
    damaged: dict[Path, str] = {}
    while paths := [path for path in newest_first(folder) if path not in damaged]:
        try:
            content = archive.read(paths[0], anchors)
        except Damaged as error:
            damaged[paths[0]] = f"{paths[0]} is damaged ({error})"
        except (CheckpointError, OSError) as error:
            if os.path.lexists(paths[0]):  # or else its run has just replaced it
                raise CheckpointError(f"cannot load {paths[0]}: {error}") from error
        else:
            for report in damaged.values():
                _log.warning("%s. Going on from %s.", report, paths[0].name)
            return content, list(damaged)
    if damaged:
        advice = "No checkpoint is whole. To start over, remove the folder"
        raise CheckpointError(". ".join([*damaged.values(), advice]))
    return None, []
