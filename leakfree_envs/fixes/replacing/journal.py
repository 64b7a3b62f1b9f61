"""What the program has done to an env in this episode, to be done again to Gymnasium's."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

Path = tuple[str | int, ...]  # attribute names and indices, from the env down
Entry = Callable[[Any], Any]

# Far more than an episode under a time limit makes. It bounds the memory of one that never ends.
MOST_ENTRIES = 50_000


def follow(value: Any, path: Path) -> Any:
    for step in path:
        value = getattr(value, step) if isinstance(step, str) else value[step]
    return value


def written(path: Path) -> str:
    return "".join(f".{step}" if isinstance(step, str) else "[…]" for step in path)[1:]


@dataclasses.dataclass(frozen=True)
class Call:
    """A call on the env or on one of its parts."""

    path: Path
    method: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __call__(self, env: Any) -> Any:
        return getattr(follow(env, self.path), self.method)(*self.args, **self.kwargs)

    def __str__(self) -> str:
        if self.method in ("__setattr__", "__delattr__"):
            return f"set {written((*self.path, self.args[0]))}"
        return f"called {written((*self.path, self.method))}"

    def frozen(self) -> "Call":
        """With the values that its arguments have now."""
        kwargs = {name: _value_of(value) for name, value in self.kwargs.items()}
        return Call(self.path, self.method, tuple(map(_value_of, self.args)), kwargs)


def _value_of(argument: Any) -> Any:
    is_vector = hasattr(argument.__class__, "lengthSquared")
    return tuple(argument) if is_vector else copy.deepcopy(argument)


class Journal:
    def __init__(self, *entries: Entry) -> None:
        self._entries = list(entries)
        self.last_reward: Any = None

    @property
    def is_full(self) -> bool:
        return len(self._entries) >= MOST_ENTRIES

    def note(self, entry: Entry) -> None:
        if len(self._entries) < MOST_ENTRIES:
            self._entries.append(entry)

    def replay(self, env: Any) -> bool:
        """Says whether the last step gave the same reward again."""
        reward = None
        for entry in self._entries:
            result = entry(env)
            if isinstance(result, tuple) and len(result) == 5:
                reward = result[1]
        return bool(reward == self.last_reward)


def random_state_of(source: Any) -> Entry:
    """Gives an env this very generator, in its present state."""
    generator, seed = source.np_random, source.np_random_seed
    state = generator.bit_generator.state

    def restore(env: Any) -> None:
        generator.bit_generator.state = state
        env._np_random, env._np_random_seed = generator, seed

    return restore
