"""Picks the subcommand and turns whatever it raises into an exit status."""

import argparse
import importlib
import sys
import traceback
from collections.abc import Sequence

from leakfree_envs import __version__
from leakfree_envs.cli import UsageError
from leakfree_envs.cli.streams import shield_streams

_COMMANDS = {
    "soak": "tell whether an environment leaks, how fast and where",
    "watch": "follow the memory of a running program and its workers",
    "report": "print a saved soak or watch again, or write it as a web page",
    "run": "run a program with its libraries' leaks mended, and relaunch it if it still leaks",
}
_COULD_NOT_RUN = 2
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    shield_streams()
    try:
        args = _parser(chosen=arguments[0] if arguments else None).parse_args(arguments)
        status: int = args.run_command(args)
    except UsageError as error:
        print(f"leakfree: {error}", file=sys.stderr)
        return _COULD_NOT_RUN
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception:
        # Python's own status for a crash is 1, which would read as a leak.
        traceback.print_exc()
        return _COULD_NOT_RUN
    return status


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="leakfree", description="Find, mend and survive memory leaks in RL environments."
    )
    parser.add_argument("--version", action="version", version=f"leakfree {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:  # the others' imports would only slow the start
            command = importlib.import_module(f"leakfree_envs.cli.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(run_command=command.run)
    return parser
