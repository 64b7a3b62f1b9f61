"""Reads one launch's memory, and says when it must be asked to stop."""

import time

from leakfree_envs.processes.limits import address_room, memory_room
from leakfree_envs.processes.tree import ProcessTree
from leakfree_envs.relaunching.budget import LAST_MARGIN, Budget, Growth, fit

_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 0.02, 0.5  # seconds
_SHARE, _SHARE_WHEN_NEAR = 0.005, 0.05  # of one core
_FASTEST_GROWTH = 1e9  # bytes a second


class Measure:
    """One thing that can run out: the tree's memory, or a process's address space."""

    def __init__(self, size: int, budget: Budget) -> None:
        self.size, self.budget = size, budget
        self.growth = Growth(time.monotonic(), size, start=0)

    def headroom(self, saving: float) -> float:
        """How far it is from the size at which the program must be asked."""
        return self.budget.size - self.size - saving - self.growth.allowance(self.budget.size)


class Gauge:
    """Follows a tree's memory, and its fullest address space if `ulimit -v` bounds that.

    Attributes:
        interval: The seconds until the next reading. They shrink as the budget nears.
        peak: The most that the tree has held.
    """

    def __init__(self, tree: ProcessTree, max_memory: float | None, ceiling: float) -> None:
        self._tree, self._max_memory, self._ceiling = tree, max_memory, ceiling
        self._room = memory_room()
        self.memory = Measure(0, fit(0, 0, self._room, max_memory))
        self._addresses: Measure | None = None
        self.interval, self.peak = _SHORTEST_INTERVAL, 0

    @property
    def measures(self) -> list[Measure]:
        return [self.memory, *filter(None, [self._addresses])]

    @property
    def is_at_the_limit(self) -> bool:
        """Whether the kernel is about to kill in our cgroup, where it may take everything."""
        room = self._room
        return room.source == "cgroup" and room.available < LAST_MARGIN / 2 * room.limit

    def read(self, lead: float, passing: int, *, exact: bool) -> None:
        """`lead` is the time that a stop takes, and `passing` the bytes of a save under way."""
        cpu_before, now = time.process_time(), time.monotonic()
        size = self._tree.memory(exact=exact) + self._tree.unmapped_memory()
        self._room, self.peak = memory_room(), max(self.peak, size)
        self.memory.size = size
        self.memory.budget = fit(size, self.memory.growth.start, self._room, self._max_memory)
        if self._ceiling < self.memory.budget.size:
            self.memory.budget = Budget(self._ceiling, "kill")
        if rooms := list(filter(None, (address_room(one.pid) for one in self._tree.members))):
            room = min(rooms, key=lambda room: room.available)
            used = room.limit - room.available
            self._addresses = self._addresses or Measure(used, Budget(0, "ulimit"))
            start = self._addresses.growth.start
            self._addresses.size, self._addresses.budget = used, fit(used, start, room, None)
        for measure in self.measures:
            measure.size -= passing
            measure.growth.add(now, measure.size, lead + self.interval)
        cost = time.process_time() - cpu_before
        soonest = min(measure.headroom(0) for measure in self.measures) / _FASTEST_GROWTH
        wanted = min(max(soonest, cost / _SHARE_WHEN_NEAR), cost / _SHARE)
        self.interval = min(max(wanted, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)

    def start_over(self, *, keep_peak: bool) -> None:
        """The program's work begins here, so what it has grown by so far was no leak."""
        for measure in self.measures:
            start = max(measure.growth.peak, measure.size) if keep_peak else measure.size
            measure.growth = Growth(time.monotonic(), start, start)

    def fullest(self, saving: float) -> Measure:
        return min(self.measures, key=lambda measure: measure.headroom(saving))
