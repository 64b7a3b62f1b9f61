"""Tells whether any environment leaks.

`runner` starts a `worker` process on one of the `scenarios`. `sampler` schedules the samples and
the `plain_loop`, which `driver` carries out, `findings` has them judged, and `assessment` makes the
result.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = ["SoakResult", "SoakResults", "soak"]

if TYPE_CHECKING:
    from leakfree_envs.diagnosis.soak.api import soak
    from leakfree_envs.diagnosis.soak.results import SoakResult, SoakResults
else:
    # On first use, so that a worker doesn't load the runner.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = "api" if name == "soak" else "results"
        return getattr(importlib.import_module(f"{__name__}.{home}"), name)
