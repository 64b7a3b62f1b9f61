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
import functools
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
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

PARTS = 6  # of a trace. In the first, the working set comes to be made of traced allocations.
_LARGEST_CAPTURE = 400e6
_DEPTH, _DEEPEST = 5, 500  # frames shown, and frames searched for the user's own
_MOST_SITES, _MOST_NATIVE = 2000, 40  # symbols are slow to look up
_DIAGNOSIS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIBRARIES = (os.path.dirname(os.__file__), os.path.dirname(_DIAGNOSIS), "<frozen")
_WRAPPERS = re.compile(
    r"gymnasium[/\\](wrappers[/\\]common|utils[/\\]passive_env_checker|core)\.py"
    r"|torch[/\\]nn[/\\]modules[/\\]module\.py"
)
# Calls that are well known to leak in a loop, by their file and function.
_HABITS = re.compile(
    r"(?P<predict>keras.*:predict$)|(?P<compile>jax[/\\]_src[/\\](compiler|interpreters.mlir)\.py)"
    r"|(?P<plot>matplotlib[/\\]pyplot\.py:(imshow|plot|scatter|figure|subplots)$)"
)
_OWN_NEW = re.compile("lib(jemalloc|tcmalloc|mimalloc)")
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


class Stack(NamedTuple):
    """What is kept of the Python frames above an allocation.

    Attributes:
        own: The innermost in the user's own code. For a thread that has no frames, the line that
            was running meanwhile.
        python: The innermost ones, innermost first.
        habit: The name in `_HABITS` of a call on the way.
    """

    own: Frame | None
    python: tuple[Frame, ...]
    habit: str | None = None


Site = dict[str, Any]  # a `Stack`, its gain `per_part`, and its `native` frames


def has_memray() -> bool:
    return importlib.util.find_spec("memray") is not None


def is_users(path: str) -> bool:
    return not (path.startswith(_LIBRARIES) or re.search(r"[/\\](site|dist)-packages[/\\]", path))


def is_ours(path: str) -> bool:
    """Whether it is a file of the soak or the watch. A monitor only passes calls on."""
    return path.startswith(_DIAGNOSIS) and not path.startswith(os.path.join(_DIAGNOSIS, "monitor"))


def showing_cpp(variables: Mapping[str, str]) -> dict[str, str]:
    """The environment for a process that is to be traced.

    Some mallocs have a C++ `new` of their own, which memray can't see. Loaded ahead of them, the
    usual one takes its place, and passes each call to the same malloc.
    """
    preload = variables.get("LD_PRELOAD", "")
    first = {"LD_PRELOAD": f"libstdc++.so.6 {preload}"} if _OWN_NEW.search(preload) else {}
    return {**variables, **first}


def unseen_new() -> str | None:
    """The malloc in this process whose own `new` is in use."""
    preload = os.environ.get("LD_PRELOAD", "")
    found = _OWN_NEW.search(preload)
    return found[1] if found and "libstdc++" not in preload[: found.start()] else None


def by_line(sites: list[Site]) -> list[Site]:
    """Summed by the user's own line, with the heaviest stack under each. All go largest first."""
    total = sum(site["per_part"] for site in sites)
    has_one_line = len({repr(site["own"]) for site in sites if site["per_part"] > total / 20}) == 1
    groups: dict[str, list[Site]] = {}  # by repr, since JSON turns a frame into a list
    for site in sites:
        # Two leaks in a library can lie under one line of the user's, such as `model.learn()`.
        stands_alone = not site["own"] or (has_one_line and site["per_part"] > total / 3)
        groups.setdefault(repr([site["own"], *site["python"][:2] * stands_alone]), []).append(site)
    lines = []
    for group in groups.values():
        habits: collections.Counter[str | None] = collections.Counter()
        for site in group:
            habits[site["habit"]] += site["per_part"]
        lines.append(
            {**group[0], "per_part": habits.total(), "habit": max(habits, key=habits.__getitem__)}
        )
    return sorted(lines, key=lambda line: -line["per_part"])


def in_words(site: Site) -> Site:
    """With each frame as text. It takes the source lines from this process, as a notebook has."""
    own, python = site["own"] and str(Frame(*site["own"])), site["python"]
    return {**site, "own": own, "python": [str(Frame(*frame)) for frame in python]}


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

    def growth(self) -> list[Site]:
        """This may take long, and may be asked in another process, of the same Python."""
        batches: dict[Stack, list[tuple[int, int, int]]] = {}
        heaviest: dict[Stack, tuple[int, Any]] = {}
        with contextlib.closing(self.memray.FileReader(self._capture)) as reader:
            times = [snapshot.time / 1000 for snapshot in reader.get_memory_snapshots()]
            # A mark's snapshot is the first after it. Times are rounded down to milliseconds.
            shots = [bisect.bisect(times, mark + 0.001) for mark in self.marks]
            records = reader.get_temporal_allocation_records(merge_threads=True)
            for stack, record, intervals in _with_stacks(records):
                lives = _lives(intervals, shots)
                batches.setdefault(stack, []).extend(lives)
                kept = sum(size for _, end, size in lives if end == len(shots))
                if kept >= heaviest.get(stack, (0, None))[0]:
                    heaviest[stack] = kept, record
            gains = _gains(batches, len(shots))
            return _sites(gains, lambda stack: heaviest[stack][1].native_stack_trace())


class PythonTrace:
    """By tracemalloc, which sees Python and NumPy. Stopping it beside busy threads can crash."""

    def __init__(self, capture: str) -> None:
        """The marks go to the file `capture`, where a census can't take them for growth."""
        self._capture, self._marks = capture, 0

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        tracemalloc.start(_DEEPEST)
        try:
            yield
        finally:
            tracemalloc.stop()

    def mark(self) -> None:
        sizes: collections.Counter[Stack] = collections.Counter()
        for site in tracemalloc.take_snapshot().statistics("traceback"):
            if stack := _stack(Frame(f.filename, f.lineno, "") for f in reversed(site.traceback)):
                sizes[stack] += site.size
        with open(self._capture, "ab") as file:
            pickle.dump(sizes, file)
        self._marks += 1

    def growth(self) -> list[Site]:
        with open(self._capture, "rb") as file:
            *earlier, last = (pickle.load(file) for _ in range(self._marks))
        gains = {
            stack: steady_gain([sizes[stack] for sizes in earlier], strictly=True) for stack in last
        }
        return _sites(gains, lambda _: [])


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


def _gains(batches: dict[Stack, list[tuple[int, int, int]]], marks: int) -> dict[Stack, float]:
    """Timing deals a native thread's allocations out to lines, so a steady whole can have unsteady
    shares. What the whole gains beyond its shares goes to the line that was dealt the most."""

    def kept(stack: Stack) -> int:
        return sum(size for first, end, size in batches[stack] if 0 < first < end - 1 == marks - 1)

    gains = {stack: _gain(lives, marks) for stack, lives in batches.items() if lives}
    shares = [stack for stack in gains if not stack.python]
    whole = _gain([batch for stack in shares for batch in batches[stack]], marks)
    if (rest := whole - sum(gains[stack] for stack in shares)) > 0:
        gains[max(shares, key=kept)] += rest
    return gains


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


def _sites(gains: dict[Stack, float], native: Callable[[Stack], Any]) -> list[Site]:
    growing = sorted(filter(gains.__getitem__, gains), key=gains.__getitem__, reverse=True)
    return [
        {
            **stack._asdict(),
            "per_part": gains[stack],
            "native": _native_frames(native(stack)) if rank < _MOST_NATIVE else [],
        }
        for rank, stack in enumerate(growing[:_MOST_SITES])
    ]


def _with_stacks(records: Iterable[Any]) -> Iterator[tuple[Stack, Any, list[Any]]]:
    """A library's own threads work for whichever line of the user's allocated most meanwhile."""
    in_threads = []
    busy: dict[int, collections.Counter[Stack]] = collections.defaultdict(collections.Counter)
    for record in records:
        frames = [Frame(path, line, name) for name, path, line in record.stack_trace()]
        if not frames:
            in_threads.append(record)
        elif stack := _stack(frames):
            yield stack, record, record.intervals
            for interval in record.intervals if stack.own else ():
                busy[interval.allocated_before_snapshot][stack._replace(python=())] += 1
    moments = sorted(busy)
    lines = [Stack(None, ()), *(busy[moment].most_common(1)[0][0] for moment in moments)]
    for record in in_threads:
        for interval in record.intervals:
            yield (
                lines[bisect.bisect(moments, interval.allocated_before_snapshot)],
                record,
                [interval],
            )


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


def _stack(frames: Iterable[Frame]) -> Stack | None:
    """None for what the tools themselves allocate, and for modules being imported."""
    inner: list[Frame] = []
    own = habit = None
    for frame in frames:
        if frame.path.startswith(("<frozen importlib", __file__)):
            return None
        if is_ours(frame.path):
            break
        own = own or (frame if is_users(frame.path) else None)
        habit = habit or (None if own else _habit(frame.path, frame.function))
        passes_on = _WRAPPERS.search(frame.path) or frame.path.startswith(_DIAGNOSIS)
        if len(inner) < _DEPTH and not (inner and passes_on):
            inner.append(frame)
    return Stack(own, tuple(inner), habit) if inner else None


@functools.cache
def _habit(path: str, function: str) -> str | None:
    found = _HABITS.search(f"{path}:{function}")
    return found.lastgroup if found else None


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
