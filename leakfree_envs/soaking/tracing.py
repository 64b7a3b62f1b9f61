"""Finds the lines that allocated what was never freed: by memray if installed, else tracemalloc."""

import collections
import contextlib
import importlib.util
import linecache
import os
import re
import threading
import tracemalloc
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import psutil

_DEPTH = 5
_SITES = 8
_SMALLEST_SHARE = 0.02
_OWN_FOLDER = str(Path(__file__).parent)
_WRAPPERS = re.compile(
    r"gymnasium[/\\](wrappers[/\\]common|utils[/\\]passive_env_checker|core)\.py"
)
_INTERPRETER = re.compile(r"_?Py|.*vectorcall|cfunction_|slot_|type_call|method_|builtin_")

Stack = tuple[tuple[str, int], ...]


class Tracer:
    """Takes two traces, and reports by how much the second exceeds the first."""

    def __init__(self, folder: Path) -> None:
        self.sees_native = importlib.util.find_spec("memray") is not None
        self._folder = folder
        self._traces: list[collections.Counter[Stack]] = []
        self._handles: list[collections.Counter[str]] = []
        self._native: dict[Stack, list[str]] = {}

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        kept: collections.Counter[Stack] = collections.Counter()
        with self._memray(kept) if self.sees_native else self._tracemalloc(kept):
            yield
        self._traces.append(kept)
        self._handles.append(collections.Counter(_handles()))

    def growth(self, ops: int) -> list[dict[str, Any]]:
        """The places that grew most, as the JSON of `result.Site`."""
        handles = self._handles[1] - self._handles[0]
        sites: list[dict[str, Any]] = [
            {"handle": handle, "per_op": count / (ops + 1)}
            for handle, count in handles.most_common(3)
            if count > 2
        ]
        grown = self._traces[1] - self._traces[0]
        sites += [
            {
                "per_op": size / ops,
                "python": [_describe_line(*frame) for frame in stack],
                "native": self._native.get(stack, []),
            }
            for stack, size in grown.most_common(_SITES)
            if size >= max(_SMALLEST_SHARE * grown.total(), ops / 4)
        ]
        return sites

    @contextlib.contextmanager
    def _tracemalloc(self, kept: collections.Counter[Stack]) -> Iterator[None]:
        tracemalloc.start(_DEPTH)
        try:
            yield
            snapshot = tracemalloc.take_snapshot()
        finally:
            tracemalloc.stop()
        for site in snapshot.statistics("traceback"):
            if stack := _stack((f.filename, f.lineno) for f in reversed(site.traceback)):
                kept[stack] += site.size

    @contextlib.contextmanager
    def _memray(self, kept: collections.Counter[Stack]) -> Iterator[None]:
        import memray

        file = self._folder / f"trace-{len(self._traces)}.bin"
        aggregated = memray.FileFormat.AGGREGATED_ALLOCATIONS
        with memray.Tracker(file, native_traces=True, file_format=aggregated):
            yield
        with memray.FileReader(file) as reader:
            records = sorted(reader.get_leaked_allocation_records(), key=lambda r: -r.size)
            for record in records:
                stack = _stack((path, line) for _, path, line in record.stack_trace())
                if not stack:
                    continue
                # Resolving symbols is slow, so it is done for the few that could be shown.
                if self._traces and stack not in kept and len(kept) < 8 * _SITES:
                    self._native[stack] = _native_frames(record.native_stack_trace())
                kept[stack] += record.size


def _stack(frames: Iterable[tuple[str, int]]) -> Stack:
    """The innermost frames that belong to the target."""
    stack: list[tuple[str, int]] = []
    for path, line in frames:
        if path.startswith(_OWN_FOLDER):
            break
        if not stack or not _WRAPPERS.search(path):  # as callers, they only pass the call on
            stack.append((path, line))
    return tuple(stack[:_DEPTH])


def _describe_line(path: str, line: int) -> str:
    return f"{path}:{line}  {linecache.getline(path, line).strip()}".rstrip()


def _native_frames(frames: Iterable[tuple[str, str, int]]) -> list[str]:
    """The frames between the allocator and the interpreter."""
    described = []
    for function, path, line in frames:
        if _INTERPRETER.match(function):
            break
        if function != "<unknown>":
            described.append(f"{function} ({Path(path).name}:{line})" if line else function)
    return described[:_DEPTH]


def _handles() -> Iterator[str]:
    """Each open descriptor, thread and child, with the numbers that tell them apart removed."""
    names = [f"thread {thread.name}" for thread in threading.enumerate()]
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            names.append(f"process {child.name()}")
    with contextlib.suppress(OSError):
        for descriptor in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                names.append(f"descriptor {os.readlink(f'/proc/self/fd/{descriptor}')}")
    return (re.sub(r"(?<=/tmp/)tmp\w{8}|\d+", "*", name) for name in names)
