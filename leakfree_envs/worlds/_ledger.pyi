from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.worlds._kernel import Kernel
from leakfree_envs.worlds.task import Task

_Array = NDArray[Any]
_Flags = NDArray[np.bool_]

class Ledger:
    """Runs a task's rules, each in the worlds that it is meant for, and checks what they give.

    The other worlds are idle meanwhile, and get their `per_world` values back afterwards. Flags
    must be contiguous, with one for each world.

    Args:
        columns: Each `per_world` array, its initial row, and whether it is lasting.
    """

    running: _Flags
    ended: _Flags

    def __init__(
        self, task: Task, kernel: Kernel, columns: Iterable[tuple[_Array, _Array, bool]]
    ) -> None: ...
    def reset(self, chosen: _Flags) -> None: ...
    def step(
        self, actions: _Array, resting: _Flags | None, limit: int
    ) -> tuple[_Array, _Flags, _Flags, dict[str, _Array], int]:
        """The rewards, terminated, truncated, infos, and how many ended. A limit of 0 is none."""

    def observe(self, chosen: _Flags | None, like: _Array) -> _Array: ...
