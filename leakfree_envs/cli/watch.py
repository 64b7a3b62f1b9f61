"""`leakfree watch`: which process of a running program grows, and how fast?"""

import argparse
import signal
import traceback

import psutil

from leakfree_envs.cli import UsageError, cannot_start
from leakfree_envs.cli.arguments import positive
from leakfree_envs.diagnosis.reports import documents
from leakfree_envs.diagnosis.reports.console import open_console
from leakfree_envs.diagnosis.reports.text import printable, tell
from leakfree_envs.diagnosis.reports.watch_report import print_report
from leakfree_envs.diagnosis.watch.explainer import Explainer
from leakfree_envs.diagnosis.watch.watcher import Watcher
from leakfree_envs.processes.descendants import end_like
from leakfree_envs.processes.program import Joined, Started
from leakfree_envs.units import parse_duration, parse_size

_EXAMPLE = "leakfree watch -- python train.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [-h] [--explain] [--max-memory SIZE] [--json FILE] [--html FILE]"
        " (-- PROGRAM [ARGUMENT ...] | --pid N [--duration DURATION])"
    )
    parser.epilog = f"The exit status is the program's own. Example: {_EXAMPLE}"
    add = parser.add_argument
    add("--pid", type=int, metavar="N", help="follow a process that is already running")
    add(
        "--duration",
        type=positive(parse_duration),
        help="with --pid, stop after this long (default: at its end, or Ctrl-C)",
    )
    add("--explain", action="store_true", help="find the lines and objects behind a leak in Python")
    add(
        "--max-memory",
        type=positive(parse_size),
        metavar="SIZE",
        help="the job's limit, if only its scheduler knows it",
    )
    add("--json", metavar="FILE", help="save the results and their samples, as it goes")
    add("--html", metavar="FILE", help="write a web page with the memory curves, as it goes")
    add("program", nargs=argparse.REMAINDER, metavar="PROGRAM", help="the command line to run")


def run(args: argparse.Namespace) -> int:
    if not hasattr(signal, "SIGCHLD"):
        raise UsageError("watch needs POSIX signals, which this system lacks: on Windows, use WSL")
    command = args.program[1:] if args.program[:1] == ["--"] else args.program
    if bool(command) == (args.pid is not None):
        raise UsageError(f"name either a program or a --pid, as in: {_EXAMPLE}")
    if command and args.duration is not None:
        raise UsageError("--duration goes with --pid: a program is watched until it ends")
    try:
        documents.check_outputs(args.json, args.html)
    except documents.DocumentError as error:
        raise UsageError(printable(error)) from None

    explainer = Explainer(attaching=not command) if args.explain else None
    try:
        status = _watch(args, command, explainer)
    finally:
        if explainer:
            explainer.close()
    return end_like(status)


def _watch(args: argparse.Namespace, command: list[str], explainer: Explainer | None) -> int:
    environment = explainer.environment() if explainer else None
    program = _start(command, environment) if command else _join(args.pid, args.duration)
    try:
        watcher = Watcher(
            program, args.json, args.html, explainer=explainer, max_memory=args.max_memory
        )
        document = watcher.run()
        console = open_console(stderr=True)
        console.print()
        print_report(document, console)
    except Exception:
        if not command:
            raise
        tell(f"the watch failed, and the program runs on without it\n{traceback.format_exc()}")
        while program.wait(3600):
            pass
    return program.exit_status or 0


def _start(command: list[str], environment: dict[str, str] | None) -> Started:
    try:
        return Started(command, environment)
    except OSError as error:
        raise cannot_start("watch", command, error) from None


def _join(pid: int, seconds: float | None) -> Joined:
    try:
        program = Joined(pid, seconds)
    except psutil.AccessDenied:
        raise UsageError(f"process {pid} belongs to another user, and cannot be read") from None
    except (psutil.NoSuchProcess, ValueError, OverflowError):
        raise UsageError(f"there is no running process {pid}") from None
    tell(f"watching {program.command}; Ctrl-C ends the watch and leaves it running")
    return program
