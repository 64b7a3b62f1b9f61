"""Messages between a trainer and one worker, who take strict turns.

Every message is one short write to a socket. Whatever doesn't fit goes in shared memory first,
so neither side can be left waiting for half of a message.
"""

import io
import mmap
import os
import pickle
import struct
import tempfile
from typing import Any

import cloudpickle
import numpy as np

_INLINE_BYTES = 2048
_INLINE, _SHARED = b"i", b"s"


def unnamed_memory() -> int:
    """A descriptor of shared memory that has no name, and so ends with its last user."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("leakfree-envs")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class Channel:
    """One end, over descriptors that the caller owns."""

    def __init__(self, socket: int, memory: int) -> None:
        self.socket = socket
        self._memory = memory
        self._mapping: mmap.mmap | None = None

    def send(self, parts: list[Any]) -> None:
        """Send what `pack` made."""
        if len(parts) == 1 and len(parts[0]) < _INLINE_BYTES:
            os.write(self.socket, _INLINE + parts[0])
            return
        sizes = [len(part) for part in parts]
        index = struct.pack(f"{len(sizes)}Q", *sizes)
        mapping = self._mapped(len(index) + sum(sizes))
        mapping.seek(0)
        for part in (index, *parts):
            mapping.write(part)
        os.write(self.socket, _SHARED + struct.pack("2Q", len(sizes), mapping.tell()))

    def receive(self) -> list[Any]:
        """The next message, for `unpack`. None of it refers to the shared memory."""
        notice = os.read(self.socket, _INLINE_BYTES)
        if not notice:
            raise EOFError
        if notice.startswith(_INLINE):
            return [notice[1:]]
        count, total = struct.unpack("2Q", notice[1:])
        parts = []
        with memoryview(self._mapped(total)) as memory:
            start = 8 * count
            for size in struct.unpack_from(f"{count}Q", memory):
                parts.append(bytearray(memory[start : start + size]))
                start += size
        return parts

    def unmap(self) -> None:
        self._mapping = None

    def _mapped(self, size: int) -> mmap.mmap:
        if self._mapping is None or len(self._mapping) < size:
            if os.fstat(self._memory).st_size < size:
                os.ftruncate(self._memory, 2 * size)  # pages cost nothing until they are used
            self._mapping = mmap.mmap(self._memory, 0)
        return self._mapping


class _Unusual(Exception):
    pass


class _PlainPickler(pickle.Pickler):
    """Pickles builtin types and NumPy's numbers, the stuff of most steps, and refuses the rest.

    NumPy's own pickles rebuild the dtype, which costs as much as a small env's whole step.
    """

    def reducer_override(self, value: Any) -> Any:
        if value is _array or value is _scalar:
            return NotImplemented
        if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.size:
            if value.nbytes < _INLINE_BYTES:
                return _array, (bytearray(value.data), value.dtype.str, value.shape)
            data = pickle.PickleBuffer(np.ascontiguousarray(value))
            return _array, (data, value.dtype.str, value.shape)
        if isinstance(value, np.generic) and value.dtype.char in "?bBhHiIlLqQfd":
            return _scalar, (value.dtype.char, value.item())
        raise _Unusual


def _array(data: bytearray | memoryview, dtype: str, shape: tuple[int, ...]) -> Any:
    # The data of an array that was read-only arrives as a read-only view of our bytearray.
    return np.ndarray(shape, dtype, data.obj if isinstance(data, memoryview) else data)


def _scalar(dtype: str, value: float) -> Any:
    return np.dtype(dtype).type(value)


def pack(message: object) -> list[Any]:
    """A pickle of `message`, followed by the data of its large arrays, uncopied."""
    file = io.BytesIO()
    arrays: list[pickle.PickleBuffer] = []
    try:
        _PlainPickler(file, 5, buffer_callback=arrays.append).dump(message)
    except _Unusual:
        arrays.clear()
        pickled = cloudpickle.dumps(message, 5, buffer_callback=arrays.append)
    else:
        pickled = file.getvalue()
    return [pickled, *(array.raw() for array in arrays)]


def unpack(parts: list[Any]) -> Any:
    return pickle.loads(parts[0], buffers=parts[1:])
