"""The soak that runs when no target is named: each of our environments beside Gymnasium's."""

import dataclasses
import importlib.util
import math
import time

import gymnasium as gym

from leakfree_envs.diagnosis.soak.plan import Settings
from leakfree_envs.registration import STOCK_TWINS

_SHORTEST, _OVERTIME, _CONTROLS_OVERTIME = 3.0, 12.0, 3.0
_CONTROLS_OVERTIME_ENDS = 125.0  # seconds into the soak, so that it ends within three minutes


def bundled_targets() -> list[tuple[str, bool]]:
    """Each id, and whether it is a control."""
    has_box2d, has_pygame = (bool(importlib.util.find_spec(name)) for name in ("Box2D", "pygame"))
    return [
        (env_id, env_id == stock)
        for stock, ours in STOCK_TWINS.items()
        for env_id in (ours, f"LeakFreeBatch/{stock}", stock)
        if env_id in gym.registry and (has_box2d or env_id.startswith("LeakFreeBatch/"))
        if has_pygame or (env_id != stock and "CarRacing" not in env_id)
    ]


def within_three_minutes(settings: Settings, *, control: bool) -> Settings:
    """Short scenarios, each prolonged only while its result is in doubt."""
    return dataclasses.replace(
        settings,
        duration=_SHORTEST,
        overtime=_CONTROLS_OVERTIME if control else _OVERTIME,
        until_stable=False,
        no_overtime_after=time.monotonic() + _CONTROLS_OVERTIME_ENDS if control else math.inf,
    )
