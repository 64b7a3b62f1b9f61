"""Decides when growth is steady enough to warn of, and whose it is."""

import math
import os
import time
import weakref
from typing import ClassVar

from leakfree_envs.diagnosis.meters.catalog import Scale
from leakfree_envs.diagnosis.meters.gauge import sight
from leakfree_envs.diagnosis.monitor.account import undoer
from leakfree_envs.diagnosis.monitor.audit import Audit
from leakfree_envs.diagnosis.monitor.ledger import KINDS, Ledger
from leakfree_envs.diagnosis.reports import monitor_words
from leakfree_envs.diagnosis.verdict.finding import Finding, Reason
from leakfree_envs.diagnosis.verdict.judge import judge
from leakfree_envs.diagnosis.verdict.series import LONG_SECONDS, Reserve, Series
from leakfree_envs.processes.limits import address_room, memory_room

_AUDIT_SECONDS, _AUDIT_SHARE = 1.0, 0.02  # an audit may cost this, plus this share of the run
_SURELY_NOT_ONE_EPISODE = 10**9
_LONG_AFTER = 2  # times the threshold: uneven growth must last so long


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
        self._next_look = self._pace = 0.0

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
        blind_to = sight().blind_to
        meter, found = "allocated", self._growth("allocated")
        if (pages := self._growth("resident", blind_to)).pace > 2 * found.pace:
            if blind_to:
                return self._speak(self._ledger, pages.pace, monitor_words.nobodys(blind_to))
            meter, found = "beyond_heap", pages
        if found.pace:
            # One-offs steepen it and widen its interval. An excess would blame the trainer.
            self._pace, pace = found.pace, (found.pace + found.low) / 2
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
            return self._speak(self._ledger, self._pace, monitor_words.outside(1 - in_envs))

        worst = max(nets, key=nets.__getitem__)
        leaking = [ledger for ledger, net in nets.items() if net >= nets[worst] / 4]
        for ledger in leaking:
            gains = {kind: max(share, 0) for kind, share in shares[ledger].items()}
            scale = nets[ledger] * audit.pace * audit.leader.calls / ledger.calls
            ledger.audited = {kind: scale * gains[kind] / sum(gains.values()) for kind in KINDS}
        by_kind = {kind: sum(shares[ledger][kind] for ledger in leaking) for kind in KINDS}
        call = max(KINDS, key=by_kind.__getitem__)
        # What is left of a block that another call frees may have leaked in either.
        blame = monitor_words.inside(in_envs, call, undoer(by_kind), len(leaking), len(shares))
        return self._speak(worst, self._pace, blame)

    def _speak(self, about: Ledger, pace: float, blame: monitor_words.Blame) -> str:
        per_second = pace * self._ledger.calls / (time.perf_counter() - self._began)
        room = min(one.available for one in (memory_room(), address_room(os.getpid())) if one)
        Alarm._spoken.add(self)
        return monitor_words.warning(about.name, per_second, room / per_second, blame)

    def _growth(self, field: str, blind_to: str = "") -> Finding:
        """A leak, or pages that nothing can tell from one. Otherwise it has no pace."""
        ledger, is_pages = self._ledger, field == "resident"
        scale = Scale(grain=self._threshold / 4, material=self._threshold)
        # Pages grow unevenly at first, while malloc finds room for a trainer's buffers.
        is_long = time.perf_counter() - self._began >= LONG_SECONDS
        is_long |= not is_pages and ledger.grown(field) >= _LONG_AFTER * self._threshold
        for samples in (ledger.history.samples, ledger.at_resets.samples):
            calls, sizes = [x for x, _ in samples], [getattr(y, field) for _, y in samples]
            reserve = Reserve([y.mapped for _, y in samples], may_be_an_allocators=bool(blind_to))
            found = judge(
                Series(calls, sizes, scale, is_long, reserve=reserve if is_pages else None)
            )
            if found.verdict == "leak" or found.reason is Reason.MAY_BE_FILLING:
                return found
        return Finding(Reason.LEVEL)
