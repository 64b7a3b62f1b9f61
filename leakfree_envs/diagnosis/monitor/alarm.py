"""Decides when growth is steady enough to warn of, and whose it is."""

import itertools
import math
import time
import weakref
from typing import ClassVar

from leakfree_envs.diagnosis.meters.catalog import Scale
from leakfree_envs.diagnosis.meters.gauge import sight
from leakfree_envs.diagnosis.monitor.audit import Audit
from leakfree_envs.diagnosis.monitor.ledger import KINDS, Ledger
from leakfree_envs.diagnosis.verdict.trend import judge
from leakfree_envs.processes.limits import memory_room
from leakfree_envs.units import format_duration, format_size

_AUDIT_SECONDS, _AUDIT_SHARE = 1.0, 0.02  # an audit may cost this, plus this share of the run
_SURELY_NOT_ONE_EPISODE = 10**9


class Alarm:
    """Of all that are open in a process, one speaks, once.

    `patience` is in steps: a first episode's growth may end with it.
    """

    _spoken: ClassVar["weakref.WeakSet[Alarm]"] = weakref.WeakSet()
    _auditing: ClassVar["weakref.WeakKeyDictionary[Alarm, Audit]"] = weakref.WeakKeyDictionary()

    def __init__(self, ledger: Ledger, threshold: int, patience: int) -> None:
        self._ledger = ledger
        self._threshold = threshold
        self._patience = patience
        self._began = time.perf_counter()
        self._next_look = 0.0

    def close(self) -> None:
        Alarm._spoken.discard(self)
        if audit := Alarm._auditing.pop(self, None):
            audit.end()

    def check(self, after_reset: bool) -> str | None:
        """Call after each measured call. Returns the warning when it is due."""
        ledger = self._ledger
        resets, steps = ledger.accounts["reset"].calls, ledger.accounts["step"].calls
        at_boundary = after_reset or steps > self._patience * (resets + 1)
        if Alarm._spoken:
            self._next_look = math.inf
        if running := [audit for audit in Alarm._auditing.values() if not audit.is_over]:
            if running[0].leader is ledger and running[0].is_due(at_boundary):
                return self._conclude(running[0])
        elif ledger.calls >= self._next_look:
            grown = max(ledger.grown("allocated"), ledger.grown("resident"))
            settled = at_boundary and (resets >= 3 or steps > self._patience)
            if grown >= self._threshold and (settled or grown >= _SURELY_NOT_ONE_EPISODE):
                self._next_look = 1.1 * ledger.calls
                return self._look_for_steady_growth()
        return None

    def _look_for_steady_growth(self) -> str | None:
        meter, pace = "allocated", self._steady_pace("allocated")
        resident, blind_to = self._steady_pace("resident"), sight().blind_to
        if blind_to and resident > 2 * pace:
            where = f"and it cannot be told whether in the env or outside: {blind_to}"
            return self._speak(self._ledger, resident, where, "Try `leakfree watch --explain`.")
        # Resident memory alone also rises while a buffer's pages are first touched.
        if (beyond_heap := min(resident, self._steady_pace("mapped"))) > 2 * pace:
            meter, pace = "beyond_heap", beyond_heap
        if pace:
            budget = _AUDIT_SECONDS + _AUDIT_SHARE * (time.perf_counter() - self._began)
            Alarm._auditing.clear()
            Alarm._auditing[self] = Audit(self._ledger, meter, pace, budget)
        return None

    def _conclude(self, audit: Audit) -> str:
        Alarm._auditing.clear()
        audit.end()
        shares = audit.shares()
        nets = {ledger: sum(by_kind.values()) for ledger, by_kind in shares.items()}
        in_envs = min(max(sum(nets.values()), 0), 1)
        if in_envs < 0.5:
            where = f"{1 - in_envs:.0%} of it outside the env"
            advice = "`leakfree watch --explain` finds what the trainer keeps."
            return self._speak(self._ledger, audit.pace, where, advice)

        worst = max(nets, key=nets.__getitem__)
        leaking = [ledger for ledger, net in nets.items() if net >= nets[worst] / 4]
        for ledger in leaking:
            gains = {kind: max(share, 0) for kind, share in shares[ledger].items()}
            scale = in_envs * nets[ledger] / sum(map(nets.__getitem__, leaking))
            ledger.audited = {kind: scale * gains[kind] / sum(gains.values()) for kind in KINDS}
        call = max(KINDS, key=lambda kind: sum(shares[ledger][kind] for ledger in leaking))
        where = f"{in_envs:.0%} of it in the env's {call}()"
        if len(shares) > 1:
            where += f", in {len(leaking)} of the {len(shares)} envs"
        return self._speak(worst, audit.pace, where, "`leakfree soak --explain` finds the lines.")

    def _speak(self, about: Ledger, pace: float, where: str, advice: str) -> str:
        per_second = pace * self._ledger.calls / (time.perf_counter() - self._began)
        lasts = memory_room().available / per_second
        Alarm._spoken.add(self)
        return (
            f"MemoryMonitor({about.name}): this process grows steadily by"
            f" {format_size(per_second * 3600)}/h, {where}. At this pace memory runs out in"
            f" {format_duration(lasts)}. A buffer that is still filling looks the same. {advice}"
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
