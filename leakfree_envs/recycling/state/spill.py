"""Large pickles, which pass between processes in files that have no name."""

import contextlib
import os
import pickle
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import IO, Any

_LARGEST_IN_MEMORY = 1 << 20  # bytes
_CAN_SPILL = os.path.isdir("/proc/self/fd")


class Spill:
    """The first `size` bytes of a file that process `pid` holds open."""

    def __init__(self, pid: int, descriptor: int, size: int) -> None:
        self.pid, self.descriptor, self.size = pid, descriptor, size

    def held_here(self) -> "Spill":
        """The same, which outlives that process. It is closed with the last reference to it."""
        with self.open() as file:
            held = Spill(os.getpid(), os.dup(file.fileno()), self.size)
        weakref.finalize(held, os.close, held.descriptor)
        return held

    def read(self) -> bytes:
        with self.open() as file:
            return file.read(self.size)

    def open(self) -> IO[bytes]:
        return open(f"/proc/{self.pid}/fd/{self.descriptor}", "rb")


Blob = bytes | Spill


class Checksum:
    """A file for `pickle.dump` that keeps what it is given only while that is small."""

    def __init__(self) -> None:
        self.value = self.size = 0
        self._parts: list[bytes] = []

    @property
    def data(self) -> bytes | None:
        return b"".join(self._parts) if self.size <= _LARGEST_IN_MEMORY or not _CAN_SPILL else None

    def write(self, data: Any) -> None:
        view = pickle.PickleBuffer(data).raw()
        self.value, self.size = zlib.crc32(view, self.value), self.size + view.nbytes
        if self.size <= _LARGEST_IN_MEMORY or not _CAN_SPILL:
            self._parts.append(bytes(view))


class Log:
    """Pickles one after another: in memory while they are few, and then in a file."""

    def __init__(self) -> None:
        self._data = b""
        self._file: IO[bytes] | None = None

    def add(self, value: object, small_pickle: bytes | None) -> Blob:
        """Returns all of them so far. `small_pickle` is the value's, if it is at hand."""
        if self._file is None:
            size = len(self._data) + len(small_pickle or b"")
            if small_pickle is not None and (size <= _LARGEST_IN_MEMORY // 8 or not _CAN_SPILL):
                self._data += small_pickle
                return self._data
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._file.write(self._data)
        self._file.write(small_pickle) if small_pickle else pickle.dump(value, self._file, 5)
        self._file.flush()
        return Spill(os.getpid(), self._file.fileno(), self._file.tell())


def pickles_in(blob: Blob) -> Iterator[Any]:
    size = blob.size if isinstance(blob, Spill) else len(blob)
    with contextlib.closing(blob.open() if isinstance(blob, Spill) else BytesIO(blob)) as file:
        while file.tell() < size:
            yield pickle.load(file)
