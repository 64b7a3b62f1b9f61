"""The tasks: their rules, their rewards and what their scenes hold."""

import importlib
from typing import TYPE_CHECKING

__all__ = ["Vector"]

if TYPE_CHECKING:
    from leakfree_envs.envs.views._vector import Vector
else:
    # On first use, so that a task with another engine doesn't load ours.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return importlib.import_module(f"{__name__}.views._vector").Vector
