"""Users' text, made safe to show."""

import re
import sys

# Control codes would steer a terminal, and lone surrogates can't be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """`text` with everything but newlines, tabs and visible characters written as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], str(text))


def tell(message: str) -> None:
    print(f"leakfree: {printable(message)}", file=sys.stderr, flush=True)
