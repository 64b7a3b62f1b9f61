"""Each world's own random numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakfree_envs.envs.arguments import whole_number
from leakfree_envs.stored_names import public
from leakfree_envs.worlds._kernel import Draws
from leakfree_envs.worlds.choosing import Which, rows_of
from leakfree_envs.worlds.parts import HOME

Size = int | tuple[int, ...] | None


@public(HOME)
class Streams:
    """A task's `random`. Each world draws what its own `np_random` would give a single env.

    A draw has a row for each world, or for each that `which` chooses. `size` is the shape of one
    row, and is otherwise that of the arguments. With `size`, the arguments may have rows too.
    `random[i]` is world `i`'s NumPy generator, for any other draw.
    """

    def __init__(self, active: NDArray[np.bool_]) -> None:
        self._active, self._everyone = active, np.arange(len(active))
        self._draws = Draws(len(active))
        self._generators: list[Any] = [None] * len(active)
        self._seeds: list[int | None] = [None] * len(active)
        self._idle = np.random.default_rng(0)  # for the worlds that a rule is not meant for

    def __getitem__(self, world: int) -> np.random.Generator:
        generator: np.random.Generator = self._generators[world]
        return generator if self._active[world] else self._idle

    def seed(self, world: int) -> int | None:
        """The seed that the world was last given, or drew for itself."""
        return self._seeds[whole_number("world", world, 0, len(self._seeds) - 1)]

    def uniform(
        self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Size = None, which: Which = None
    ) -> NDArray[np.float64]:
        rows = rows_of(which, self._everyone)
        low, high = np.asarray(low, np.float64), np.asarray(high, np.float64)
        shape = _shape(size, low, high)
        drawn = self._draws.random(rows, self._active.view(np.uint8), math.prod(shape))
        return _scaled(drawn.reshape((len(rows), *shape)), low, high - low)

    def normal(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None, which: Which = None
    ) -> NDArray[np.float64]:
        rows, shape = rows_of(which, self._everyone), _shape(size, loc, scale)
        drawn = np.zeros((len(rows), math.prod(shape)))
        self._for_each(rows, lambda generator, i: generator.standard_normal(out=drawn[i]))
        return _scaled(drawn.reshape((len(rows), *shape)), loc, scale)

    def integers(
        self, low: ArrayLike, high: ArrayLike | None = None, size: Size = None, which: Which = None
    ) -> NDArray[np.int64]:
        rows, shape = rows_of(which, self._everyone), _shape(size, low, high)
        if high is None:
            low, high = 0, low
        lows, highs = (np.broadcast_to(each, (len(rows), *shape)) for each in (low, high))
        drawn = lows.astype(np.int64)

        def draw(generator: np.random.Generator, i: int) -> None:
            drawn[i] = generator.integers(lows[i], highs[i])

        self._for_each(rows, draw)
        return drawn

    def _for_each(self, rows: NDArray[np.intp], draw: Callable[[Any, int], object]) -> None:
        generators, heeded = self._generators, np.flatnonzero(self._active[rows])
        for i, row in zip(heeded.tolist(), rows[heeded].tolist(), strict=True):
            draw(generators[row], i)

    def _use(self, world: int, generator: np.random.Generator, seed: int | None) -> None:
        if not isinstance(generator, np.random.Generator):
            raise TypeError(f"np_random must be a NumPy Generator, not {generator!r}")
        self._draws.use(world, generator)
        self._generators[world], self._seeds[world] = generator, seed


def _shape(size: Size, first: Any, second: Any) -> tuple[int, ...]:
    if size is None:
        return np.broadcast(first, second).shape
    return tuple(size) if isinstance(size, tuple | list) else (size,)


def _scaled(drawn: NDArray[np.float64], offset: Any, factor: Any) -> NDArray[np.float64]:
    drawn *= factor
    drawn += offset
    return drawn
