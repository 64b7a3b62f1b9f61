"""Types for the options of more than one subcommand."""

import argparse
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def typed(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Let argparse show the parser's own message, not "invalid value"."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def positive(parse: Callable[[str], float]) -> Callable[[str], float]:
    def convert(text: str) -> float:
        if (value := parse(text)) <= 0:
            raise ValueError(f"{text!r} must be more than zero")
        return value

    return typed(convert)
