"""Finding one's way among the records of a walk."""

import collections
from collections.abc import Iterator, Mapping

from leakfree_envs.recycling.state.kind import Record

Records = dict[int, Record]

UNKNOWN: Record = ("", None, None, [], None)


def children(record: Record) -> Iterator[tuple[str | int, int]]:
    """The place and key of each object that it refers to. A dict's values are placed by key."""
    kind, cls, attributes, parts, _ = record
    if cls:
        yield "__class__", cls[0]
    for name, ref in (attributes or {}).items():
        if type(ref) is tuple:
            yield name, ref[0]
    for index, ref in enumerate(parts):
        if type(ref) is tuple:
            is_keyed = kind == "Dict" and index % 2 and type(parts[index - 1]) is not tuple
            yield f"[{parts[index - 1]!r}]" if is_keyed else index, ref[0]


def paths(records: Mapping[int, Record], root: int) -> dict[int, str]:
    """The shortest way to each object, written much as in Python."""
    found, queue = {root: ""}, collections.deque([root])
    while queue:
        if (key := queue.popleft()) not in records:
            continue
        for place, child in children(records[key]):
            if child in found:
                continue
            kind, _, _, _, payload = records.get(child, UNKNOWN)
            if kind == "Class":  # these keep their names, whichever way they are met first
                found[child] = ".".join(payload)
            elif kind == "GlobalVariables" and payload[1]:
                found[child] = payload[0]
            elif isinstance(place, int):
                found[child] = f"{found[key]}[{place}]"
            else:
                found[child] = found[key] + "." * bool(found[key] and place[0] != "[") + place
            queue.append(child)
    return found


def describe(records: Mapping[int, Record], key: int, attribute: object = None) -> str:
    """For the user: the nearest attribute that is or holds it, such as `Maze.levels`."""
    seen = {key}
    while attribute is None or records[key][0] in ("Dict", "Cell"):
        found = (
            (k, p)
            for k, r in records.items()
            for p, child in children(r)
            if child == key and k not in seen
        )
        if (holder := next(found, None)) is None:
            return str(attribute or "an object")
        key, place = holder
        seen.add(key)
        attribute = place if isinstance(place, str) and place[0] != "[" else None
    kind, cls, _, _, payload = records[key]
    if kind in ("Class", "GlobalVariables"):
        return f"{payload[kind == 'Class']}.{attribute}"
    owner = records[cls[0]][4][1].rpartition(".")[2] if cls and cls[0] in records else ""
    return f"{owner}.{attribute}".lstrip(".")
