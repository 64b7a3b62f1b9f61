"""The processes of a program or a worker, and what they hold."""

import collections
import contextlib
import dataclasses
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import psutil

from leakfree_envs.processes.descendants import below, is_wrapper, nanoseconds_worked, read_proc
from leakfree_envs.processes.free_lists import freed_memory, libc_variables
from leakfree_envs.processes.gpu import GpuMemory, gpu_memory
from leakfree_envs.processes.limits import MemoryRoom, address_room
from leakfree_envs.processes.memory import counted_memory, process_memory, reserves_ahead
from leakfree_envs.processes.shared_memory import UnmappedMemory
from leakfree_envs.processes.throttle import Throttle

# In a recycled worker's environment: the size at which it is replaced, or 0 if episodes decide.
BUDGET_VARIABLE = "LEAKFREE_RECYCLED_AT"

_BUDGET = re.compile(rb"(?:^|\0)%b=(\d+)" % BUDGET_VARIABLE.encode())
_LONGEST_COMMAND = 400


class Counts(NamedTuple):
    """`mapped` is the size of the address space."""

    mapped: int
    threads: int
    descriptors: int


@dataclasses.dataclass(frozen=True)
class Usage:
    """One process at one moment.

    Attributes:
        memory: What the kernel can't drop, resident or swapped. A shared page is divided among
            its users, so that a sum over processes counts it once.
        reserved: What it has asked for, touched or not.
        exact: False where only RSS could be read, which counts a shared page for every user.
        allocator: Its name, if it is one that reserves far ahead.
        budget: For a recycled worker, its `BUDGET_VARIABLE`.
        children: Those that have ended and were never waited for count too.
        address_room: What `ulimit -v` leaves it.
        freed: What glibc's malloc keeps of the memory that it has freed, where that can be read.
    """

    parent: int
    command: str
    memory: int
    reserved: int
    exact: bool = True
    allocator: str | None = None
    budget: int | None = None
    threads: int = 0
    descriptors: int = 0
    children: int = 0
    address_room: MemoryRoom | None = None
    freed: int = 0


@dataclasses.dataclass(frozen=True)
class TreeUsage:
    """A tree at one moment. Each key of `usages` is a process, and has a `pid`.

    Attributes:
        unmapped: What it keeps in memfds, shared memory and tmpfs files, outside its mappings.
        unclaimed: The growth of tmpfs files whose maker is unknown, by the pattern of their names.
    """

    usages: Mapping[Any, Usage]
    unmapped: int = 0
    unclaimed: Mapping[str, int] = dataclasses.field(default_factory=dict)
    gpu: GpuMemory | None = None


class Member:
    """One process of a tree. Making one raises `psutil.Error` if it has gone."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.process = psutil.Process(pid)
        self.parent = self.process.ppid()
        self._overcount: int | None = None
        self._readings = 0
        self._arguments: list[str] = []
        self._traits: dict[str, Any] = {}
        self._libc_variables = range(0)
        self._freed: tuple[int | None, int] = (None, 0)  # its processor time then, and the bytes

    def refresh(self) -> bool:
        """Whether it is still there, if only as a zombie."""
        try:
            self.parent = self.process.ppid()  # which also notices that the number was reused
        except psutil.Error:
            return False
        return True

    def counts(self) -> Counts | None:
        """None once it has ended."""
        with contextlib.suppress(psutil.Error, OSError):
            if mapped := self.process.memory_info().vms:
                return Counts(mapped, self.process.num_threads(), self.process.num_fds())
        return None

    def memory(self, *, exact: bool) -> int:
        """The kernel's running count, less what that was over by at the last exact reading."""
        count = counted_memory(self.pid)
        if exact or self._overcount is None:
            before, held = count, process_memory(self.pid).held
            count = counted_memory(self.pid)
            # The smaller, so that what it takes or frees meanwhile is never passed over as shared.
            self._overcount = min(before, count) - held if held else 0
        return max(0, count - self._overcount)

    def usage(self, children: int = 0) -> Usage | None:
        """To the page. None once it has ended."""
        try:
            memory, totals = process_memory(self.pid), self.process.memory_info()
            self._update_traits()
        except psutil.Error:
            return None
        if not (held := memory.held):
            return None
        asked = getattr(totals, "data", totals.vms) + memory.shared_memory
        _, threads, descriptors = self.counts() or (0, 0, 0)
        return Usage(
            self.parent,
            memory=held,
            reserved=asked,
            exact=memory.exact,
            threads=threads,
            descriptors=descriptors,
            children=children,
            address_room=address_room(self.pid),
            freed=self._freed_memory(),
            **self._traits,
        )

    def _freed_memory(self) -> int:
        """Two thirds of a reading's cost, which a process that hasn't run since is spared."""
        if (worked := nanoseconds_worked(self.pid)) is None or worked != self._freed[0]:
            self._freed = worked, freed_memory(self.pid, self._libc_variables)
        return self._freed[1]

    def _update_traits(self) -> None:
        """They are slow to read, and seldom change but with the command or soon after the start."""
        arguments = self.process.cmdline()
        self._readings += 1
        if arguments != self._arguments or self._readings.bit_count() == 1:
            budget = _BUDGET.search(read_proc(self.pid, "environ"))
            self._traits = {
                "command": command_of(self.process),
                "allocator": reserves_ahead(self.pid),
                "budget": int(budget[1]) if budget else None,
            }
            self._arguments, self._libc_variables = arguments, libc_variables(self.pid)


class ProcessTree:
    """All the processes below `root`. One that was seen once is followed even as an orphan.

    Args:
        with_root: Whether `root` counts too, and isn't merely their keeper or watcher.
        helpers: The processes of whoever measures. They and their children are left out.
        unmapped: Follows the memory outside their mappings. Without it, that reads as 0.
    """

    def __init__(
        self,
        root: int,
        *,
        with_root: bool = False,
        helpers: Iterable[int] = (),
        unmapped: UnmappedMemory | None = None,
    ) -> None:
        self.helpers = set(helpers)
        self.members: list[Member] = []  # as of the last `refresh()`
        self._left_out = None if with_root else root
        self._known: dict[int, Member] = {}
        self._add([root])
        self._unmapped, self._unmapped_bytes = unmapped, 0
        self._listing, self._exact_reading = Throttle(0.005), Throttle(0.005)
        self._descriptor_walk = Throttle(0.05)

    def refresh(self) -> list[Member]:
        """Find the processes that have come and gone."""
        with self._listing:
            known = self._known = {pid: one for pid, one in self._known.items() if one.refresh()}
            roots = [pid for pid, one in known.items() if one.parent not in known]
            self._add({pid for root in roots for pid in below(root)} - known.keys())
        self.members = [
            member
            for pid, member in sorted(known.items())
            if pid != self._left_out and self.helpers.isdisjoint((pid, member.parent))
        ]
        return self.members

    def programs(self) -> list[psutil.Process]:
        """The topmost members, with a shell's children in the place of the shell."""
        members = {member.pid: member for member in self.refresh()}
        found = {pid for pid in members if not is_wrapper(pid)}

        def is_topmost(member: Member) -> bool:
            above = members.get(member.parent)
            return above is None or (above.pid not in found and is_topmost(above))

        return [members[pid].process for pid in sorted(found) if is_topmost(members[pid])]

    def memory(self, *, exact: bool = False) -> int:
        """What the processes hold. Cheap: running counts between exact readings."""
        exact = exact or self._exact_reading.is_due
        if exact or self._listing.is_due:
            self.refresh()
        with self._exact_reading if exact else contextlib.nullcontext():
            return sum(member.memory(exact=exact) for member in self.members)

    def unmapped_memory(self, *, fresh: bool = False) -> int:
        """What the members keep outside their mappings. Unless `fresh`, it may lag a little."""
        if self._unmapped is not None and (fresh or self._descriptor_walk.is_due):
            with self._descriptor_walk:
                self._unmapped_bytes = self._unmapped.read(self._pids(), fresh=fresh)
        return self._unmapped_bytes

    def gpu_memory(self) -> GpuMemory | None:
        """What the members hold on GPUs."""
        return gpu_memory(self._pids())

    def usage(self) -> TreeUsage:
        """Every live process, to the page."""
        children = collections.Counter(member.parent for member in self.refresh())
        usages = {m.process: usage for m in self.members if (usage := m.usage(children[m.pid]))}
        unmapped = self.unmapped_memory()
        unclaimed = self._unmapped.unclaimed if self._unmapped else {}
        return TreeUsage(usages, unmapped, unclaimed, self.gpu_memory())

    def _pids(self) -> list[int]:
        return [member.pid for member in self.members]

    def _add(self, pids: Iterable[int]) -> None:
        for pid in pids:
            with contextlib.suppress(psutil.Error):
                self._known[pid] = Member(pid)


def command_of(process: psutil.Process) -> str:
    return (shlex.join(process.cmdline()) or process.name())[:_LONGEST_COMMAND]
