"""What another process has freed and glibc's malloc keeps: a leak fills that before any new page.

The lists of its main arena are rings of chunks, with their heads among the C library's variables.
They are only read, and the process runs on meanwhile, so a ring that has just changed is cut short.
"""

import contextlib
import itertools
import mmap
import os
import re
import struct

from leakfree_envs.processes.descendants import read_proc

_VARIABLES = re.compile(rb"^(\w+)-(\w+) rw-p .*/libc(?:\.so\.6|-2\.\d+\.so)", re.MULTILINE)
_CHUNK = struct.Struct("4Q")  # the size of the one before, its own, the next and the previous
_FLAGS = 0b111  # in a size
_LARGEST_TOP = 2**32  # a larger size is data that has been written over it meanwhile
_MOST_CHUNKS = 4000  # each takes two system calls


def libc_variables(pid: int) -> range:
    """Their addresses. Empty without glibc."""
    found = _VARIABLES.search(read_proc(pid, "maps"))
    return range(int(found[1], 16), int(found[2], 16)) if found else range(0)


def freed_memory(pid: int, variables: range) -> int:
    """The bytes in its largest free chunks, or 0 if its memory is not ours to read."""
    freed, left = 0, _MOST_CHUNKS
    with contextlib.suppress(OSError), open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:

        def chunk(address: int) -> tuple[int, ...]:
            try:
                return _CHUNK.unpack(os.pread(memory.fileno(), _CHUNK.size, address))
            except (OSError, OverflowError, struct.error):
                return 0, 0, 0, 0

        pairs = struct.iter_unpack("2Q", os.pread(memory.fileno(), len(variables), variables.start))
        # A head poses as a chunk that begins 16 bytes before its two links.
        heads = [
            (head, first)
            for head, (first, last) in zip(itertools.count(variables.start - 16, 16), pairs)
            if first and last and not (first | last) % 16 and chunk(first)[3] == head
        ]
        if heads:  # the first begins with the address of the heap's free end, which ends a page
            top = chunk(heads[0][0])[0]
            size = chunk(top)[1] & ~_FLAGS
            freed = size if (top + size) % mmap.PAGESIZE == 0 and size < _LARGEST_TOP else 0
        for head, address in reversed(heads):
            previous = head
            while address != head and left:
                _, size, following, back = chunk(address)
                size &= ~_FLAGS
                if back != previous or chunk(address + size)[0] != size:
                    break
                freed, left = freed + size, left - 1
                previous, address = address, following
    return freed
