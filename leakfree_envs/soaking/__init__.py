"""Tells whether any environment leaks.

`runner` starts a `worker` process on one of the `scenarios` and samples its meters, `assessment`
turns the samples into a `result`, and `terminal` and `web` show it.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = ["SoakResult", "soak"]

if TYPE_CHECKING:
    from leakfree_envs.soaking.api import SoakResult, soak
else:
    # On first use, so that a monitor which needs only the judge doesn't load the runner.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.api"), name)
