"""A stretch in which every call of every monitored env is measured.

A sample can miss a leak that seldom strikes, so no warning rests on samples alone.
"""

from typing import NamedTuple

from leakfree_envs.diagnosis.monitor.ledger import KINDS, Ledger

_IDLE_TURNS = 2000  # calls of each other env with none of the leader's, which may never run again


class _Mark(NamedTuple):
    calls: int
    charged: dict[str, float]


class Audit:
    """Runs from one reset of `leader` to another, so that an episode's own state cancels out.

    `pace` is the process's growth on `meter`, in bytes for each call of the leader's.
    """

    def __init__(self, leader: Ledger, meter: str, pace: float, budget: float) -> None:
        self.leader, self.pace = leader, pace
        self.is_over = False
        self._meter = meter
        ledgers = [leader, *leader.neighbours()]
        self._starts = {ledger: self._mark(ledger) for ledger in ledgers}
        self._resets: dict[Ledger, list[_Mark]] = {ledger: [] for ledger in ledgers}  # first, last
        self._cost_limit = self._cost() + budget
        self._idle_turns = 0
        for ledger in ledgers:
            ledger.measure_all(self._note)

    def is_due(self, at_boundary: bool) -> bool:
        calls, began = self.leader.calls, self._starts[self.leader].calls
        if not at_boundary or calls >= 2 * began:
            return calls >= 2 * began
        others_have_played = all(
            len(self._resets[ledger]) == 2 or ledger.calls == start.calls
            for ledger, start in self._starts.items()
            if ledger is not self.leader
        )
        return (calls >= 1.25 * began and others_have_played) or self._cost() >= self._cost_limit

    def end(self) -> None:
        self.is_over = True
        for ledger in self._starts:
            ledger.measure_all(None)

    def shares(self) -> dict[Ledger, dict[str, float]]:
        """Of the process's growth, for each env and kind of call. What one frees is negative."""
        growth = self.pace * (self.leader.calls - self._starts[self.leader].calls)
        shares = {}
        for ledger, start in self._starts.items():
            first, last = start, self._mark(ledger)
            if calls := last.calls - first.calls:
                if ledger is not self.leader and len(self._resets[ledger]) == 2:
                    first, last = self._resets[ledger]
                scale = calls / (last.calls - first.calls) / growth
                shares[ledger] = {k: scale * (last.charged[k] - first.charged[k]) for k in KINDS}
        return shares

    def _note(self, ledger: Ledger, was_reset: bool) -> None:
        if was_reset:
            self._resets[ledger][1:] = [self._mark(ledger)]
        self._idle_turns = 0 if ledger is self.leader else self._idle_turns + 1
        if self._idle_turns > _IDLE_TURNS * len(self._starts):
            self.end()

    def _mark(self, ledger: Ledger) -> _Mark:
        meters = {"allocated", self._meter}
        charged = {
            kind: sum(getattr(account, name).total for name in meters)
            for kind, account in ledger.accounts.items()
        }
        return _Mark(ledger.calls, charged)

    def _cost(self) -> float:
        return sum(ledger.cost for ledger in self._starts)
