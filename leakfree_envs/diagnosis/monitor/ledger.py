"""The books of one monitored env: what its calls allocate, beside what the process does."""

import dataclasses
import logging
import math
import time
import weakref
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar, cast

from leakfree_envs.diagnosis.meters.gauge import Gauge, Reading, sight
from leakfree_envs.diagnosis.meters.sample_log import SampleLog
from leakfree_envs.diagnosis.monitor.account import Account, Estimate, split
from leakfree_envs.diagnosis.monitor.episodes import Episodes
from leakfree_envs.diagnosis.monitor.ownership import Shared, weigh

T = TypeVar("T")

KINDS = ("reset", "step", "render")
_TIME_SHARE = 0.005  # of the thread's CPU time, for each kind of call, over all monitors
_FOLLOWED_CALLS = 32  # an env that holds a result for longer than this has kept it
_RESIDENT_GRAIN = 4 * 2**20
_complained_of: set[type] = set()


@dataclasses.dataclass
class _Sample:
    """A measured call whose result the env still refers to."""

    shared: Shared
    charged: list[tuple[Estimate, int]]  # with its weight in each
    gained: int


class Ledger:
    """Opens at the process's present size. Growth that nears `threshold` is sampled densely.

    Attributes:
        history: Readings by the number of calls, evenly spread.
        at_resets: Those that followed a reset, which are the easiest to compare.
        cost: CPU-seconds spent on measuring.
        audited: Each kind's growth for a call of any kind, once an audit has blamed the env.
    """

    _open: ClassVar["weakref.WeakSet[Ledger]"] = weakref.WeakSet()
    _claimed_by_all: ClassVar[float] = 0.0  # so that one env's leak isn't "outside" the others

    def __init__(self, name: str, array_sizes: Iterable[int], threshold: int | None) -> None:
        self.name = name
        self.accounts = {kind: Account() for kind in KINDS}
        self.episodes = Episodes(KINDS)
        self.gauge = Gauge(array_sizes)
        self.history: SampleLog[tuple[int, Reading]] = SampleLog(128)
        self.at_resets: SampleLog[tuple[int, Reading]] = SampleLog(32)
        self.cost = 0.0
        self._notable = min(_RESIDENT_GRAIN, (threshold or math.inf) / 2)
        self.audited = dict.fromkeys(KINDS, 0.0)
        self._auditor: Callable[[Ledger, bool], None] | None = None
        self.followed: list[_Sample] = []
        self.opening = self.latest = self.gauge.read()
        self._logged_calls = 0
        self._figures: dict[str, int] = {}
        self._figures_due, self._figures_calls = 0.0, 0.0
        self._claimed = 0.0
        self._claimed_at_opening = Ledger._claimed_by_all
        Ledger._open.add(self)

    @property
    def calls(self) -> int:
        return sum(account.calls for account in self.accounts.values())

    @property
    def claimed_by_others(self) -> float:
        return Ledger._claimed_by_all - self._claimed_at_opening - self._claimed

    def neighbours(self) -> list["Ledger"]:
        return [ledger for ledger in Ledger._open if ledger is not self]

    def close(self) -> None:
        self.followed.clear()
        Ledger._open.discard(self)

    def measure_all(self, auditor: Callable[["Ledger", bool], None] | None) -> None:
        """Measure every call, whatever it costs, and tell `auditor` whether it was a reset."""
        self._auditor = auditor
        for account in self.accounts.values():
            account.restart()

    def wants(self, kind: str) -> bool:
        """Whether to measure the call that has just been counted."""
        account = self.accounts[kind]
        return account.calls >= account.next_sample or self.episodes.current is not None

    def measure(self, kind: str, call: Callable[[], T]) -> T:
        """Make a call, and charge its kind with what it allocates and doesn't hand over."""
        began, account = time.thread_time(), self.accounts[kind]
        holder: list[Any] = [None] * 5  # our one reference to each part, so that others' stand out
        try:
            self._before_call()
            self.gauge.start()
        except Exception as error:
            self._skip(account, error)
            began = math.nan
        result: Any = call()
        # Python recycles tuples unseen, so the result's own is dropped before the reading.
        is_tuple = type(result) is tuple
        holder[:] = result if is_tuple else (result,)
        del result
        try:
            if not math.isnan(began):
                self._charge(kind, holder, began)
        except Exception as error:
            self._skip(account, error)
        return cast(T, tuple(holder) if is_tuple else holder[0])

    def _skip(self, account: Account, error: Exception) -> None:
        """As when the env has used up the descriptors. It is tried again, ever less often."""
        complain(error)
        self.followed.clear()
        self.episodes.current = None
        account.next_sample = 2 * account.calls

    def _charge(self, kind: str, holder: list[Any], began: float) -> None:
        before, self.latest = self.gauge.stop()
        gained = self.latest.allocated - before.allocated
        account, episode = self.accounts[kind], self.episodes.current
        charged = [(episode[kind], 1)] if episode else []
        if is_sample := account.calls >= account.next_sample:
            charged.append((account.allocated, account.weight))
            touched = self.latest.resident - before.resident
            account.beyond_heap.add(_excess(touched, gained), account.weight)
        gained -= self._after_call()
        handed_over, objects, env_references = weigh(holder)
        gained -= handed_over
        for estimate, weight in charged:
            estimate.add(gained, weight)
        if objects:
            self.followed.append(_Sample(Shared(objects, env_references), charged, gained))
        self.episodes.note(kind == "reset", self.calls)
        if is_sample:
            self._log_and_schedule(account, began)

    def _log_and_schedule(self, account: Account, began: float) -> None:
        calls = self.calls
        # The log thins by count, so an entry for each call keeps it even.
        self.history.append((calls, self.latest), times=calls - self._logged_calls)
        if account is self.accounts["reset"]:
            self.at_resets.append((calls, self.latest))
        self._logged_calls = calls
        cost = time.thread_time() - began - self.gauge.seconds_between
        self.cost += cost
        wait = 0 if self._auditor else self._wait_after(cost)
        account.schedule(wait, longest_gap=account.calls * self._staleness(account))
        if self._auditor:
            self._auditor(self, account is self.accounts["reset"])

    def refresh(self) -> None:
        """Take a new reading, or keep the last if that fails."""
        try:
            self.latest = self.gauge.read()
        except Exception as error:
            complain(error)

    def after_reset(self) -> None:
        if self.episodes.is_due(resets := self.accounts["reset"].calls):
            self.refresh()
            self.episodes.consider(resets, self.calls, self.latest.allocated)

    def follow(self, account: Account, call: Callable[[], T]) -> T:
        """Make a call unmeasured, but note which earlier results the env lets go of in it."""
        self._before_call()
        result = call()
        try:
            self._after_call()
        except Exception as error:
            self._skip(account, error)
        return result

    def grown(self, field: str) -> int:
        """The change in one field of the readings, from the opening to the latest."""
        return int(getattr(self.latest, field) - getattr(self.opening, field))

    def figures(self) -> dict[str, int]:
        """What goes into `info`: a new reading, unless episodes are too short to pay for it."""
        began = time.thread_time()
        calls = self.calls
        if began >= self._figures_due or calls >= self._figures_calls:
            self.latest = self.gauge.read()
            sizes = {"rss": self.latest.resident, **self.growth()}
            self._figures = {f"memory/{name}": size for name, size in sizes.items()}
            cost = time.thread_time() - began
            self._figures_due = began + self._wait_after(cost)
            self._figures_calls = calls * (1 + self._staleness(self.accounts["reset"]))
        return self._figures

    def growth(self) -> dict[str, int]:
        """Bytes gained in each kind of call and outside any monitored env, by the last reading."""
        allocated = self.grown("allocated")
        by_call = {kind: account.allocated for kind, account in self.accounts.items()}
        parts = split(self.episodes.estimates(self.accounts["reset"].calls) or by_call, allocated)
        beyond_heap = self._fresh_pages() - max(allocated, 0)
        if beyond_heap < max(_RESIDENT_GRAIN, allocated) or sight().blind_to:  # nobody's
            beyond_heap = 0
        others = split({kind: a.beyond_heap for kind, a in self.accounts.items()}, beyond_heap)
        parts = {kind: parts[kind] + others[kind] for kind in KINDS}
        # By its pace, and not its share: the trainer may also have made a buffer, once.
        pace = sum(self.audited.values())
        audited = min(pace * self.calls, allocated + beyond_heap)
        if audited > 2 * sum(parts.values()):  # the samples miss most of its strikes
            parts = {kind: audited * own / pace for kind, own in self.audited.items()}

        claimed = sum(parts.values())
        Ledger._claimed_by_all += claimed - self._claimed
        self._claimed = claimed
        parts["outside"] = max(allocated + beyond_heap - claimed - self.claimed_by_others, 0)
        return {kind: round(size) for kind, size in parts.items()}

    def _fresh_pages(self) -> int:
        """Pages that were mapped all along and are only now touched are a buffer filling."""
        return min(self.grown("resident"), self.grown("mapped"))

    def _staleness(self, account: Account) -> float:
        """The share of the calls so far that may pass unread, however fast they are. It makes a
        short run tell, at a cost that grows only with the logarithm of a long one."""
        pages = self.grown("resident") if sight().blind_to else self._fresh_pages()
        grown = max(self.grown("allocated"), pages)
        return 1 / 16 if account.keeps_gaining or grown >= self._notable else 1

    def _wait_after(self, cost: float) -> float:
        return cost * max(len(Ledger._open), 1) / _TIME_SHARE

    def _before_call(self) -> None:
        for sample in self.followed:
            sample.shared.before_call()

    def _after_call(self) -> int:
        """Credit earlier samples with what they turn out to have handed over. Returns the bytes
        that were freed only now because they were being followed."""
        all_freed = 0
        for sample in self.followed:
            handed_over, freed = sample.shared.after_call()
            for estimate, weight in sample.charged:
                estimate.amend(sample.gained, sample.gained - handed_over, weight)
            sample.gained -= handed_over
            all_freed += freed
        self.followed = [
            sample
            for sample in self.followed
            if sample.shared and sample.shared.calls_followed < _FOLLOWED_CALLS
        ]
        return all_freed


def complain(error: Exception) -> None:
    """Once for each type of error. Logged, since a warning can be set to raise."""
    if type(error) not in _complained_of:
        _complained_of.add(type(error))
        logging.getLogger("leakfree_envs").warning("MemoryMonitor skips a reading: %r", error)


def _excess(change: int, explained: int) -> int:
    """How far `change` goes past `explained`, in its own direction."""
    if change > 0:
        return max(change - max(explained, 0), 0)
    return min(change - min(explained, 0), 0)
