"""What the soak asks of IPython, in a program that is running it."""

import importlib
import linecache
import re
import sys
from typing import Any

_FRAME = re.compile(r"^(.+?):(\d+)(?= |$)")
# As a traceback words it, and as faulthandler does.
_STACK_LINE = re.compile(r'^  File "(.+)", line (\d+)(,? in .*)(\n    .*)?', re.MULTILINE)


class CellOutput:
    """One output of the running cell. Each `show` replaces the last, in the saved notebook too."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._shown: dict[str, str] = {}

    def show(self, text: str, html: str) -> None:
        bundle = {"text/plain": text, "text/html": html}
        if not self._shown:
            display = importlib.import_module("IPython.display").display
            self._handle = display(bundle, raw=True, display_id=True)
        elif bundle != self._shown:
            self._handle.update(bundle, raw=True)
        self._shown = bundle


def in_kernel() -> bool:
    """Whether this is a notebook's process, not a terminal's or a script's."""
    return getattr(_shell(), "kernel", None) is not None


def frame_with_cell(frame: str) -> str:
    """`path:line ...`, with a cell's name in place of the file that IPython made up for it."""

    def named(found: re.Match[str]) -> str:
        return f"{cell}, line {found[2]}" if (cell := _cell_of(found[1])) else found[0]

    return _FRAME.sub(named, frame)


def stack_with_cells(stack: str) -> str:
    """A worker's stack, with the names and the source of cells, which only this process has."""

    def named(found: re.Match[str]) -> str:
        path, line, function, _ = found.groups()
        if not (cell := _cell_of(path)):
            return found[0]
        source = linecache.getline(path, int(line)).strip()
        return f"  {cell}, line {line}{function}\n    {source}"

    return _STACK_LINE.sub(named, stack)


def _cell_of(path: str) -> str:
    name_of = getattr(getattr(_shell(), "compile", None), "format_code_name", None)
    return " ".join((name_of and name_of(path)) or ())


def _shell() -> Any:
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_ipython and get_ipython()
