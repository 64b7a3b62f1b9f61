"""The soak that runs when no target is named: each of our environments beside Gymnasium's."""

import dataclasses
import importlib.util
import time

import gymnasium as gym

from leakfree_envs.diagnosis.meters.catalog import FLAT_BYTES
from leakfree_envs.diagnosis.reports.soak_result import Result
from leakfree_envs.diagnosis.soak.plan import Settings
from leakfree_envs.registration import STOCK_TWINS

_SHORTEST, _LONGEST = 3.0, 12.0
_EXTENSIONS_END = 125.0  # seconds into the soak, so that it ends within three minutes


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


def within_three_minutes(settings: Settings) -> Settings:
    """Short scenarios, each prolonged only while its result is in doubt."""
    deadline = time.monotonic() + _EXTENSIONS_END

    def is_settled(result: Result) -> bool:
        if result.verdict == "inconclusive":
            return result.control and time.monotonic() > deadline
        plainly_flat = result.passed and abs(result.per_op or 0) < FLAT_BYTES / 2
        return plainly_flat or result.control or time.monotonic() > deadline

    return dataclasses.replace(
        settings, duration=_LONGEST, min_duration=_SHORTEST, is_settled=is_settled
    )
