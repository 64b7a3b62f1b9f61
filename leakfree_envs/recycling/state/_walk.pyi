"""Takes a graph of objects apart into flat records, one for each object."""

from collections.abc import Callable, Container
from typing import Any

from leakfree_envs.recycling.state.kind import Kind, Record, Ref, Taken

DEEPEST: int  # levels of recursion, after which an object waits for its turn
OBJECT_BYTES: int  # about what one takes in memory
ATOM_BYTES: int

class TooLarge(Exception):
    """A walk has passed its limit."""

class FoundSection(Exception):
    """An attribute has turned out to be a section, and the walk must begin again."""

def key_of(value: Any) -> int: ...
def payload_size(payload: Any) -> int: ...
def take(kind: Kind, value: Any) -> tuple[Kind, Taken]:
    """The kind is `Refused` if that fails."""

class Walk:
    """It holds every object that it has met, so that no two have the same key.

    Args:
        elsewhere: The keys of objects that another walk records.
        limit: The bytes at which it gives up.
        key: In the place of `key_of`.
        take: Sorts an object and takes it apart, unless that is a plain list, tuple or dict.
    """

    records: dict[int, Record]
    objects: dict[int, Any]

    def __init__(
        self,
        elsewhere: Container[int] = (),
        limit: float = ...,
        *,
        key: Callable[[Any], int] | None = None,
        take: Callable[[Any], tuple[Kind, Taken]] | None = None,
    ) -> None: ...
    def add(self, value: Any) -> Ref: ...

class CoreWalk(Walk):
    """Of all but the sections, whose names `heavy` has by their owners'. It adds to them."""

    sections: list[tuple[str, Any]]

    def __init__(self, heavy: dict[str, set[str]]) -> None: ...

def noteworthy(
    records: dict[int, Record], kinds: frozenset[str], unless: dict[int, Any]
) -> list[int]:
    """The keys of the records of those kinds."""
