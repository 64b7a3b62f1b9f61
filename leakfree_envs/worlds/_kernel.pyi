from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.engines.batch._engine import Storage
from leakfree_envs.worlds.tables import Tables

Rows = NDArray[np.intp]
Indices = NDArray[np.int32]
Numbers = NDArray[np.float64]

LARGEST: float
LIMITS: dict[str, int]
CONTACT: np.dtype[Any]  # engine.h's BatchContact

def can_build(tables: Tables, fixture: int) -> bool:
    """Whether that row's body, with the fixtures that it has so far, is one that the engine takes."""

class Kernel:
    """Worlds of one scene. `rows` choose worlds, and `indices` are the engine's.

    What changes a world skips those that are not `active`, and changes none if a number is bad.

    Args:
        storage: With a spare world past the `count`.
        fixtures: For each fixture, the ground's backwards and then the moving ones, the numbers of
            the scene's fixture and body.
    """

    active: NDArray[np.bool_]
    builds: NDArray[np.int64]  # how often each world has been reset

    def __init__(self, storage: Storage, count: int, tables: Tables, fixtures: Indices) -> None: ...
    def release(self) -> None: ...
    def build(self, rows: Rows, places: Indices, values: Numbers) -> None:
        """`values` has a row for each world, which goes to those `places` of the joined tables."""

    def step(self, rows: Rows, times: int) -> None: ...
    def read(self, what: str, rows: Rows, indices: Indices) -> NDArray[Any]:
        """Shaped (rows, indices, 1 or 2)."""

    def change(
        self,
        what: str,
        rows: Rows,
        indices: Indices,
        first: Numbers | None,
        second: Numbers | None,
        wake: bool,
    ) -> None:
        """The two arrays are shaped (rows, indices, 1 or 2)."""

    def remove(self, rows: Rows, indices: Indices) -> None: ...
    def met(
        self, what: str, rows: Rows, parts: Indices, others: Indices | None
    ) -> NDArray[np.bool_]:
        """Whether each part "began", "ended" or is "touching". Parts are the scene's numbers."""

    def events(self) -> NDArray[np.intp]:
        """Rows of worlds, the two fixtures, their bodies, and whether each event was a beginning."""

    def contacts(self) -> tuple[NDArray[np.intp], NDArray[Any]]:
        """The first five rows of `events`, and the `CONTACT`s."""

    def cast(
        self, rows: Rows, starts: Numbers, ends: Numbers, mask: int
    ) -> tuple[Numbers, Numbers, NDArray[np.intp], NDArray[np.intp]]:
        """The fractions, normals, bodies and fixtures."""

    def outlines(self, world: int) -> list[tuple[int, Numbers, float]]:
        """Each fixture's number in the scene, its corners and its radius."""

    def save(self, world: int) -> bytes: ...
    def load(self, world: int, state: bytes) -> None:
        """World -1 is the spare. Try the bytes there first: a refusal empties the world."""

class Draws:
    """Draws from each world's NumPy generator."""

    def __init__(self, count: int) -> None: ...
    def use(self, world: int, generator: np.random.Generator) -> None: ...
    def random(self, rows: Rows, active: NDArray[np.uint8], size: int) -> Numbers:
        """`size` numbers from 0 to 1 for each row. Those of an idle world are 0."""

def rows_within(rows: Rows, count: int) -> bool: ...
