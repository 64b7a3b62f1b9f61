"""An env's random generators: finding them, saving them, and moving them on to new draws."""

import contextlib
import ctypes
import dataclasses
import hashlib
import itertools
import multiprocessing
import pickle
import random
import sys
from collections.abc import Collection, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from leakfree_envs.recycling import attributes

# Pickled states by the generator's place, such as "generator 2.sim.rng" in the third layer.
States = dict[str, bytes]

PREFIX = "generator "
_PYTHONS, _NUMPYS, _TORCHS = GLOBALS = tuple(PREFIX + name for name in ("random", "numpy", "torch"))
_KINDS = (np.random.Generator, np.random.RandomState, random.Random)
_TWISTERS_BYTES = 4 * 624 + 4  # its words, and its position in them
_DEPTH = 2  # of objects below a layer that are searched
_MOST_OBJECTS = 500  # in each layer


class Generators:
    """In a worker: the global generators, and those that the env, its class or its module hold."""

    def __init__(self, seeds: States) -> None:
        self._roots: dict[str, Any] = {}
        self._places: list[str] = []
        self._reported: States = {}
        self._fingerprints: dict[str, object] = {}
        self.restore(seeds)

    def search(self, env: Any) -> None:
        """Too slow for every episode. Envs make generators as they start, and when first seeded."""
        for index, layer in enumerate(layers := attributes.layers(env)):
            module = getattr(type(layer).reset, "__globals__", {})
            self._roots |= {
                f"{index}": layer,
                f"class{index}": type(layer),
                f"module{index}": module,
            }
        visited = set(map(id, layers))
        places = [f"{PREFIX}{len(layers) - 1}._np_random"]  # made whenever it is first used
        for name, root in self._roots.items():
            depth = _DEPTH if name.isdigit() else 0
            places += _places_in(PREFIX + name, root, depth, visited)
        self._places = list(dict.fromkeys(places))

    def changes(self, only: Collection[str] | None = None) -> States:
        """The states that the env has changed since they were last reported or restored."""
        changed = {}
        for key, generator, first_key in self._each():
            if only is not None and key not in only:
                continue
            fingerprint = _fingerprint(generator) if key == first_key else None
            if fingerprint is not None and fingerprint == self._fingerprints.get(key):
                continue
            state = _state_of(generator) if key == first_key else first_key
            # To use up a normal draw that it had in store leaves no trace in a fingerprint.
            self._fingerprints[key] = (
                None if type(state) is dict and state["has_gauss"] else fingerprint
            )
            if self._reported.get(key) != (pickled := pickle.dumps(state)):
                self._reported[key] = changed[key] = pickled
        return changed

    def restore(self, saved: States) -> None:
        states = {key: pickle.loads(saved[key]) for key in saved if key.startswith(PREFIX)}
        restored: dict[str, Any] = {}
        for key, state in sorted(states.items(), key=lambda item: isinstance(item[1], str)):
            present = self._at(key)
            if key in GLOBALS:
                if present is not None:  # torch may not be imported yet
                    restored[key] = _with_state(present, state)
                continue
            if isinstance(state, str):
                restored[key] = restored.get(state) or self._at(state) or present
            else:  # in place, as the env may know it by names that were not found
                is_taken = any(
                    present is each for each in (*restored.values(), *map(_global, GLOBALS))
                )
                restored[key] = _with_state(None if is_taken else present, state)
            if isinstance(holder := self._holder(key), dict):
                holder[key.rpartition(".")[2]] = restored[key]
                self._places += [] if key in self._places else [key]
        self._fingerprints.clear()
        self.changes(only=states)

    def move_on(self, salt: int, spared: Collection[str], only: Collection[str] | None) -> None:
        """Seed each from its own next draw, so that the draws after that one never come."""
        for key, generator, first_key in self._each():
            if key == first_key and key not in spared and (only is None or key in only):
                _reseed(generator, salt)
        if only is None:  # C's rand() can't be saved, so it may be back where the factory left it
            ctypes.CDLL(None).srand(random.getrandbits(31))

    def _each(self) -> Iterator[tuple[str, Any, str]]:
        """Each place, its generator, and the first place that has the same one."""
        first_keys: dict[int, str] = {}
        for key in (*GLOBALS, *self._places):
            if (generator := self._at(key)) is not None:
                yield key, generator, first_keys.setdefault(id(generator), key)

    def _at(self, key: str) -> Any:
        if key in GLOBALS:
            return _global(key)
        value = (self._holder(key) or {}).get(key.rpartition(".")[2])
        return value if type(value) in _KINDS else None

    def _holder(self, key: str) -> Mapping[str, Any] | None:
        root, *path, _ = key.removeprefix(PREFIX).split(".")
        holder = _namespace(self._roots.get(root))
        for name in path:
            holder = _namespace(holder.get(name)) if holder else None
        return holder


class TrainersSeeds:
    """In the trainer: seeds for a worker's global generators, derived from the trainer's own.

    So seeding the trainer's makes a run repeat. Deriving draws nothing, and an env that uses no
    global generator leaves the trainer's exactly as they were.
    """

    def __init__(self, env_number: int) -> None:
        # Forks of one trainer start with the same state of NumPy's.
        self._salt = (multiprocessing.current_process().name, env_number)
        self._followed = {_PYTHONS, _NUMPYS}
        self._unused: set[str] = set()

    def derive(self, occasion: object) -> States:
        self._unused |= self._followed
        seeds = {}
        for key in self._followed:
            state = _fingerprint(_global(key)) or _state_of(_global(key))
            source = pickle.dumps(state) + repr((self._salt, occasion)).encode()
            seeds[key] = pickle.dumps(int.from_bytes(hashlib.sha256(source).digest(), "little"))
        return seeds

    def note_use(self, changed: Collection[str]) -> None:
        """Draw once from those that the env drew from, or the next env would get the same seeds."""
        for key in self._unused.intersection(changed):
            self._unused.remove(key)
            _global(key).random()

    def leave_alone(self, keys: Collection[str]) -> None:
        """The user's code in the worker has seeded these, or may have."""
        self._followed.difference_update(keys)


@dataclasses.dataclass
class Draws:
    """In the trainer: whether the saved generators would repeat what a lost worker has drawn.

    Attributes:
        are_spent: They would, so the next worker must move them on.
        spared: Except `np_random`, if the reset drew from it: it leads to another episode as it is.
        after_a_loss: No episode has run to its end since one was lost. Then nothing is spared, as
            each episode could meet the same fatal draw, a little sooner than the last.
    """

    are_spent: bool = False
    spared: list[str] = dataclasses.field(default_factory=list)
    after_a_loss: bool = False

    def note_reset(self, before: States, after: States) -> None:
        drawn = (
            key for key in after if key.endswith("._np_random") and after[key] != before.get(key)
        )
        self.spared = [] if self.after_a_loss else list(drawn)

    def abandon(self) -> None:
        self.are_spent, self.spared = True, []


def _global(key: str) -> Any:
    if key == _TORCHS:
        return getattr(sys.modules.get("torch"), "default_generator", None)
    return (random.getstate if key == _PYTHONS else np.random.get_state).__self__  # type: ignore[union-attr]


def _namespace(holder: Any) -> Mapping[str, Any] | None:
    if type(holder) is dict:
        return holder
    with contextlib.suppress(Exception):  # not vars(), which would run a proxy's __getattr__
        return object.__getattribute__(holder, "__dict__")  # type: ignore[no-any-return]
    return None


def _places_in(key: str, root: Any, depth: int, visited: set[int]) -> Iterator[str]:
    level = [(key, root)]
    for _ in range(depth + 1):
        below = []
        for path, holder in level:
            for name, value in list(itertools.islice((_namespace(holder) or {}).items(), 10_000)):
                if not isinstance(name, str) or "." in name or id(value) in visited:
                    continue
                if type(value) in _KINDS:
                    yield f"{path}.{name}"
                elif not issubclass(type(value), type | ModuleType | FunctionType) and _namespace(
                    value
                ):
                    below.append((f"{path}.{name}", value))
        level = below[:_MOST_OBJECTS]


def _fingerprint(generator: Any) -> object:
    """Of a Mersenne Twister, which is slow to pickle: enough to tell that it hasn't changed."""
    if type(generator) is random.Random:
        return generator.getstate()
    if type(generator) is np.random.RandomState and _is_twister(generator):
        return ctypes.string_at(generator._bit_generator.ctypes.state_address, _TWISTERS_BYTES)
    return None


def _is_twister(generator: Any) -> bool:
    return type(generator._bit_generator) is np.random.MT19937


def _state_of(generator: Any) -> Any:
    """Its type says whose state it is. A string stands for another place, and an int for a seed."""
    if type(generator) is random.Random:
        return generator.getstate()
    if type(generator) is np.random.RandomState:
        return generator.get_state(legacy=False)
    if type(generator) is np.random.Generator:
        return generator
    return bytearray(generator.get_state().numpy())


def _with_state(generator: Any, state: Any) -> Any:
    """The same generator if it can take the state, or else a new one."""
    if isinstance(state, int):
        _seed(generator, state)
    elif isinstance(state, tuple):
        generator = generator if type(generator) is random.Random else random.Random()
        generator.setstate(state)
    elif isinstance(state, dict):
        if type(generator) is not np.random.RandomState:
            generator = np.random.RandomState()
        generator.__init__(getattr(np.random, state["bit_generator"])(0))
        generator.set_state(state)
    elif isinstance(state, bytearray):
        torch = sys.modules["torch"]
        generator.set_state(torch.frombuffer(state, dtype=torch.uint8))
    elif type(getattr(generator, "bit_generator", None)) is type(state.bit_generator):
        generator.bit_generator.__setstate__(state.bit_generator.__getstate__())
    else:
        return state
    return generator


def _reseed(generator: Any, salt: int) -> None:
    if type(generator) in _KINDS:
        draw = generator.randbytes(32) if type(generator) is random.Random else generator.bytes(32)
    else:
        draw = hashlib.sha256(_state_of(generator)).digest()
    _seed(generator, int.from_bytes(draw, "little") + salt)


def _seed(generator: Any, seed: int) -> None:
    if type(generator) is random.Random:
        generator.seed(seed)
    elif type(generator) is np.random.RandomState and _is_twister(generator):
        generator.seed([seed >> bit & 0xFFFFFFFF for bit in range(0, 256, 32)])
    elif type(generator) in _KINDS:
        generator._bit_generator.state = type(generator._bit_generator)(seed).state
    else:
        generator.manual_seed(seed % 2**64)
