"""Finds the lines whose allocations keep adding up.

A trace notes, at each of several marks, how much of what each stack has allocated is still there.
A leak's allocations build up from first mark to last. A working set's are replaced, and a cache's
level off. The last mark only shows what stays.

It needs only the standard library and memray, since `leakfree watch` loads it into programs whose
Python may lack this package.
"""

import ast
import bisect
import collections
import contextlib
import gc
import importlib.util
import itertools
import linecache
import os
import pickle
import re
import sys
import time
import tracemalloc
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

PARTS = 6  # of a trace. In the first, the working set comes to be made of traced allocations.
_LARGEST_CAPTURE = 400e6
_DEPTH = 5
_MOST_SITES = 40
_DIAGNOSIS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIBRARIES = (os.path.dirname(os.__file__), os.path.dirname(_DIAGNOSIS), "<frozen")
_WRAPPERS = re.compile(
    r"gymnasium[/\\](wrappers[/\\]common|utils[/\\]passive_env_checker|core)\.py"
    r"|torch[/\\]nn[/\\]modules[/\\]module\.py"
)
_INTERPRETER = re.compile(r"_?Py|.*vectorcall|cfunction_|slot_|type_call|method_|builtin_|gc_")


class Frame(NamedTuple):
    """`function` is empty where the tracer doesn't know it."""

    path: str
    line: int
    function: str

    def __str__(self) -> str:
        name = self.function or _function_at(self.path, self.line)
        function = f" in {name}" if name else ""
        source = linecache.getline(self.path, self.line).strip()
        return f"{self.path}:{self.line}{function}  {source}".rstrip()


class Growth(NamedTuple):
    """One stack's gain in bytes for each of the trace's `PARTS`.

    Attributes:
        own: The innermost frame in the user's own code.
        python: The innermost frames, innermost first.
        native: The frames between the allocator and the interpreter.
    """

    per_part: float
    own: Frame | None
    python: tuple[Frame, ...]
    native: list[str]


_Stack = tuple[Frame | None, tuple[Frame, ...]]


def has_memray() -> bool:
    return importlib.util.find_spec("memray") is not None


def is_users(path: str) -> bool:
    return not (path.startswith(_LIBRARIES) or re.search(r"[/\\](site|dist)-packages[/\\]", path))


def is_ours(path: str) -> bool:
    """Whether it is a file of the soak or the watch. A monitor only passes calls on."""
    return path.startswith(_DIAGNOSIS) and not path.startswith(os.path.join(_DIAGNOSIS, "monitor"))


class NativeTrace:
    """By memray, which sees every allocator and thread. `marks` are seconds since the epoch."""

    def __init__(self, capture: str, grain: float, marks: Iterable[float] = ()) -> None:
        """`grain` is the seconds between memray's snapshots, to which marks are rounded."""
        import memray

        self.memray = memray
        self.marks = list(marks)
        self._capture, self._grain = capture, grain

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with (
            _showing_ctypes_calls(),
            self.memray.Tracker(
                destination=self.memray.FileDestination(self._capture, compress_on_exit=False),
                native_traces=True,
                trace_python_allocators=True,
                memory_interval_ms=round(1000 * self._grain),
            ),
        ):
            yield

    def mark(self) -> None:
        """Waits for a snapshot, so that a thread which marks is at rest in it."""
        self.marks.append(time.time())
        time.sleep(4 * self._grain)

    def is_full(self) -> bool:
        return os.path.getsize(self._capture) > _LARGEST_CAPTURE

    def growth(self) -> list[Growth]:
        """This may take long, and may be asked in another process, of the same Python."""
        batches: dict[_Stack, list[tuple[int, int, int]]] = {}
        heaviest: dict[_Stack, tuple[int, Any]] = {}
        with contextlib.closing(self.memray.FileReader(self._capture)) as reader:
            times = [snapshot.time / 1000 for snapshot in reader.get_memory_snapshots()]
            # A mark's snapshot is the first after it. Times are rounded down to milliseconds.
            shots = [bisect.bisect(times, mark + 0.001) for mark in self.marks]
            for record in reader.get_temporal_allocation_records(merge_threads=True):
                if not (lives := _lives(record.intervals, shots)):
                    continue
                frames = (Frame(path, line, name) for name, path, line in record.stack_trace())
                if (stack := _stack(frames)) is None:
                    continue
                batches.setdefault(stack, []).extend(lives)
                kept = sum(size for _, end, size in lives if end == len(shots))
                if kept >= heaviest.get(stack, (0, None))[0]:
                    heaviest[stack] = kept, record
            gains = {stack: _gain(lives, len(shots)) for stack, lives in batches.items()}
            return [
                Growth(gain, *stack, _native_frames(heaviest[stack][1].native_stack_trace()))
                for stack, gain in _largest(gains)
            ]


class PythonTrace:
    """By tracemalloc, which sees Python and NumPy. Stopping it beside busy threads can crash."""

    def __init__(self, capture: str) -> None:
        """The marks go to the file `capture`, where a census can't take them for growth."""
        self._capture, self._marks = capture, 0

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        tracemalloc.start(4 * _DEPTH)
        try:
            yield
        finally:
            tracemalloc.stop()

    def mark(self) -> None:
        sizes: collections.Counter[_Stack] = collections.Counter()
        for site in tracemalloc.take_snapshot().statistics("traceback"):
            if stack := _stack(Frame(f.filename, f.lineno, "") for f in reversed(site.traceback)):
                sizes[stack] += site.size
        with open(self._capture, "ab") as file:
            pickle.dump(sizes, file)
        self._marks += 1

    def growth(self) -> list[Growth]:
        with open(self._capture, "rb") as file:
            *earlier, last = (pickle.load(file) for _ in range(self._marks))
        gains = {
            stack: steady_gain([sizes[stack] for sizes in earlier], strictly=True) for stack in last
        }
        return [Growth(gain, *stack, []) for stack, gain in _largest(gains)]


@contextlib.contextmanager
def _showing_ctypes_calls() -> Iterator[None]:
    """ctypes calls malloc by its address, past memray. Python's raw allocator only passes the call
    on to malloc, so for the while ctypes is given that address instead."""
    slots = []
    ctypes = sys.modules.get("ctypes")
    is_plain = os.environ.get("PYTHONMALLOC", "malloc") in ("malloc", "pymalloc")
    is_plain &= sys.platform == "linux" and not (sys.flags.dev_mode or sys.abiflags)
    if ctypes and is_plain and hasattr(ctypes.pythonapi, "PyMem_RawMalloc"):

        def slot(function: Any) -> Any:
            return ctypes.c_void_p.from_address(ctypes.addressof(function))

        process = ctypes.pythonapi  # a CDLL of our own would be left as garbage, and be reported
        detours = {
            slot(getattr(process, name)).value: slot(getattr(process, f"PyMem_Raw{name.title()}"))
            for name in ("malloc", "calloc", "realloc", "free")
        }
        for function in gc.get_referrers(*ctypes._CFuncPtr.__subclasses__()):
            is_function = issubclass(type(function), ctypes._CFuncPtr)
            if is_function and (address := slot(function).value) in detours:
                slots.append((function, address))
                slot(function).value = detours[address].value
    try:
        yield
    finally:
        for function, address in slots:
            slot(function).value = address


def steady_gain(levels: Sequence[float], *, strictly: bool = False) -> float:
    """The gain for each part, if the troughs rise early and late; or in all, if `strictly`."""
    if len(levels) < PARTS:
        return 0.0
    floor = [min(levels[len(levels) * part // PARTS :]) for part in range(1, PARTS)]
    first, middle, last = floor[0], floor[len(floor) // 2], floor[-1]
    is_steady = min(middle - first, last - middle) > (last - first) / 6
    if not is_steady or (strictly and len(set(floor)) < len(floor)):
        return 0.0
    return (last - first) / (len(floor) - 1)


def _gain(lives: list[tuple[int, int, int]], marks: int) -> float:
    def levels(batches: Iterable[tuple[int, int, int]]) -> list[int]:
        changes = [0] * (marks + 1)
        for first, end, size in batches:
            changes[first] += size
            changes[end] -= size
        return list(itertools.accumulate(changes[: marks - 1]))

    lasting = levels(batch for batch in lives if batch[1] == marks)
    # An array that grows by being copied leaves nothing old. But a scene can grow by chance.
    return steady_gain(lasting) or steady_gain(levels(lives), strictly=True)


def _largest(gains: dict[_Stack, float]) -> list[tuple[_Stack, float]]:
    growing = [pair for pair in gains.items() if pair[1]]
    return sorted(growing, key=lambda pair: -pair[1])[:_MOST_SITES]


def _lives(intervals: Iterable[Any], shots: list[int]) -> list[tuple[int, int, int]]:
    """For each batch of allocations that a mark saw: the first that did, the next, the bytes."""
    lives = []
    for interval in intervals:
        freed = interval.deallocated_before_snapshot
        first = bisect.bisect_left(shots, interval.allocated_before_snapshot)
        end = len(shots) if freed is None else bisect.bisect_left(shots, freed)
        if first < end:
            lives.append((first, end, interval.n_bytes))
    return lives


def _stack(frames: Iterable[Frame]) -> _Stack | None:
    """None for what the tools themselves allocate, and for modules being imported."""
    inner: list[Frame] = []
    own, is_empty = None, True
    for frame in frames:
        is_empty = False
        if frame.path.startswith(("<frozen importlib", __file__)):
            return None
        if is_ours(frame.path):
            break
        if own is None and is_users(frame.path):
            own = frame
        passes_on = _WRAPPERS.search(frame.path) or frame.path.startswith(_DIAGNOSIS)
        if len(inner) < _DEPTH and not (inner and passes_on):
            inner.append(frame)
    return (own, tuple(inner)) if inner or is_empty else None  # a native thread has no frames


def _function_at(path: str, line: int) -> str:
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(path))))
    except (SyntaxError, ValueError):
        return ""
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    names = [node.name for node in functions if node.lineno <= line <= (node.end_lineno or 0)]
    return names[-1] if names else ""


def _native_frames(frames: Iterable[tuple[str, str, int]]) -> list[str]:
    described = []
    for function, path, line in frames:
        if _INTERPRETER.match(function):
            break
        if function != "<unknown>":
            name = function if len(function) <= 100 else f"{function[:99]}…"
            described.append(f"{name} ({os.path.basename(path)}:{line})" if line else name)
    return described[:_DEPTH]
