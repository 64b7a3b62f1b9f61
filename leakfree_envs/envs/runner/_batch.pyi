from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.engines.batch._engine import Storage
from leakfree_envs.engines.box2d._mirror import Mirror

Array = NDArray[Any]
LevelPart = tuple[Array, list[int]] | None  # its numbers, and each polygon's count of corners

SNAPSHOT_FORMAT: int

class CheckedLevel:
    @property
    def parts(self) -> tuple[LevelPart, ...]: ...

class OwnedTask:
    """A compiled task, from its module's `new_task()`."""

class Batch:
    """`count` copies of a task. While one thread is in a call, another's raises `RuntimeError`."""

    def __init__(self, task: OwnedTask, count: int) -> None: ...
    @property
    def count(self) -> int: ...
    @property
    def info_key(self) -> str | None: ...
    @property
    def box2d(self) -> Mirror | None: ...
    @property
    def has_storage(self) -> bool: ...
    def slot(self, index: int) -> Slot: ...
    def use_storage(self, storage: Storage) -> None:
        """Run on the batch engine, with a thread for each scratch. It needs one spare world."""

    def use_box2d(self, mirror: Mirror) -> None:
        """Run the next episode of a batch of one on Box2D."""

    def stop(self) -> None:
        """End every episode and thread, and let go of the worlds. The tasks' fields stay."""

    def release(self) -> None:
        """Stop for good, and free the tasks, whoever still holds a slot."""

    def reset(self, chosen: NDArray[np.uint8], observe_all: bool) -> Array:
        """Reset the chosen envs. Unless `observe_all`, the others' rows are left unset."""

    def readings(self, final: bool) -> dict[str, Any]: ...
    def step(
        self, actions: Any, autoreset: bool, same_step: bool
    ) -> tuple[Array, Array, Array, Array, Array | None, list[tuple[int, Array]]]:
        """Observations, rewards, terminations and truncations; each env's value for `info_key`,
        or -1, if any has one; and with `same_step`, the envs that ended, with their last views.
        """

class Slot:
    """One env of a batch. What needs an episode raises `ResetNeeded` without one."""

    generator: Any  # a Generator, a RandomState or None
    seed: int | None  # that made it

    @property
    def batch(self) -> Batch: ...
    @property
    def index(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def started(self) -> bool: ...
    @property
    def running(self) -> bool: ...
    @property
    def episode(self) -> int:
        """A number that changes whenever the episode is replaced or given up."""

    @property
    def bit_generator(self) -> np.random.BitGenerator: ...
    def copy_task(self) -> OwnedTask: ...
    def begin(self) -> None:
        """Lay out a new episode. A reset is this and one step."""

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]: ...
    def read(self, name: str) -> Any:
        """A field of the task: a number, or a flat copy of its array."""

    def write(self, name: str, value: Any) -> None: ...
    def physics(self) -> dict[str, tuple[float, float, float]]:
        """Each constant's value, and the lowest and highest that it may have."""

    def poses(self) -> list[tuple[float, float, float]]:
        """Each body's x, y and angle."""

    def check_level(self, parts: tuple[LevelPart, ...]) -> CheckedLevel:
        """Raise `ValueError` unless the task can play these parts, whose shapes must be right."""

    def set_level(self, level: CheckedLevel | None, for_autoresets: bool) -> None:
        """For the next reset that is asked for, or for all that the env makes by itself."""

    def readings(self) -> dict[str, Any]:
        """As the batch's, with one row."""

    def save(self) -> bytes: ...
    def rehearse_load(self, state: bytes, format: int) -> None:
        """Raise `ValueError` if `load` would, which by then has ended the episode."""

    def load(self, state: bytes, format: int) -> None: ...

class TaskField:
    """An env's attribute that lives in its compiled task, under the same name."""

    _name: str

    def __get__(self, env: Any, owner: type | None = None) -> Any: ...
    def __set__(self, env: Any, value: Any) -> None: ...
