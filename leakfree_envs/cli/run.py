"""`leakfree run`: a program with the fixes on in each of its Pythons, relaunched if need be."""

import argparse
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from leakfree_envs.cli import UsageError, cannot_start
from leakfree_envs.cli.arguments import positive, typed
from leakfree_envs.diagnosis.reports.text import tell
from leakfree_envs.fixes import at_startup
from leakfree_envs.fixes.replacing.notices import shared_record
from leakfree_envs.processes.startup import environment_with
from leakfree_envs.relaunching import resuming
from leakfree_envs.units import parse_duration, parse_size

_EXAMPLE = "leakfree run -- python train.py"
_RELAUNCH_FLAGS = ("max_memory", "signal", "grace", "max_relaunches")
_GRACE = 300.0  # seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [-h] [--replace] [--relaunch [--max-memory SIZE] [--signal NAME] [--grace TIME]"
        " [--max-relaunches N]] -- PROGRAM [ARGUMENT ...]"
    )
    parser.epilog = f"example: {_EXAMPLE}"
    parser.add_argument(
        "--replace",
        action="store_true",
        help="also have the stock Box2D ids, such as CarRacing-v3, make the leak-free envs, even "
        "ids that Gymnasium has dropped, such as LunarLander-v2",
    )
    add = parser.add_argument_group("relaunching").add_argument
    add(
        "--relaunch",
        action="store_true",
        help="before memory runs out, have the program save and stop, and start it again",
    )
    add(
        "--max-memory",
        type=typed(_parse_budget),
        metavar="SIZE",
        help="the size to stay under (default: a safe share of the tightest limit)",
    )
    add(
        "--signal",
        type=typed(_parse_signal),
        metavar="NAME",
        help="the signal on which the program saves and stops, if it doesn't use Checkpoints",
    )
    add(
        "--grace",
        type=positive(parse_duration),
        metavar="TIME",
        help="how long saving may take before the program is killed (default: 5m)",
    )
    add(
        "--max-relaunches",
        type=positive(_parse_count),
        metavar="N",
        help="end the run after so many (default: no limit with Checkpoints, and otherwise 100)",
    )
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, metavar="PROGRAM", help="the command line to run"
    )


def run(args: argparse.Namespace) -> int:
    command = args.program[1:] if args.program[:1] == ["--"] else args.program
    if not command or not command[0]:
        raise UsageError(f"name a program to run, as in: {_EXAMPLE}")
    if sys.platform == "win32":
        raise UsageError("run doesn't work on Windows: call leakfree_envs.patch() in the program")
    _refuse_isolated_python(command)

    for flag in _RELAUNCH_FLAGS:
        if getattr(args, flag) is not None and not args.relaunch:
            raise UsageError(f"--{flag.replace('_', '-')} goes with --relaunch")

    variables = environment_with(at_startup, *([resuming] if args.signal else []))
    if args.replace:
        variables[at_startup.REPLACE_VARIABLE] = "1"
        variables |= shared_record()
    if args.relaunch:
        return _relaunch(args, command, variables)

    # Python ignores these two, and an ignored signal would stay ignored in the program.
    handlers = {sig: signal.signal(sig, signal.SIG_DFL) for sig in (signal.SIGPIPE, signal.SIGXFSZ)}
    try:
        # With no process in between, signals and the exit status need no passing on.
        os.execvpe(command[0], command, variables)
    except OSError as error:
        for sig, handler in handlers.items():
            signal.signal(sig, handler)
        raise cannot_start("run", command, error) from error


def _relaunch(args: argparse.Namespace, command: list[str], variables: dict[str, str]) -> int:
    if sys.platform != "linux":
        raise UsageError("--relaunch needs Linux, to find and end all of a program's processes")
    # Here, so that a plain `leakfree run` starts without them.
    from leakfree_envs.processes.descendants import end_like
    from leakfree_envs.relaunching.launch import Settings
    from leakfree_envs.relaunching.supervisor import CannotStart, supervise

    grace = args.grace or _GRACE
    flags = (args.max_memory, args.signal, grace, args.max_relaunches)
    try:
        return end_like(supervise(Settings(command, variables, *flags, tell)))
    except CannotStart as refusal:
        raise cannot_start("run", command, refusal.error) from None


def _parse_budget(text: str) -> int:
    if (size := parse_size(text)) < 1e6:
        raise ValueError(f"no program fits in {size:,} bytes: give a unit, as in 600MB")
    return size


def _parse_signal(name: str) -> int:
    name = name.strip().upper()
    spellings = ((one, (one.name, one.name[3:], str(one.value))) for one in signal.Signals)
    known = {spelling: one for one, each in spellings for spelling in each}
    if name not in known:
        raise ValueError(f"{name!r} is not a signal: write it like SIGINT, TERM or usr1")
    if known[name].name in ("SIGKILL", "SIGSTOP"):
        raise ValueError(f"no program can save on {known[name].name}")
    return known[name]


def _parse_count(text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError(f"{text!r} is not a whole number")
    return int(text)


def _refuse_isolated_python(command: Sequence[str]) -> None:
    """Python would run with these flags, silently unmended."""
    if not re.fullmatch(r"python[\d.]*", Path(command[0]).name):
        return
    arguments = iter(command[1:])
    for argument in arguments:
        if isolating := re.match(r"-[^-cmWX]*?([EIS])", argument):
            raise UsageError(
                f"python -{isolating[1]} skips the start-up hook that applies the fixes: "
                "leave the flag out, or call leakfree_envs.patch() in the program"
            )
        if not re.match(r"-[^-cmWX]*([WX].*)?$", argument):
            return  # the script, module or code: what follows is its own
        if re.fullmatch(r"-[^WX]*[WX]", argument):
            next(arguments, None)  # that option's value
