"""Reads and sets this process's global random generators."""

import contextlib
import ctypes
import functools
import hashlib
import itertools
import pickle
import random
import sys
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

# By library: a pickled state, or a seed.
States = dict[str, bytes | int]

LIBRARIES: tuple[str, ...] = ("random", "numpy", "torch")
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)

_TWISTERS_BYTES = 4 * 624 + 4  # its words, and its position in them
_RANDS_BYTES = 128  # of glibc's default state


class GlobalGenerators:
    """Those of this process, and which of them have changed since they were last looked at."""

    def __init__(self) -> None:
        self._fingerprints: dict[str, object] = {}

    def changed(self, libraries: Collection[str]) -> list[str]:
        found = []
        for library in libraries:
            if (fingerprint := _fingerprint(library)) != self._fingerprints.get(library):
                self._fingerprints[library] = fingerprint
                found.append(library)
        return found

    def set(self, states: States) -> None:
        for library, state in states.items():
            if (generator := global_generator(library)) is not None:
                _set_state(generator, state)
        self.changed(states)

    def forget(self) -> None:
        self._fingerprints.clear()


def global_generator(library: str) -> Any:
    if library == "random":
        return random.getstate.__self__  # type: ignore[attr-defined]
    if library == "numpy":
        return np.random.get_state.__self__  # type: ignore[attr-defined]
    return (
        getattr(sys.modules.get("torch"), "default_generator", None) if library == "torch" else None
    )


def state_of(library: str) -> bytes:
    generator = global_generator(library)
    if library == "torch":
        return bytes(generator.get_state().numpy())
    return pickle.dumps(generator.getstate() if library == "random" else generator.get_state(False))


def move_on(generator: Any, salt: int) -> None:
    """Seed it from its own next draw, so that the draws after that one never come."""
    if isinstance(generator, random.Random):
        draw = generator.randbytes(32)
    elif isinstance(generator, np.random.Generator | np.random.RandomState):
        draw = generator.bytes(32)
    else:
        draw = hashlib.sha256(bytes(generator.get_state().numpy())).digest()
    _set_state(generator, int.from_bytes(draw, "little") + salt)


@contextlib.contextmanager
def same_entropy(seed: int) -> Iterator[None]:
    """NumPy's unseeded generators come out alike, so that each factory builds the same world."""
    module: Any = np.random.bit_generator
    draws = itertools.count()

    def draw(bits: int) -> int:
        return random.Random(f"{seed} {next(draws)}").getrandbits(bits)

    system, module.randbits = module.randbits, draw
    try:
        yield
    finally:
        module.randbits = system


@contextlib.contextmanager
def imports_without_draws(modules: Collection[str]) -> Iterator[None]:
    """Some modules draw or seed as they load. For a plain env, these had done so long before."""
    machinery: Any = sys.modules["importlib._bootstrap"]
    load = machinery._find_and_load

    def load_and_restore(name: str, *args: Any) -> Any:
        if name not in modules or name in sys.modules:
            return load(name, *args)
        states: States = {library: state_of(library) for library in LIBRARIES[:2]}
        machinery._find_and_load = load
        try:
            return load(name, *args)
        finally:
            machinery._find_and_load = load_and_restore
            GlobalGenerators().set(states)

    machinery._find_and_load = load_and_restore
    try:
        yield
    finally:
        machinery._find_and_load = load


def exchange_rand(state: bytes | None = None) -> bytes | None:
    """The state of C's `rand()`, before it takes the one given. None unless this is glibc."""
    if (glibc := _glibc()) is None:
        return None
    setstate, stand_in = glibc
    address = setstate(stand_in)  # which writes the position into the state that it lets go
    found = ctypes.string_at(address, _RANDS_BYTES)
    if state is not None:
        ctypes.memmove(address, state, _RANDS_BYTES)
    setstate(address)
    return found


def reseed_rand() -> None:
    library = ctypes.CDLL(None)
    library.srand(library.rand() ^ random.SystemRandom().getrandbits(31) * (_glibc() is None))


@functools.cache
def _glibc() -> tuple[Any, Any] | None:
    library = ctypes.CDLL(None)
    if not hasattr(library, "gnu_get_libc_version"):
        return None
    library.setstate.restype, library.setstate.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    return library.setstate, ctypes.create_string_buffer(_RANDS_BYTES)


def _fingerprint(library: str) -> object:
    """It changes with the state. A step can afford it, as it is read straight from memory."""
    if (generator := global_generator(library)) is None:
        return None
    if library == "random":
        return _memory_of(generator, generator).raw, generator.gauss_next
    if library == "numpy" and type(bits := generator._bit_generator) is np.random.MT19937:
        # The object itself holds a normal draw that is in store.
        return _memory_of(generator, bits).raw, _twisters_memory(bits).raw
    return state_of(library)


@functools.lru_cache(4)
def _memory_of(generator: Any, _alive_with: Any) -> Any:
    start, size = object.__basicsize__, type(generator).__basicsize__
    return (ctypes.c_char * (size - start)).from_address(id(generator) + start)


@functools.lru_cache(1)
def _twisters_memory(bits: Any) -> Any:
    return (ctypes.c_char * _TWISTERS_BYTES).from_address(bits.ctypes.state_address)


def _set_state(generator: Any, state: bytes | int) -> None:
    if not isinstance(generator, GENERATORS):
        torch = sys.modules["torch"]
        if isinstance(state, int):
            generator.manual_seed(state % 2**64)
        else:
            generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))
    elif isinstance(generator, random.Random):
        generator.seed(state) if isinstance(state, int) else generator.setstate(pickle.loads(state))
    elif isinstance(state, bytes):
        _set_numpys(generator, pickle.loads(state))
    else:
        bits: Any = getattr(generator, "_bit_generator")  # noqa: B009 - it has no stub
        bits.state = type(bits)(state).state
        if isinstance(generator, np.random.RandomState):
            generator.set_state({**bits.state, "has_gauss": 0, "gauss": 0.0})


def _set_numpys(generator: Any, state: dict[str, Any]) -> None:
    if type(generator._bit_generator).__name__ != state["bit_generator"]:
        module: Any = np.random
        module.set_bit_generator(getattr(module, state["bit_generator"])(0))
    generator.set_state(state)
