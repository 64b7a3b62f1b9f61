"""The kinds of random generator."""

import random
import sys
from typing import Any

import numpy as np

from leakfree_envs.recycling.state.kind import (
    Kind,
    MakeParts,
    Parts,
    Taken,
    attributes_of,
    taken_as,
)


class NumpyGenerator(Kind):
    is_pinned = is_generator = True

    def take(self, value: Any) -> Taken:
        bits = value.bit_generator
        seeds = getattr(bits._seed_seq, "state", None)  # from which it spawns others
        return None, None, (), (bits.state, seeds)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        state, seeds = payload
        algorithm = getattr(np.random, state["bit_generator"])
        return np.random.Generator(algorithm(np.random.SeedSequence(**seeds or {})))

    def fits(self, own: Any, payload: Any) -> bool:
        return bool(type(own.bit_generator).__name__ == payload[0]["bit_generator"])

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        state, seeds = payload
        own.bit_generator.state = state
        if seeds and np.__version__ >= "2":
            own.bit_generator.__setstate__((state, np.random.SeedSequence(**seeds)))


class RandomState(Kind):
    is_pinned = is_generator = True

    def take(self, value: Any) -> Taken:
        payload = type(value._bit_generator), value.get_state(legacy=False)
        return taken_as(value, np.random.RandomState, (), payload)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        made = np.random.RandomState.__new__(cls or np.random.RandomState)
        np.random.RandomState.__init__(made, payload[0](0))
        return made

    def fits(self, own: Any, payload: Any) -> bool:
        return type(own._bit_generator) is payload[0]

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        own.set_state(payload[1])


class Random(Kind):
    is_pinned = is_generator = True

    def take(self, value: Any) -> Taken:
        return type(value), attributes_of(value), (), random.Random.getstate(value)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return random.Random.__new__(cls)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        random.Random.setstate(own, payload)


class TorchGenerator(Kind):
    is_pinned = is_generator = True

    def take(self, value: Any) -> Taken:
        return type(value), None, (), (str(value.device), value.get_state().numpy().tobytes())

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return cls(payload[0])

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        torch = sys.modules["torch"]
        own.set_state(torch.frombuffer(bytearray(payload[1]), dtype=torch.uint8))
