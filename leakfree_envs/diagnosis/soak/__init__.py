"""Tells whether any environment leaks.

`runner` starts a `worker` process on one of the `scenarios`. `sampler` schedules the samples and
the `plain_loop`, which `driver` carries out, `findings` has them judged, and `assessment` makes the
result.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = ["SoakResult", "soak"]

if TYPE_CHECKING:
    from leakfree_envs.diagnosis.soak.api import SoakResult, soak
else:
    # On first use, so that a worker doesn't load the runner.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.api"), name)
