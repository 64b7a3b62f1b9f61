from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.worlds._kernel import Kernel
from leakfree_envs.worlds.task import PerWorld, Task

_Array = NDArray[Any]
_Flags = NDArray[np.bool_]

class Ledger:
    """Runs a task's rules, each in the worlds that it is meant for, and checks what they give.

    The other worlds are idle meanwhile, and get their `per_world` values back afterwards. Flags
    must be contiguous, with one for each world.

    Args:
        arrays: The `per_world` ones, where the task keeps them.
    """

    running: _Flags
    ended: _Flags

    def __init__(
        self, task: Task, kernel: Kernel, arrays: dict[str, _Array], declared: dict[str, PerWorld]
    ) -> None: ...
    def run(self, chosen: _Flags, method: Callable[[], Any]) -> Any:
        """For a method that is no rule, whose errors end no episode."""

    def reset(self, chosen: _Flags) -> dict[str, Any]:
        """The infos."""

    def step(
        self, actions: _Array, resting: _Flags | None, limit: int
    ) -> tuple[_Array, _Flags, _Flags, dict[str, Any], int]:
        """The rewards, terminated, truncated, infos, and how many ended. A limit of 0 is none."""

    def observe(self, chosen: _Flags | None, like: _Array) -> _Array: ...
