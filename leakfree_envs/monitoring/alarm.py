"""Decides when growth is steady enough to warn of, and whose it is."""

import dataclasses
import itertools
import time
import weakref
from typing import ClassVar

from leakfree_envs.monitoring.ledger import KINDS, Ledger
from leakfree_envs.soaking.machine import memory_room
from leakfree_envs.soaking.trend import Scale, judge
from leakfree_envs.units import format_duration, format_size

_AUDIT_SECONDS, _AUDIT_SHARE = 1.0, 0.02  # an audit may cost this, plus this share of the run
_SURELY_NOT_ONE_EPISODE = 10**9


@dataclasses.dataclass(frozen=True)
class _Audit:
    """A stretch in which every call is measured: a sample can miss a leak that seldom strikes."""

    meter: str
    pace: float  # the process's, in bytes per call
    calls: int
    cost_limit: float
    charged: dict[str, float]


class Alarm:
    """Speaks once at most. `patience` is in steps: a first episode's growth may end with it."""

    _blaming_outside: ClassVar["weakref.WeakSet[Alarm]"] = weakref.WeakSet()

    def __init__(self, ledger: Ledger, threshold: int, patience: int) -> None:
        self._ledger = ledger
        self._threshold = threshold
        self._patience = patience
        self._began = time.perf_counter()
        self._next_look = 0.0
        self._audit: _Audit | None = None

    def close(self) -> None:
        Alarm._blaming_outside.discard(self)

    def check(self, after_reset: bool) -> str | None:
        """Call after each measured call. Returns the warning when it is due."""
        ledger = self._ledger
        resets, steps = ledger.accounts["reset"].calls, ledger.accounts["step"].calls
        # Audits run from reset to reset where they can, so that an episode's own state cancels.
        at_boundary = after_reset or steps > self._patience * (resets + 1)
        if self._audit is not None:
            long_enough = ledger.calls >= 1.25 * self._audit.calls
            over_budget = ledger.cost >= self._audit.cost_limit
            far_too_long = ledger.calls >= 2 * self._audit.calls
            if far_too_long or ((long_enough or over_budget) and at_boundary):
                return self._conclude(self._audit)
        elif ledger.calls >= self._next_look:
            grown = max(ledger.grown("allocated"), ledger.grown("resident"))
            settled = at_boundary and (resets >= 3 or steps > self._patience)
            if grown >= self._threshold and (settled or grown >= _SURELY_NOT_ONE_EPISODE):
                self._next_look = 1.1 * ledger.calls
                self._look_for_steady_growth()
        return None

    def _look_for_steady_growth(self) -> None:
        meter, pace = "allocated", self._steady_pace("allocated")
        # Resident memory alone also rises while a buffer's pages are first touched.
        beyond_heap = min(self._steady_pace("resident"), self._steady_pace("mapped"))
        if beyond_heap > 2 * pace:
            meter, pace = "beyond_heap", beyond_heap
        if pace:
            ledger = self._ledger
            budget = _AUDIT_SECONDS + _AUDIT_SHARE * (time.perf_counter() - self._began)
            ledger.measure_all(True)
            charged = self._charged(meter)
            self._audit = _Audit(meter, pace, ledger.calls, ledger.cost + budget, charged)

    def _conclude(self, audit: _Audit) -> str | None:
        ledger, self._audit = self._ledger, None
        ledger.measure_all(False)
        calls = ledger.calls - audit.calls
        charged = self._charged(audit.meter)
        paces = {kind: (charged[kind] - audit.charged[kind]) / calls for kind in KINDS}
        env_share = min(max(sum(paces.values()) / audit.pace, 0), 1)
        envs = 1 + ledger.neighbours()
        others_share = ledger.claimed_by_others / (audit.pace * ledger.calls)
        outside_share = max(1 - env_share - others_share, 0)
        if env_share * envs >= max(outside_share, 0.25):  # as if they all leaked alike
            where, share = f"in the env's {max(paces, key=paces.__getitem__)}()", env_share
            gains = {kind: max(pace, 0) for kind, pace in paces.items()}
            ledger.audited = {kind: share * gains[kind] / sum(gains.values()) for kind in KINDS}
            advice = "`leakfree soak --explain` finds the lines."
        elif outside_share >= 0.5 and not Alarm._blaming_outside:
            Alarm._blaming_outside.add(self)
            where, share = "outside the env", outside_share
            advice = "Look for what the trainer keeps, such as losses or observations."
        else:  # another monitor has it
            self._next_look = 4 * ledger.calls
            return None
        self._next_look = float("inf")
        return f"{self._describe(audit.pace, where, share)} {advice}"

    def _describe(self, pace: float, where: str, share: float) -> str:
        ledger = self._ledger
        per_second = pace * ledger.calls / (time.perf_counter() - self._began)
        return (
            f"this process grows steadily by {format_size(per_second * 3600)}/h,"
            f" {share:.0%} of it {where}. At this pace memory runs out in"
            f" {format_duration(memory_room().available / per_second)}."
            " A buffer that is still filling looks the same."
        )

    def _steady_pace(self, field: str) -> float:
        samples = self._ledger.history.samples
        scale = Scale(floor=self._threshold / 4, tolerance=0, material=self._threshold)
        calls, sizes = [x for x, _ in samples], [getattr(y, field) for _, y in samples]
        trend = judge(calls, sizes, scale)
        if trend.verdict != "leak":
            return 0.0
        # A one-off, such as a trainer's first update, steepens the fitted line, and the excess
        # would be blamed on whatever is outside the env. So the largest rise is left out.
        start = len(samples) // 4
        floor = list(itertools.accumulate(reversed(sizes[start:]), min))
        rises = [later - earlier for later, earlier in itertools.pairwise(floor)]
        lasting = (sum(rises) - max(rises)) / (calls[-1] - calls[start])
        return min(trend.slope, max(lasting, trend.slope / 4))

    def _charged(self, meter: str) -> dict[str, float]:
        meters = {"allocated", meter}
        return {
            kind: sum(getattr(account, name).total for name in meters)
            for kind, account in self._ledger.accounts.items()
        }
