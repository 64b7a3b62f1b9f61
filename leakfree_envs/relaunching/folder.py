"""A run's folder of checkpoints. A file gets its name only once all of it is on the disk."""

import contextlib
import io
import os
import re
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import psutil

from leakfree_envs.processes.descendants import is_alive
from leakfree_envs.relaunching.errors import CheckpointError

_NAME = re.compile(r"checkpoint-(\d+)\.zip(\.damaged)?")
_DRAFT, _LOCK = ".checkpoint-draft", ".checkpoint-lock"
_MOST_UNWRITTEN = 1 << 24  # bytes. Until they are on the disk, they count against a cgroup.

_held: "weakref.WeakSet[Folder]" = weakref.WeakSet()


class Folder:
    """Holds the folder until it is released or dropped, or its process ends.

    Args:
        supervisor: The pid of one that will launch this program again. Between two launches, the
            folder is kept for it.
    """

    def __init__(self, path: Path, supervisor: int | None) -> None:
        import fcntl  # which Windows lacks

        self.path, self.draft = path, path / _DRAFT
        with contextlib.ExitStack() as on_error:
            try:
                path.mkdir(parents=True, exist_ok=True)
                self._lock = os.open(path / _LOCK, os.O_RDWR | os.O_CREAT, 0o666)
                self._close = weakref.finalize(self, os.close, self._lock)
                self._close.atexit = False  # the program may still save as it exits
                on_error.callback(self._close)
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if _kept_for(os.read(self._lock, 100)) not in (None, supervisor):
                    raise BlockingIOError
                os.ftruncate(self._lock, 0)
                self.draft.unlink(missing_ok=True)
            except BlockingIOError:
                here = any(other.is_held and other.path == path for other in _held)
                holder = "another Checkpoints of this program" if here else "another run"
                advice = "close() that one" if here else "wait for its end"
                raise CheckpointError(
                    f"{path} is in use by {holder}: {advice}, or choose another folder."
                    " To only read it, call Checkpoints.peek()"
                ) from None
            except OSError as error:
                cause = "it is a file" if path.is_file() else error.strerror
                raise CheckpointError(f"cannot keep checkpoints in {path}: {cause}") from None
            on_error.pop_all()
        _held.add(self)
        with contextlib.suppress(OSError, psutil.Error):  # a full disk will be reported
            if supervisor:
                os.pwrite(self._lock, _identity(psutil.Process(supervisor)), 0)

    @property
    def is_held(self) -> bool:
        return self._close.alive

    def release(self) -> None:
        if self.is_held:
            with contextlib.suppress(OSError):
                os.ftruncate(self._lock, 0)
            self._close()

    @contextlib.contextmanager
    def drafting(self) -> Iterator[IO[bytes]]:
        """A file that is gone afterwards, unless `publish` was called with it."""
        try:
            self.draft.unlink(missing_ok=True)
            with _Draft(io.FileIO(self.draft, "x")) as file:
                yield file
        finally:
            self.draft.unlink(missing_ok=True)

    def publish(self, file: IO[bytes], keep: int) -> None:
        """Make the draft the newest checkpoint, and then remove all but `keep`."""
        file.flush()
        os.fsync(file.fileno())
        numbers = (int(name[1]) for name in map(_NAME.fullmatch, os.listdir(self.path)) if name)
        self.draft.rename(self.path / f"checkpoint-{max(numbers, default=0) + 1:06}.zip")
        folder = os.open(self.path, os.O_RDONLY)
        with contextlib.suppress(OSError):  # not every file system can
            os.fsync(folder)
        os.close(folder)
        for old in newest_first(self.path)[keep:]:
            old.unlink(missing_ok=True)


def is_in_use(folder: Path) -> bool:
    import fcntl

    try:
        with (folder / _LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def newest_first(folder: Path) -> list[Path]:
    names = [name for name in map(_NAME.fullmatch, os.listdir(folder)) if name and not name[2]]
    return [folder / name[0] for name in sorted(names, key=lambda name: -int(name[1]))]


def set_aside(damaged: Path) -> None:
    """So that it doesn't count among those to keep."""
    damaged.rename(f"{damaged}.damaged")


class _Draft(io.BufferedWriter):
    _unwritten = 0

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        for start in range(0, len(view), _MOST_UNWRITTEN):
            self._unwritten += super().write(view[start : start + _MOST_UNWRITTEN])
            if self._unwritten >= _MOST_UNWRITTEN:
                self._unwritten = 0
                os.fsync(self.fileno())
                if hasattr(os, "posix_fadvise"):  # the next bytes then reuse these pages
                    os.posix_fadvise(self.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return len(view)


def _identity(process: psutil.Process) -> bytes:
    return f"{process.pid} {process.create_time()}".encode()


def _kept_for(identity: bytes) -> int | None:
    with contextlib.suppress(ValueError, psutil.Error):
        process = psutil.Process(int(identity.partition(b" ")[0]))
        return process.pid if is_alive(process) and _identity(process) == identity else None
    return None


def _let_go_in_fork() -> None:
    """Or a worker that outlives its trainer would keep the next one out."""
    for folder in _held:
        folder._close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_in_fork)
