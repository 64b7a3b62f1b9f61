"""`leakfree watch`: which process of a running program grows, and how fast?"""

import argparse
import contextlib
import shlex
import traceback

import psutil

from leakfree_envs.cli import UsageError
from leakfree_envs.descendants import end_like
from leakfree_envs.soaking import documents
from leakfree_envs.soaking.terminal import open_console
from leakfree_envs.soaking.text import printable
from leakfree_envs.units import parse_duration
from leakfree_envs.watching.program import Joined, Started
from leakfree_envs.watching.report import print_report
from leakfree_envs.watching.watcher import Watcher, tell

_EXAMPLE = "leakfree watch -- python train.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [-h] [--json FILE] [--html FILE]"
        " (-- PROGRAM [ARGUMENT ...] | --pid N [--duration DURATION])"
    )
    parser.epilog = f"The exit status is the program's own. Example: {_EXAMPLE}"
    add = parser.add_argument
    add("--pid", type=int, metavar="N", help="follow a process that is already running")
    add("--duration", help="with --pid, stop after this long (default: at its end, or Ctrl-C)")
    add("--json", metavar="FILE", help="save the results and their samples, as it goes")
    add("--html", metavar="FILE", help="write a web page with the memory curves, as it goes")
    add("program", nargs=argparse.REMAINDER, metavar="PROGRAM", help="the command line to run")


def run(args: argparse.Namespace) -> int:
    command = args.program[1:] if args.program[:1] == ["--"] else args.program
    if bool(command) == (args.pid is not None):
        raise UsageError(f"name either a program or a --pid, as in: {_EXAMPLE}")
    if command and args.duration is not None:
        raise UsageError("--duration goes with --pid: a program is watched until it ends")
    try:
        documents.check_outputs(args.json, args.html)
    except documents.DocumentError as error:
        raise UsageError(printable(error)) from None

    program = _start(command) if command else _join(args.pid, args.duration)
    try:
        document = Watcher(program, args.json, args.html).run()
        with contextlib.suppress(OSError):  # the terminal may be gone
            console = open_console(stderr=True)
            console.print()
            print_report(document, console)
    except Exception:
        if not command:
            raise
        tell(f"the watch failed, and the program runs on without it\n{traceback.format_exc()}")
        while program.wait(3600):
            pass
    return end_like(program.exit_status or 0)


def _start(command: list[str]) -> Started:
    try:
        return Started(command)
    except OSError as error:
        name = printable(command[0])
        hint = ""
        if len(command) == 1 and " " in name and isinstance(error, FileNotFoundError):
            hint = " (if that is a whole command line, leave out the quotes)"
        elif name.endswith(".py"):
            hint = f" (try: leakfree watch -- python {shlex.quote(name)})"
        raise UsageError(f"cannot run {name}: {error.strerror}{hint}") from None


def _join(pid: int, duration: str | None) -> Joined:
    try:
        seconds = None if duration is None else parse_duration(duration)
    except ValueError as error:
        raise UsageError(f"--duration: {error}") from None
    if seconds == 0:
        raise UsageError("--duration must be more than zero")
    try:
        program = Joined(pid, seconds)
    except psutil.AccessDenied:
        raise UsageError(f"process {pid} belongs to another user, and cannot be read") from None
    except (psutil.NoSuchProcess, ValueError, OverflowError):
        raise UsageError(f"there is no running process {pid}") from None
    tell(f"watching {program.command}; Ctrl-C ends the watch and leaves it running")
    return program
