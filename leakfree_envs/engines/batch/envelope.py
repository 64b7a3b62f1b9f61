"""The wrapping of every snapshot. All numbers are little-endian.

8 bytes   LEAKFREE
2 bytes   the format's version
4 bytes   the length of the header
header    JSON: the task's name, the state of its NumPy bit generator, and what else it adds
state     the task's own bytes
4 bytes   the CRC-32 of all that went before
"""

import functools
import json
import struct
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

_MAGIC = b"LEAKFREE"
_PREFIX, _CHECKSUM = struct.Struct("<8sHI"), struct.Struct("<I")
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_to_json = json.JSONEncoder(separators=(",", ":"), default=np.ndarray.tolist).encode


class Opened(NamedTuple):
    version: int
    header: dict[str, Any]
    kind: Any  # of bit generator, if the snapshot has one
    state: bytes


def seal(version: int, task: str, bits: Any, state: bytes, **more: Any) -> bytes:
    """`bits` is a bit generator, or None."""
    if bits is not None and type(bits).__name__ not in _BIT_GENERATORS:
        raise TypeError(f"a snapshot can hold only NumPy's own bit generators, not {bits!r}")
    header = _to_json({"task": task, "random": bits and bits.state, **more}).encode()
    content = _PREFIX.pack(_MAGIC, version, len(header)) + header + state
    return content + _CHECKSUM.pack(zlib.crc32(content))


def unseal(snapshot: Any, latest: int, task: str, has_random: bool = True) -> Opened:
    """Raises `ValueError` unless it is whole, and is this task's."""
    if not isinstance(snapshot, bytes | bytearray | memoryview):
        raise ValueError(f"it must be the bytes from clone_state(), not {type(snapshot).__name__}")
    snapshot = bytes(snapshot)
    if len(snapshot) < _PREFIX.size + _CHECKSUM.size or not snapshot.startswith(_MAGIC):
        raise ValueError("these bytes are not from clone_state()")
    _, version, header_size = _PREFIX.unpack_from(snapshot)
    content = snapshot[: -_CHECKSUM.size]
    if _CHECKSUM.unpack_from(snapshot, len(content)) != (zlib.crc32(content),):
        raise ValueError("it is damaged: its checksum is wrong")
    state_start = _PREFIX.size + header_size
    try:
        header = json.loads(content[_PREFIX.size : state_start])
        found = header["task"]
        is_ours = found == task and 1 <= version <= latest
        kind = _bit_generator_for(header["random"]) if is_ours and has_random else None
    except Exception as error:  # JSON and NumPy raise half a dozen kinds
        if version <= latest:
            raise ValueError(f"its header is damaged ({error!r})") from None
        found = task
    if found != task:
        raise ValueError(f"it is of {found!r}, and this env is {task!r}")
    if not 1 <= version <= latest:
        raise ValueError(f"its format is {version}, and this release reads up to {latest}: upgrade")
    return Opened(version, header, kind, content[state_start:])


def one_for_each(snapshots: Any, count: int) -> list[Any]:
    """A single snapshot goes to them all."""
    if isinstance(snapshots, bytes | bytearray | memoryview | str) or not isinstance(
        snapshots, Iterable
    ):
        return [snapshots] * count
    if len(each := list(snapshots)) != count:
        raise ValueError(
            f"there must be a single snapshot or a list of {count}, not of {len(each)}"
        )
    return each


def _bit_generator_for(random: Any) -> Any:
    """The class of bit generator that takes this state."""
    if random["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError("an unknown bit generator")
    # NumPy takes any place in these buffers, and would then read outside them.
    if not (0 <= random["state"].get("pos", 0) <= 624 and 0 <= random.get("buffer_pos", 0) <= 4):
        raise ValueError("a bit generator's position is out of range")
    kind = getattr(np.random, random["bit_generator"])
    _scratch(kind).state = random
    return kind


@functools.cache
def _scratch(kind: Any) -> Any:
    return kind(0)
