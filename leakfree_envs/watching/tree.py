"""Finding the processes of a program, and reading their memory."""

import contextlib
import dataclasses
import re
import shlex
from collections.abc import Collection
from pathlib import Path

import psutil

from leakfree_envs.descendants import below

_LONGEST_COMMAND = 400
_KILOBYTES = re.compile(rb"^(\w+):\s+(\d+) kB$", re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class Usage:
    """One process at one moment.

    Attributes:
        memory: What the kernel can't drop, resident or swapped. A shared page is divided among
            its users, so that a sum over processes counts it once.
        reserved: What it has asked for, touched or not.
        exact: False where only RSS could be read, which counts a shared page for every user.
    """

    parent: int
    command: str
    memory: int
    reserved: int
    exact: bool = True


class Tree:
    """`root` and all below it. A process that was seen once is followed even as an orphan."""

    def __init__(self, root: int, unwatched: Collection[int] = ()) -> None:
        self._members = {psutil.Process(root)}
        self._unwatched = unwatched

    def read(self) -> dict[psutil.Process, Usage]:
        self._discover()
        usages = {}
        for process in sorted(self._members, key=lambda member: member.pid):
            if process.pid not in self._unwatched:
                with contextlib.suppress(psutil.Error):
                    if (usage := read_usage(process)).memory:
                        usages[process] = usage
        return usages

    def _discover(self) -> None:
        self._members = {member for member in self._members if member.is_running()}
        pids = {member.pid for member in self._members}
        found = set()
        for member in self._members:
            with contextlib.suppress(psutil.Error):
                if member.ppid() not in pids:
                    found.update(below(member.pid))
        for pid in found - pids:
            with contextlib.suppress(psutil.Error):
                self._members.add(psutil.Process(pid))


def read_usage(process: psutil.Process) -> Usage:
    shares = _kilobyte_fields(f"/proc/{process.pid}/smaps_rollup")
    with process.oneshot():
        parent, totals = process.ppid(), process.memory_info()
        command = (shlex.join(process.cmdline()) or process.name())[:_LONGEST_COMMAND]
    reserved = getattr(totals, "data", totals.vms)
    if "Pss" not in shares:
        return Usage(parent, command, totals.rss, reserved, exact=False)
    # Pages of files are left out: a data set that is mapped and read through is no leak.
    memory = shares["Pss"] - shares.get("Pss_File", 0) + shares.get("SwapPss", 0)
    return Usage(parent, command, memory, reserved + shares.get("Pss_Shmem", 0))


def _kilobyte_fields(path: str) -> dict[str, int]:
    try:
        content = Path(path).read_bytes()
    except OSError:  # not Linux, or another user's process
        return {}
    return {name.decode(): int(size) * 1024 for name, size in _KILOBYTES.findall(content)}
