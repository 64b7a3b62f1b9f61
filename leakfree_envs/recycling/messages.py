"""What travels with any request or reply, beside its own arguments or result."""

import dataclasses
from typing import Any, NamedTuple

from leakfree_envs.processes.worker_process import WorkerLost
from leakfree_envs.recycling.loans import Statement
from leakfree_envs.recycling.randomness import States
from leakfree_envs.recycling.state.checkpoints import Checkpoint
from leakfree_envs.recycling.state.spill import Spill

OWN_STATS = "has stats"  # in a checkpoint: the env's `stats`, which a proxy's own must not hide


class Enclosures(NamedTuple):
    generators: States
    statement: Statement | None


@dataclasses.dataclass
class News:
    """Attributes:
    update: To the checkpoint.
    draws: The global generators that the env has drawn from.
    notes: What stays behind, by name, with the reason.
    has_new_spaces: It has replaced one of the attributes that the trainer mirrors.
    """

    update: Checkpoint | None = None
    draws: States | None = None
    statement: Statement | None = None
    notes: dict[str, str] | None = None
    has_new_spaces: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return News, (self.update, self.draws, self.statement, self.notes, self.has_new_spaces)


def merge(checkpoint: Checkpoint, update: Checkpoint) -> None:
    """In the trainer. It changes nothing if the worker has died with its files."""
    try:
        held = {name: blob.held_here() for name, blob in update.items() if type(blob) is Spill}
    except OSError as error:
        raise WorkerLost(f"could not hand over its state ({error})") from None
    checkpoint.update(update | held if held else update)
    for name in [name for name, value in update.items() if value is None]:
        del checkpoint[name]
