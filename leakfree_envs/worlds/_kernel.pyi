from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.engines.batch._engine import Storage
from leakfree_envs.worlds.catalog import Catalog
from leakfree_envs.worlds.parts import Parts, Which
from leakfree_envs.worlds.tables import Tables

_Indices = NDArray[np.intp]
_Numbers = NDArray[np.float64]

LARGEST: float
LIMITS: dict[str, int]

def rows_of(which: Which, count: int) -> list[int]: ...
def spread_over(name: str, value: Any, shape: tuple[int, ...]) -> _Numbers:
    """`value` as doubles, broadcast."""

def as_numbers(name: str, value: Any) -> _Numbers: ...
def item_shape(size: Any, first: Any, second: Any) -> tuple[int, ...]:
    """Of one world's draw: `size`, or else that of a distribution's two arguments."""

def can_build(tables: Tables, fixture: int) -> bool:
    """Whether the engine takes that row's body, with the fixtures that it has so far."""

class Kernel:
    """The work of `Worlds`, whose arguments it takes and checks.

    What changes a world skips those that are not `active`, and changes none if a number is bad.
    The storage has a spare world past the `count`.
    """

    active: NDArray[np.bool_]
    builds: NDArray[np.int64]  # how often each world has been reset

    def __init__(self, storage: Storage, count: int, catalog: Catalog) -> None: ...
    def release(self) -> None: ...
    def build(self, changes: Any, which: Which) -> None: ...
    def step(self, times: int, which: Which) -> None: ...
    def read(self, what: str, parts: Parts, which: Which) -> _Numbers: ...
    def change(
        self, what: str, parts: Parts, first: Any, second: Any, wake: bool, which: Which
    ) -> None: ...
    def remove(self, parts: Parts, which: Which) -> None: ...
    def met(self, what: str, part: Parts, other: Parts | None, which: Which) -> NDArray[np.bool_]:
        """Whether each part "began", "ended" or is "touching"."""

    def events(self) -> _Indices:
        """Rows of worlds, the two fixtures, their bodies, and whether each was a beginning."""

    def contacts(self) -> tuple[_Indices, NDArray[Any]]:
        """The first five rows of `events`, and engine.h's BatchContacts."""

    def cast(
        self, start: Any, end: Any, rays: tuple[int, ...], mask: int, which: Which
    ) -> tuple[_Numbers, _Numbers, _Indices, _Indices]:
        """The fractions, normals, bodies and fixtures. `rays` is the shape of one world's."""

    def outlines(self, world: int) -> list[tuple[int, _Numbers, float]]:
        """Each fixture's number in the scene, its corners and its radius."""

    def save(self, world: int) -> bytes: ...
    def load(self, world: int, state: bytes) -> None:
        """World -1 is the spare. Try the bytes there first."""

class Draws:
    """Draws from each world's NumPy generator. A world that is not active draws nothing."""

    def __init__(self, active: NDArray[np.bool_]) -> None: ...
    def use(self, world: int, generator: np.random.Generator) -> None: ...
    def uniform(self, low: Any, high: Any, size: Any, which: Which) -> _Numbers: ...
    def standard_normal(self, item: tuple[int, ...], which: Which) -> _Numbers: ...
