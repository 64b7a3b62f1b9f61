"""Which resets have loaded something that later ones leave alone, such as a level's scene."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple

from leakfree_envs.recycling.state.calls import Calls, Scope
from leakfree_envs.recycling.state.checkpoints import Checkpoint
from leakfree_envs.recycling.state.origins import Origin, origin_of

Line = tuple[str, str, int]  # a file, a function and a number

REHEARSALS = "rehearsals"  # in a checkpoint: the resets that a new worker repeats, oldest first

_MOST_REHEARSALS = 8


class Rehearsal(NamedTuple):
    """A past reset.

    Attributes:
        request: The pickle of its seed, its options and its entropy.
        lines: The conditional native calls that it was the last to make.
    """

    before: Checkpoint
    request: bytes
    lines: frozenset[Line]


def with_rehearsal(earlier: list[Rehearsal], new: Rehearsal) -> list[Rehearsal]:
    """The first reset always stays, and another until later ones have done all that it did."""
    new.before.pop(REHEARSALS, None)
    later = [each._replace(lines=each.lines - new.lines) for each in earlier[1:]]
    return [*earlier[:1], *[each for each in later if each.lines][2 - _MOST_REHEARSALS :], new]


def conditional_lines(calls: Calls, scopes: Iterable[Scope]) -> frozenset[Line]:
    """Where the user's code calls the simulator, in those functions or below, under an `if`."""
    found = set()
    for scope in calls.within(scopes):
        code, flows = scope.function.__code__, scope.flows
        if origin_of(scope.function.__module__) is not Origin.USER:
            continue
        for call, offset in flows.calls:
            if any(offset in guard.body for guard in flows.guards) and (
                calls.is_native(call, scope) or calls.reach_native(calls.callees(call, scope))
            ):
                number = next(n for start, end, n in code.co_lines() if start <= offset < end)
                found.add((code.co_filename, code.co_name, number or 0))
    return frozenset(found)


@contextlib.contextmanager
def noting(lines: frozenset[Line], reached: set[Line]) -> Iterator[None]:
    functions = {name for _, name, _ in lines}

    def on_call(frame: FrameType, *_: Any) -> Any:
        return on_line if frame.f_code.co_name in functions else None

    def on_line(frame: FrameType, *_: Any) -> Any:
        if (line := (frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno)) in lines:
            reached.add(line)
        return on_line

    tracer = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(tracer)
