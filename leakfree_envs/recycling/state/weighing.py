"""How much memory a value holds, without looking at all of it."""

import itertools
from collections.abc import Container
from typing import Any, NamedTuple

from leakfree_envs.recycling.state._walk import ATOM_BYTES, OBJECT_BYTES, payload_size, take
from leakfree_envs.recycling.state.origins import module_of
from leakfree_envs.recycling.state.sorting import ATOMS, kind_of

_SAMPLE = 8  # items, from which a container's size is estimated
_TEXTS = (str, bytes)


class Weight(NamedTuple):
    size: float
    objects: float


def weigh(value: Any, elsewhere: Container[int]) -> Weight:
    """An estimate from samples, which takes the same time whatever the size."""
    seen: set[int] = set()

    def of(value: Any, depth: int) -> Weight:
        if type(value) in ATOMS:
            is_new = type(value) in _TEXTS and id(value) not in seen
            seen.add(id(value))
            return Weight(ATOM_BYTES + (len(value) if is_new else 0), 0)
        if (
            id(value) in seen
            or (depth and id(value) in elsewhere)
            or depth > 12
            or len(seen) > 2000
        ):
            return Weight(8, 0)
        seen.add(id(value))
        size, count, sample = _look_into(value)
        weights = [of(each, depth + 1) for each in sample]
        # What comes up twice in a sample is shared by all, and counts once.
        is_shared = len(set(map(id, sample))) < len(sample) and count > len(sample)
        scale = 1 if is_shared or not sample else count / len(sample)
        inside = scale * sum(weight.size for weight in weights) + 8 * count * is_shared
        return Weight(size + inside, 1 + scale * sum(weight.objects for weight in weights))

    return of(value, 0)


def _look_into(value: Any) -> tuple[int, int, list[Any]]:
    """Its own bytes, how many objects it holds, and some of those."""
    kind = kind_of(value).name
    if kind == "Array":
        return OBJECT_BYTES + value.nbytes, 0, []
    if kind in ("Tensor", "ByteArray"):
        return (value.nbytes if kind == "Tensor" else len(value)), 0, []
    if kind in ("List", "Deque", "Set", "Dict", "Tuple") and module_of(type(value)) in (
        "builtins",
        "collections",
    ):
        count, ends = len(value), itertools.islice
        if kind in ("List", "Tuple"):
            return OBJECT_BYTES, count, list(value[:: count // _SAMPLE | 1][-2 * _SAMPLE :])
        if count > 2 * _SAMPLE:
            items = value.items() if kind == "Dict" else value
            some = [
                *ends(items, _SAMPLE),
                *(() if kind == "Set" else ends(reversed(items), _SAMPLE)),
            ]
            if kind == "Dict":
                return OBJECT_BYTES, 2 * count, [each for pair in some for each in pair]
            return OBJECT_BYTES, count, some
    if kind in ("Class", "Function", "Module", "GlobalVariables"):
        return 0, 0, []
    _, attributes, parts, payload = take(kind_of(value), value)[1]
    held = [*(attributes or {}).values(), *parts]
    return OBJECT_BYTES + payload_size(payload), len(held), held[:: len(held) // 200 + 1]
