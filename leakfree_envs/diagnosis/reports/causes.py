"""What `--explain` found, in lines of text."""

from collections.abc import Mapping, Sequence
from typing import Any

from leakfree_envs.units import format_duration, format_size

Fields = Mapping[str, Any]

OTHER_THREAD = "a thread of native code, while that line ran"
HANDLE_REMEDIES = {
    "threads": "Close what starts the threads, such as a log writer, or make it only once.",
    "descriptors": "Close each file, socket and pipe, as a `with` block does.",
    "processes": "Close each vector env or pool that is done with, and wait for each subprocess.",
}


_REMEDIES = {
    "graph": "Keep loss.item() or loss.detach(): a tensor holds the whole graph that made it.",
    "view": "Keep a .copy() or a .clone(): a view holds all of the array that it looks into.",
    "garbage": "Call gc.collect() after dropping an old model or scene, or break its cycle.",
    "predict": "In a loop, call model(x) or model.predict_on_batch(x), not model.predict(x).",
    "compile": "JAX compiles again for each new env or function: make them once, outside the loop.",
    "plot": "Axes keep all that is drawn: update one image with set_data(), or close each figure.",
}
_NOTES = {
    "refused": "It was not looked into: {}.",
    "failed": "Looking inside it failed: {}.",
    "unreadable": "Its trace could not be read: {}.",
    "untraced": "memray could not trace it: {}.",
    "no memray": "To see the lines, install memray for {}.",
    "no gil": "Without the GIL, its objects cannot be walked safely.",
    "no line": "No line keeps adding memory. The process may be filling a buffer that was"
    " allocated earlier, or malloc may be unable to reuse what is freed.",
    "cut short": "Not every object was looked at: a holder may be missing.",
    "no holder": "No Python object holds it, so native code does.",
    "ended": "It ended during the trace, so its holders are not known.",
    "own new": "{} has its own C++ `new`, which tracing can't see. To see it, start the program"
    " under the watch, with LD_PRELOAD set for both.",
    "freed": "There is no line to explain: the target did free this memory.",
    "lost": "Under tracing, {}.",
    "children": "Tracing does not follow child processes: soak what runs in them on its own.",
    "unseen": "Tracing does not see {}.",
    "reused": "Python makes floats, tuples, lists and dicts from freed ones, which hides their line"
    " from tracing: go by who holds them.",
    "native": "Most of the growth is native, which Python cannot trace. To see where it is"
    " allocated, install memray: pip install 'leakfree-envs[memray]'.",
    "missed": "Tracing did not find most of the growth: a longer --duration may find more.",
}


def note(kind: str, detail: object = "") -> str:
    """What `--explain` could not see, and why."""
    return _NOTES[kind].format(detail)


def explanation_lines(name: str, explanation: Fields, still_grows: bool) -> list[str]:
    """Of a watched process. Indented lines are paths and code, which must not be wrapped.

    Once it has levelled, only its garbage is still worth telling of.
    """
    sites, holders, types = (explanation[part] for part in ("lines", "holders", "types"))
    if not still_grows:
        sites, holders, types = [], [holder for holder in holders if holder["garbage"]], []
    lines = []
    if sites:
        traced = format_duration(explanation["seconds"])
        lines.append(f"In a trace of {traced}, what stayed in {name} was allocated at:")
        lines += [line for site in sites for line in _site_lines(site)]
    if held := object_lines(holders, types):
        lines += held if lines else [f"In {name}:", *held]
    notes = explanation["notes"] if still_grows else []
    return [
        *lines,
        *(one if lines else f"{name}: {one}" for one in notes),
        *remedies(holders, sites),
    ]


def remedies(holders: Sequence[Fields], sites: Sequence[Fields]) -> list[str]:
    """The usual one for each well-known habit among the main holders and lines."""
    habits = dict.fromkeys(str(found.get("habit")) for found in (*holders[:2], *sites[:1]))
    return [f"The usual remedy: {_REMEDIES[habit]}" for habit in habits if habit in _REMEDIES]


def object_lines(holders: Sequence[Fields], types: Sequence[Fields], when: str = "") -> list[str]:
    """Who holds what grows, and its types."""
    lines = [f"The holders{when}:"] if holders else []
    for holder in holders:
        amounts = [format_size(holder["bytes"])] if holder["bytes"] else []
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
    thread = [OTHER_THREAD] if own and not inner else []
    frames = [*filter(None, [own]), *thread, *reversed(below[:2]), *native[:1]]
    first, *rest = frames or ["a thread of native code"]
    return [f"    {site['share']:4.0%}  {first}", *(f"            in {frame}" for frame in rest)]
