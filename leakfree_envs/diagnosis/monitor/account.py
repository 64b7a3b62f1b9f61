"""The growth in one kind of call, estimated from a sample of the calls."""

import dataclasses
import math
import random
import time
from collections.abc import Mapping

_NOTABLE = 256  # bytes a call
_random = random.Random()  # the global generator is the user's, and may be seeded


@dataclasses.dataclass
class Estimate:
    """A sum over all calls, from samples that each stand for `weight` calls."""

    total: float = 0.0
    variance: float = 0.0

    def add(self, amount: float, weight: int) -> None:
        self.total += weight * amount
        self.variance += weight * (weight - 1) * amount**2

    def amend(self, amount: float, corrected: float, weight: int) -> None:
        self.total += weight * (corrected - amount)
        self.variance += weight * (weight - 1) * (corrected**2 - amount**2)


class Account:
    """Counts the calls of one kind, and picks those to measure.

    Attributes:
        allocated: Growth of the heap and of Python's objects.
        beyond_heap: Growth of resident memory that those don't explain.
    """

    def __init__(self) -> None:
        self.calls = 0
        self.next_sample = 1
        self.allocated, self.beyond_heap = Estimate(), Estimate()
        self._last_sample = 0
        self._last_total = 0.0
        self._gains_in_a_row = 0
        self._last_time = time.thread_time()

    @property
    def weight(self) -> int:
        """How many calls a sample of the current one stands for."""
        return self.calls - self._last_sample

    @property
    def keeps_gaining(self) -> bool:
        return self._gains_in_a_row >= 3

    def restart(self) -> None:
        """Measure the next call, and let it stand for itself alone."""
        self._last_sample, self.next_sample = self.calls, self.calls + 1

    def schedule(self, allowed_wait: float, longest_gap: float) -> None:
        """Pick the next call to measure, in about `allowed_wait` seconds or `longest_gap` calls."""
        gained = self.allocated.total - self._last_total >= _NOTABLE * max(self.weight, 1)
        self._gains_in_a_row = self._gains_in_a_row + 1 if gained else 0
        self._last_total = self.allocated.total

        now = time.thread_time()
        per_call = max(now - self._last_time, 1e-9) / max(self.weight, 1)
        gap = min(allowed_wait / per_call, longest_gap)
        # At random, or a leak on every tenth step could be hit always or never.
        self.next_sample = self.calls + max(round(gap * _random.uniform(0.5, 1.5)), 1)
        self._last_sample, self._last_time = self.calls, now


def undoer(gains: Mapping[str, float]) -> str | None:
    """The kind of call that frees most of what another allocates, if there is one."""
    kind = min(gains, key=gains.__getitem__)
    return kind if -gains[kind] > max(gains.values()) / 2 else None


def split(estimates: Mapping[str, Estimate], growth: float) -> dict[str, float]:
    """Each kind's part of the process's `growth`: none, unless their sum stands clear of chance.

    What one kind of call allocates another often frees, so only their sum is the env's growth.
    """
    net = sum(estimate.total for estimate in estimates.values())
    error = math.sqrt(max(sum(estimate.variance for estimate in estimates.values()), 0))
    if net <= 2 * error or growth <= 0:
        return dict.fromkeys(estimates, 0.0)
    # A shortfall that chance explains is no evidence of growth elsewhere.
    env_growth = growth if growth - net <= error else net
    gains = {kind: max(estimate.total, 0.0) for kind, estimate in estimates.items()}
    return {kind: env_growth * gain / sum(gains.values()) for kind, gain in gains.items()}
