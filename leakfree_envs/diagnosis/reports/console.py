"""The terminal that the soak and the watch both print to."""

from rich.console import Console

VERDICT_STYLES = {
    "leak": "bold red",
    "flat": "green",
    "bounded": "cyan",
    "inconclusive": "yellow",
    "error": "bold magenta",
}


def open_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, highlight=False)
