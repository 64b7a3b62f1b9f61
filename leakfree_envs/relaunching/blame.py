"""Names the part of a state that can't be saved."""

import collections
import gc
import itertools
from collections.abc import Iterator
from types import FunctionType, ModuleType

_MOST_VISITED = 1_000_000


def path_to(culprit: object, state: object) -> str:
    """The shortest way to it, such as "state['agent'].lock"."""
    seen, waiting = {id(state)}, collections.deque([(state, "state")])
    while waiting and len(seen) < _MOST_VISITED:
        value, path = waiting.popleft()
        if value is culprit:
            return path
        for step, part in itertools.islice(_parts(value), _MOST_VISITED):
            if id(part) not in seen and not isinstance(part, str | bytes | int | float):
                seen.add(id(part))
                waiting.append((part, path + step))
    return "a part of the state"


def _parts(value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, type | ModuleType):
        return
    if isinstance(value, FunctionType):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        yield from ((f".<its variable {name}>", cell) for name, cell in cells)
        yield ".__defaults__", value.__defaults__
        return
    if isinstance(value, dict):
        yield from ((f"[{key!r:.60}]", item) for key, item in value.items())
    elif isinstance(value, list | tuple | collections.deque):
        yield from ((f"[{index}]", item) for index, item in enumerate(value))
    if type(value).__dictoffset__:
        yield from ((f".{name}", item) for name, item in vars(value).items())
    yield from (("", item) for item in gc.get_referents(value))
