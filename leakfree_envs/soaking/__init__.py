"""Tells whether any environment leaks.

`runner` starts a `worker` process on one of the `scenarios` and samples its meters, `assessment`
turns the samples into a `result`, and `terminal` and `web` show it.
"""

from leakfree_envs.soaking.api import SoakResult, soak

__all__ = ["SoakResult", "soak"]
