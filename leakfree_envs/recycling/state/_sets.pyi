"""A set's hash table. Its history decides the order of its items, and an env may draw by that."""

from collections.abc import Set
from typing import Any

def table_of(value: Set[Any]) -> bytes:
    """Its size, and the slot and hash of each item, and of each that was removed."""

def arrange(value: Set[Any], items: list[Any], saved: bytes) -> None:
    """Give that table to a set that was just made of `items`, unless their hashes differ here."""
