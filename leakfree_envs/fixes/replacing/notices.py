"""What `--replace` tells the user."""

import warnings

_said: set[str] = set()


def say(text: str) -> None:
    """Once for each message, and past the filters: many training scripts ignore all warnings."""
    if text not in _said:
        _said.add(text)
        warnings.showwarning(text, RuntimeWarning, "leakfree run --replace", 0, line="")


def say_stock_runs(name: str, reason: str) -> None:
    say(f"{name} runs on Gymnasium's own env, mended but no faster, because {reason}.")
