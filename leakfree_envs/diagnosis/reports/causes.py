"""What `--explain` found, in lines of text."""

from collections.abc import Mapping, Sequence
from typing import Any

from leakfree_envs.units import format_duration, format_size

Fields = Mapping[str, Any]


def explanation_lines(name: str, explanation: Fields) -> list[str]:
    """Of a watched process. Indented lines are paths and code, which must not be wrapped."""
    lines = []
    if explanation["lines"]:
        traced = format_duration(explanation["seconds"])
        lines.append(f"In a trace of {traced}, what stayed in {name} was allocated at:")
        for site in explanation["lines"]:
            lines += _site_lines(site)
    if holders := object_lines(explanation["holders"], explanation["types"]):
        lines += holders if lines else [f"In {name}:", *holders]
    return lines + [note if lines else f"{name}: {note}" for note in explanation["notes"]]


def object_lines(holders: Sequence[Fields], types: Sequence[Fields], when: str = "") -> list[str]:
    """Who holds what grows, and its types."""
    lines = [f"The holders{when}:"] if holders else []
    for holder in holders:
        amounts = [format_size(holder["bytes"])]
        if holder["count"]:
            amounts.insert(0, f"{holder['count']:,} {'objects' if holder['garbage'] else 'more'}")
        lines.append(f"    {holder['path']}  ({', '.join(amounts)})")
    if types:
        told = (f"{t['type']} (+{t['count']:,}, {format_size(t['bytes'])})" for t in types)
        lines.append(f"Types that grow: {', '.join(told)}.")
    return lines


def _site_lines(site: Fields) -> list[str]:
    """The user's own line, and then the way down to the allocator."""
    own, inner = site["own"], site["python"]
    below = inner[: inner.index(own)] if own in inner else inner
    native = [frame for frame in site["native"] if not str(frame).startswith("operator new")]
    frames = [*filter(None, [own]), *reversed(below[:2]), *native[:1]]
    first, *rest = frames or ["a thread of native code"]
    return [f"    {site['share']:4.0%}  {first}", *(f"            in {frame}" for frame in rest)]
