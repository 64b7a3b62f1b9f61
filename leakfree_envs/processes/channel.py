"""Messages between a worker and its owner, who take strict turns.

Every message is one atomic write to a pipe. Whatever doesn't fit goes in shared memory first,
so neither side can be left waiting for half of a message.
"""

import contextlib
import mmap
import os
import pickle
import select
import struct
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

# A notice is either a small pickle, or this. Both end as pickles do, and a hang-up doesn't.
_IN_MEMORY = struct.Struct("=cQQc")  # the mark, the number of parts, their total size, the end
_MARK, _END, _HANG_UP = b"m", pickle.STOP, b"!"
_LARGE = 1 << 24  # bytes
_ATOMIC_WRITE = getattr(select, "PIPE_BUF", 512)  # Windows has none, and only imports this
_LONGEST_NOTICE = _ATOMIC_WRITE - len(_HANG_UP)


def unnamed_memory() -> int:
    """A descriptor of shared memory that has no name, and so ends with its last user."""
    if hasattr(os, "memfd_create"):  # not on macOS, or in a Python built for an old glibc
        return os.memfd_create("leakfree-envs")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def serve(descriptors: Sequence[int], answer: Callable[[list[Any]], list[Any]]) -> None:
    """In the worker: answer each request, until it is dismissed or its owner has died."""
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    channel = Channel(*descriptors)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            channel.send(answer(channel.receive()))


class Channel:
    """One end, over descriptors that the caller owns."""

    def __init__(self, inbox: int, outbox: int, memory: int) -> None:
        self.inbox = inbox
        self._outbox = outbox
        self._memory = memory
        self._mapping: mmap.mmap | None = None

    def send(self, parts: list[Any]) -> None:
        """Send what `pickling.pack` made."""
        if len(parts) == 1 and len(parts[0]) <= _LONGEST_NOTICE:
            os.write(self._outbox, parts[0])
            return
        sizes = [len(part) for part in parts]
        index = struct.pack(f"{len(sizes)}Q", *sizes)
        mapping = self._mapped(len(index) + sum(sizes))
        mapping.seek(0)
        for part in (index, *parts):
            mapping.write(part)
        os.write(self._outbox, _IN_MEMORY.pack(_MARK, len(sizes), mapping.tell(), _END))

    def receive(self) -> list[Any]:
        """The next message, for `pickling.unpack`. None of it refers to the shared memory."""
        notice = os.read(self.inbox, _ATOMIC_WRITE)
        if notice.startswith(_HANG_UP) or not notice.endswith(_END):
            raise EOFError
        if not notice.startswith(_MARK):
            return [notice]
        _, count, total, _ = _IN_MEMORY.unpack(notice)
        parts = []
        with memoryview(self._mapped(total)) as memory:
            start = 8 * count
            for size in struct.unpack_from(f"{count}Q", memory):
                parts.append(bytearray(memory[start : start + size]))
                start += size
        return parts

    def trim(self) -> None:
        """Between turns: free the pages of a large message, which count against the worker."""
        if (
            self._mapping is not None
            and len(self._mapping) > _LARGE
            and hasattr(mmap, "MADV_REMOVE")
        ):
            with contextlib.suppress(OSError):  # only a memfd or a tmpfs file can
                self._mapping.madvise(mmap.MADV_REMOVE)

    def hang_up(self) -> None:
        """Closing would not do, as a fork of this process may hold the pipe open."""
        os.write(self._outbox, _HANG_UP)

    def let_go(self) -> None:
        """Before the descriptors are closed, and their numbers given to other files."""
        self._mapping = None
        self.inbox = self._outbox = self._memory = -1

    def _mapped(self, size: int) -> mmap.mmap:
        if self._mapping is None or len(self._mapping) < size:
            if os.fstat(self._memory).st_size < size:
                os.ftruncate(self._memory, 2 * size)  # pages cost nothing until they are used
            self._mapping = mmap.mmap(self._memory, 0)
        return self._mapping
