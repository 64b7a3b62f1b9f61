"""What travels with any request or reply, beside its own arguments or result."""

from typing import Any, TypedDict

from leakfree_envs.processes.randomness import States
from leakfree_envs.processes.worker_process import WorkerLost
from leakfree_envs.recycling.state.checkpoints import Checkpoint
from leakfree_envs.recycling.state.loading import Line
from leakfree_envs.recycling.state.spill import Spill

ONLY_WHOLE_AT_HAND_OVER = "lacks a part"  # in a checkpoint: a replay needs a more thorough one
OWN_STATS = "has stats"  # in a checkpoint: the env's `stats`, which a proxy's own must not hide


# The global generators that have changed, and the fields of a `Statement`. Plain tuples and dicts
# are quicker to pickle than classes.
Enclosures = tuple[States, tuple[Any, ...] | None]


class News(TypedDict, total=False):
    update: Checkpoint  # to the checkpoint
    draws: States  # the global generators that the env has drawn from
    statement: tuple[Any, ...]
    notes: dict[str, str]  # what stays behind, by name, with the reason
    log: list[dict[str, Any]]  # the fields of the env's log records
    has_new_spaces: bool
    loaded: frozenset[Line]  # the conditional native calls that a reset has made
    reset_drew: bool  # from `np_random`, whose state after that is in the checkpoint


def merge(checkpoint: Checkpoint, update: Checkpoint) -> None:
    """In the trainer. It changes nothing if the worker has died with its files."""
    try:
        held = {name: blob.held_here() for name, blob in update.items() if type(blob) is Spill}
    except OSError as error:
        raise WorkerLost(f"could not hand over its state ({error})") from None
    checkpoint.update(update | held if held else update)
    for name in [name for name, value in update.items() if value is None]:
        del checkpoint[name]
