"""Rewinds the `TimeLimit` that `gym.make` puts around an env.

An env has no way to its wrappers. But a step that one passes on has it among its callers, and the
wrapper counts that step only afterwards.
"""

import sys
from typing import Any

from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

_STEP = TimeLimit.step.__code__
_STEP_FOR_STEP = (TimeLimit, OrderEnforcing, PassiveEnvChecker)
_DEPTH = 16  # of calls: those wrappers' own, and a few subclasses'


def rewind_callers(env: Any, steps: int) -> bool:
    """Set the count of each limit that is stepping `env` itself, and say whether one is."""
    found = False
    frame: Any = sys._getframe(1)
    for _ in range(_DEPTH):
        if frame is None:
            break
        if frame.f_code is _STEP:
            inner = limit = frame.f_locals["self"]
            while isinstance(inner, _STEP_FOR_STEP):
                inner = inner.env
            if inner is env:
                limit._elapsed_steps, found = steps, True
        frame = frame.f_back
    return found
