"""A file that a watch rewrites as it goes, without ever overwriting another watch's."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from leakfree_envs.diagnosis.reports import documents


class Output:
    """An earlier file at `path` moves aside: run.json to run.1.json, or the next free number.

    A job that is restarted after running out of memory would otherwise erase the evidence.
    """

    def __init__(self, path: str, tell: Callable[[str], None]) -> None:
        self.is_stream = documents.is_stream(path)
        self._path = Path(path) if self.is_stream else Path(path).resolve()
        self._tell = tell
        self._written: tuple[int, ...] | None = None

    def write(self, text: str) -> None:
        if not self.is_stream and _identity(self._path) not in (None, self._written):
            if self._written is None:
                self._make_room()
            else:
                self._give_way()
        documents.write_text(self._path, text)
        self._written = _identity(self._path)

    def _make_room(self) -> None:
        aside = next(path for path in self._numbered() if not path.exists())
        try:
            self._path.rename(aside)
        except OSError as error:
            message = f"cannot move the earlier {self._path} aside: {error.strerror}"
            raise documents.DocumentError(message) from None
        self._tell(f"the earlier {self._path.name} is now {aside}")

    def _give_way(self) -> None:
        """A later watch has the name now, so follow our file to where that one moved it."""
        taken = self._path
        self._path = next(
            path
            for path in self._numbered()
            if not path.exists() or _identity(path) == self._written
        )
        self._tell(f"something else has written {taken.name}, so this watch is in {self._path}")

    def _numbered(self) -> Iterator[Path]:
        path = self._path
        return (path.with_name(f"{path.stem}.{n}{path.suffix}") for n in itertools.count(1))


def _identity(path: Path) -> tuple[int, ...] | None:
    """None if there is nothing to lose."""
    try:
        found = path.stat()
    except OSError:
        return None
    return (found.st_ino, found.st_mtime_ns, found.st_size) if found.st_size else None
