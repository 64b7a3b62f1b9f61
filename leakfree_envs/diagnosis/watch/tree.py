"""Finding the processes of a program, and reading their memory."""

import contextlib
import dataclasses
import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

import psutil

from leakfree_envs.diagnosis.meters.shared_memory import UnmappedMemory
from leakfree_envs.processes.descendants import below, read_proc
from leakfree_envs.processes.gpu import GpuMemory, gpu_memory
from leakfree_envs.processes.memory import process_memory, reserves_ahead

_LONGEST_COMMAND = 400
_BUDGET = re.compile(rb"(?:^|\0)LEAKFREE_RECYCLED_AT=(\d+)")


@dataclasses.dataclass(frozen=True)
class Usage:
    """One process at one moment.

    Attributes:
        memory: What the kernel can't drop, resident or swapped. A shared page is divided among
            its users, so that a sum over processes counts it once.
        reserved: What it has asked for, touched or not.
        exact: False where only RSS could be read, which counts a shared page for every user.
        allocator: Its name, if it is one that reserves far ahead.
        budget: For a recycled worker, the size at which it is replaced; 0 if that goes by episodes.
    """

    parent: int
    command: str
    memory: int
    reserved: int
    exact: bool = True
    allocator: str | None = None
    budget: int | None = None


@dataclasses.dataclass(frozen=True)
class Reading:
    """A tree at one moment. Each key of `usages` is a process, and has a `pid`.

    Attributes:
        unmapped: What it keeps in memfds, shared memory and tmpfs files, outside its mappings.
        strays: The growth of tmpfs files whose maker is unknown, by the pattern of their names.
    """

    usages: Mapping[Any, Usage]
    unmapped: int = 0
    strays: Mapping[str, int] = dataclasses.field(default_factory=dict)
    gpu: GpuMemory | None = None


class Tree:
    """`root` and all below it. A process that was seen once is followed even as an orphan.

    Attributes:
        unwatched: The watch's own processes.
    """

    def __init__(self, root: int, unwatched: set[int] | None = None) -> None:
        self.unwatched = unwatched or set()
        self._members = {root: _Member(root)}
        self._unmapped = UnmappedMemory()

    def read(self) -> Reading:
        self._discover()
        usages = {}
        for pid, member in sorted(self._members.items()):
            if pid not in self.unwatched and not self._is_helping(member):
                with contextlib.suppress(psutil.Error):
                    if (usage := member.read()).memory:
                        usages[member.process] = usage
        pids = [process.pid for process in usages]
        return Reading(usages, self._unmapped.read(pids), self._unmapped.strays, gpu_memory(pids))

    def _is_helping(self, member: "_Member") -> bool:
        """Whether it is a child of one of the watch's helpers, such as a debugger."""
        return member.parent in self.unwatched and member.parent != os.getpid()

    def _discover(self) -> None:
        self._members = {pid: member for pid, member in self._members.items() if member.refresh()}
        roots = {pid for pid, one in self._members.items() if one.parent not in self._members}
        for pid in {pid for root in roots for pid in below(root)} - self._members.keys():
            with contextlib.suppress(psutil.Error):
                self._members[pid] = _Member(pid)


class _Member:
    def __init__(self, pid: int) -> None:
        self.process = psutil.Process(pid)
        self.parent = self.process.ppid()
        self._readings = 0
        self._arguments: list[str] = []
        self._traits: dict[str, Any] = {}

    def refresh(self) -> bool:
        """Whether it is still there."""
        try:
            self.parent = self.process.ppid()  # which also notices that the number was reused
        except psutil.Error:
            return False
        return True

    def read(self) -> Usage:
        pid = self.process.pid
        memory, totals = process_memory(pid), self.process.memory_info()
        arguments = self.process.cmdline()
        self._readings += 1
        # These are slow to read, and seldom change but with the command or soon after the start.
        if arguments != self._arguments or self._readings.bit_count() == 1:
            self._arguments = arguments
            budget = _BUDGET.search(read_proc(pid, "environ"))
            self._traits = {
                "command": command_of(self.process),
                "allocator": reserves_ahead(pid),
                "budget": int(budget[1]) if budget else None,
            }
        return Usage(
            self.parent,
            memory=memory.held,
            reserved=getattr(totals, "data", totals.vms) + memory.shared_memory,
            exact=memory.exact,
            **self._traits,
        )


def command_of(process: psutil.Process) -> str:
    return (shlex.join(process.cmdline()) or process.name())[:_LONGEST_COMMAND]
