"""The soak that runs when no target is named: each of our environments beside its stock twin."""

import dataclasses
import time

from leakfree_envs.registration import STOCK_TWINS
from leakfree_envs.soaking.meters import FLAT_BYTES
from leakfree_envs.soaking.plan import Settings
from leakfree_envs.soaking.result import Result

_SHORTEST, _LONGEST = 3.0, 12.0
_EXTENSIONS_END = 125.0  # seconds into the soak, so that it ends within three minutes


def bundled_targets() -> list[tuple[str, bool]]:
    """Each id, and whether it is a control."""
    return [pair for stock, ours in STOCK_TWINS.items() for pair in ((ours, False), (stock, True))]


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
