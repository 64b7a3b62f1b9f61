"""`leakfree run`: become the given program, with the fixes on in every Python that it starts."""

import argparse
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from leakfree_envs.cli import UsageError, cannot_start
from leakfree_envs.fixes import at_startup
from leakfree_envs.fixes.replacing.notices import shared_record
from leakfree_envs.processes.startup import environment_with

_EXAMPLE = "leakfree run -- python train.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--replace] -- PROGRAM [ARGUMENT ...]"
    parser.epilog = f"example: {_EXAMPLE}"
    parser.add_argument(
        "--replace",
        action="store_true",
        help="also have the stock Box2D ids, such as CarRacing-v3, make the leak-free envs",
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

    variables = environment_with(at_startup)
    if args.replace:
        variables[at_startup.REPLACE_VARIABLE] = "1"
        variables |= shared_record()

    # Python ignores these two, and an ignored signal would stay ignored in the program.
    handlers = {sig: signal.signal(sig, signal.SIG_DFL) for sig in (signal.SIGPIPE, signal.SIGXFSZ)}
    try:
        # With no process in between, signals and the exit status need no passing on.
        os.execvpe(command[0], command, variables)
    except OSError as error:
        for sig, handler in handlers.items():
            signal.signal(sig, handler)
        raise cannot_start("run", command, error) from error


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
