"""The bytes of `clone_state()`. All numbers are little-endian.

8 bytes   LEAKFREE
2 bytes   the format's version
4 bytes   the length of the header
header    JSON: the task's name, and the state of its NumPy bit generator
state     the task's fields and its world (archive.hpp)
4 bytes   the CRC-32 of all that went before
"""

import functools
import json
import struct
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from leakfree_envs.envs.runner._batch import SNAPSHOT_FORMAT, Slot

_MAGIC = b"LEAKFREE"
_PREFIX, _CHECKSUM = struct.Struct("<8sHI"), struct.Struct("<I")
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_to_json = json.JSONEncoder(separators=(",", ":"), default=np.ndarray.tolist).encode


class _Opened(NamedTuple):
    kind: Any  # of bit generator
    random: Any
    state: bytes
    version: int


def take(slot: Slot) -> bytes:
    state, bits = slot.save(), slot.bit_generator
    if type(bits).__name__ not in _BIT_GENERATORS:
        raise TypeError(f"a snapshot can hold only NumPy's own bit generators, not {bits!r}")
    header = _to_json({"task": slot.name, "random": bits.state}).encode()
    content = _PREFIX.pack(_MAGIC, SNAPSHOT_FORMAT, len(header)) + header + state
    return content + _CHECKSUM.pack(zlib.crc32(content))


def restore(slots: Sequence[Slot], snapshots: Sequence[bytes]) -> None:
    """Give each slot its snapshot. If one is refused, no slot has changed."""
    opened: dict[int, _Opened] = {}  # a planner gives the same one to many
    for slot, snapshot in zip(slots, snapshots, strict=True):
        if id(snapshot) not in opened:
            try:
                opened[id(snapshot)] = _open(slot, snapshot)
            except ValueError as error:
                whose = f" for env {slot.index}" if slot.batch.count > 1 else ""
                raise ValueError(f"cannot restore the snapshot{whose}: {error}") from None
    for slot, snapshot in zip(slots, snapshots, strict=True):
        kind, random, state, version = opened[id(snapshot)]
        slot.load(state, version)
        if type(slot.bit_generator) is not kind:
            slot.generator = np.random.Generator(kind(0))
        slot.bit_generator.state = random
        slot.seed = -1  # Gymnasium's mark for an unknown one


def _open(slot: Slot, snapshot: bytes) -> _Opened:
    if not isinstance(snapshot, bytes | bytearray | memoryview):
        raise ValueError(f"it must be the bytes from clone_state(), not {type(snapshot).__name__}")
    snapshot = bytes(snapshot)
    if len(snapshot) < _PREFIX.size + _CHECKSUM.size or not snapshot.startswith(_MAGIC):
        raise ValueError("these bytes are not from clone_state()")
    _, version, header_size = _PREFIX.unpack_from(snapshot)
    content = snapshot[: -_CHECKSUM.size]
    if _CHECKSUM.unpack_from(snapshot, len(content)) != (zlib.crc32(content),):
        raise ValueError("it is damaged: its checksum is wrong")
    if not 1 <= version <= SNAPSHOT_FORMAT:
        raise ValueError(
            f"its format is {version}, and this release reads up to {SNAPSHOT_FORMAT}: upgrade"
        )
    state_start = _PREFIX.size + header_size
    try:
        header = json.loads(content[_PREFIX.size : state_start])
        task, random = header["task"], header["random"]
        kind = _bit_generator_for(random)
    except Exception as error:  # JSON and NumPy raise half a dozen kinds
        raise ValueError(f"its header is damaged ({error!r})") from None
    if task != slot.name:
        raise ValueError(f"it is of {task!r}, and this env is {slot.name!r}")
    slot.rehearse_load(content[state_start:], version)
    return _Opened(kind, random, content[state_start:], version)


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
