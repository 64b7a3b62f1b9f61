"""The part of `leakfree watch --explain` that runs in the program, on the listener's thread.

The program's Python may lack this package, so this and the meters that it uses are loaded under
another name, and need only the standard library. Each process has a folder, in which the watch
leaves `request`. This renames it `taken`, and leaves `so_far`, `capture`, `marks` and `answer`.
"""

import atexit
import contextlib
import json
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from ..meters.heap_walk import Budget
from ..meters.holders import Census
from ..meters.tracing import NativeTrace, by_line, has_memray, in_words, unseen_new

_GRAIN = 0.1  # seconds


def answer(request: str) -> None:
    """`request` is a file with the seconds to trace for."""
    folder = os.path.dirname(request)
    try:
        os.rename(request, taken := os.path.join(folder, "taken"))
    except FileNotFoundError:  # withdrawn
        return
    with open(taken) as file:
        seconds = float(file.read())
    found: dict[str, Any] = {"python": sys.executable, "troubles": [], "own_new": unseen_new()}
    with _exit_waits() as exiting:
        try:
            _examine(folder, seconds, exiting, found)
        except Exception as error:
            found["troubles"].append(("failed", repr(error)))
        write_json(os.path.join(folder, "answer"), found)


def read_capture(folder: str) -> None:
    """Leaves `growth` there. It runs in a process of its own, with the program's memray."""
    with open(os.path.join(folder, "marks")) as file:
        marks = [json.loads(line)[0] for line in file if line.endswith("\n")]
    sites = NativeTrace(os.path.join(folder, "capture"), _GRAIN, marks).growth()
    write_json(os.path.join(folder, "growth"), [in_words(line) for line in by_line(sites)])


def write_json(path: str, content: object) -> None:
    """Whole or not at all, since the other side may look at any moment."""
    with open(f"{path}.draft", "w") as file:
        json.dump(content, file)
    os.replace(f"{path}.draft", path)


def _examine(folder: str, seconds: float, exiting: threading.Event, found: dict[str, Any]) -> None:
    trace = None
    if has_memray():  # imported before the census, which would count its modules
        trace = NativeTrace(os.path.join(folder, "capture"), _GRAIN)
        found["memray"] = os.path.dirname(os.path.dirname(str(trace.memray.__file__)))
    else:
        found["troubles"].append(("no memray", sys.executable))
    has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    if not has_gil:
        found["troubles"].append(("no gil", ""))

    write_json(os.path.join(folder, "so_far"), found)
    census = Census() if has_gil else None
    began = time.monotonic()
    if trace:
        try:
            _record(trace, folder, began + seconds, exiting)
        except (RuntimeError, OSError) as error:  # the program's own memray, or a full disk
            trace = None
            found["troubles"].append(("untraced", str(error)))
    if not os.path.isdir(folder):  # the watch has ended
        return
    if not trace:
        exiting.wait(began + seconds - time.monotonic())
    found["seconds"] = time.monotonic() - began
    if census and not exiting.is_set():
        found["objects"] = census.growth()


def _record(trace: NativeTrace, folder: str, deadline: float, exiting: threading.Event) -> None:
    """Each mark goes to a file at once, so that the trace can be read even after a kill."""
    with trace.recording():
        while time.monotonic() < deadline and not exiting.is_set() and not trace.is_full():
            with open(os.path.join(folder, "marks"), "a") as marks:
                print(json.dumps([time.time(), _anonymous_bytes()]), file=marks)
            exiting.wait(2 * _GRAIN)


def _anonymous_bytes() -> int:
    with contextlib.suppress(OSError), open("/proc/self/status") as status:
        if found := re.search(r"RssAnon:\s*(\d+)", status.read()):
            return 1024 * int(found[1])
    return 0


@contextlib.contextmanager
def _exit_waits() -> Iterator[threading.Event]:
    """Gives an event that is set when the program exits, which then waits for us to leave.

    An interpreter that is torn down under a running memray can crash.
    """
    exiting, left, pid = threading.Event(), threading.Event(), os.getpid()

    def wait_for_us() -> None:
        if os.getpid() == pid:  # a fork has no such thread
            exiting.set()
            left.wait(2 * Budget.SECONDS)

    atexit.register(wait_for_us)
    try:
        yield exiting
    finally:
        left.set()
        if not exiting.is_set():
            atexit.unregister(wait_for_us)
