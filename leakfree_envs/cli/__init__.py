"""The `leakfree` command: arguments in, exit status out."""

import os
import shlex
from collections.abc import Sequence

from leakfree_envs.diagnosis.reports.text import printable


class UsageError(Exception):
    """A mistake in what the user asked for, shown as one line and exit status 2."""


def cannot_start(subcommand: str, command: Sequence[str], error: OSError) -> UsageError:
    """Why the program after `leakfree SUBCOMMAND --` did not start, and what to try."""
    program, hint = command[0], ""
    if " " in program and not os.path.exists(program):
        hint = " (if that is a whole command line, leave out the quotes)"
    elif program.endswith(".py"):
        hint = f" (try: leakfree {subcommand} -- python {shlex.join(command)})"
    return UsageError(printable(f"cannot run {program}: {error.strerror}{hint}"))
