"""A compiled task's `clone_state()`: its fields and its world (archive.hpp), in the envelope."""

from collections.abc import Sequence

import numpy as np

from leakfree_envs.engines.batch import envelope
from leakfree_envs.envs.runner._batch import SNAPSHOT_FORMAT, Slot


def take(slot: Slot) -> bytes:
    return envelope.seal(SNAPSHOT_FORMAT, slot.name, state=slot.save(), bits=slot.bit_generator)


def restore(slots: Sequence[Slot], snapshots: Sequence[bytes]) -> None:
    """Give each slot its snapshot. If one is refused, no slot has changed."""
    opened: dict[int, envelope.Opened] = {}  # a planner gives the same one to many
    for slot, snapshot in zip(slots, snapshots, strict=True):
        if id(snapshot) not in opened:
            try:
                found = opened[id(snapshot)] = envelope.unseal(snapshot, SNAPSHOT_FORMAT, slot.name)
                slot.rehearse_load(found.state, found.version)
            except ValueError as error:
                whose = f" for env {slot.index}" if slot.batch.count > 1 else ""
                raise ValueError(f"cannot restore the snapshot{whose}: {error}") from None
    for slot, snapshot in zip(slots, snapshots, strict=True):
        version, header, kind, state = opened[id(snapshot)]
        slot.load(state, version)
        if type(slot.bit_generator) is not kind:
            slot.generator = np.random.Generator(kind(0))
        slot.bit_generator.state = header["random"]
        slot.seed = -1  # Gymnasium's mark for an unknown one
