"""Each world's own random numbers."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakfree_envs.envs.arguments import whole_number
from leakfree_envs.worlds._kernel import Draws, as_numbers, item_shape, rows_of
from leakfree_envs.worlds.parts import Which

Size = int | tuple[int, ...] | None


class Streams:
    """A task's `random`. Each world draws what its own `np_random` would give a single env.

    A draw has a row for each world, or for each that `which` chooses. `size` is the shape of one
    row, and is otherwise that of the arguments. With `size`, the arguments may have rows too.
    `random[i]` is world `i`'s NumPy generator, for any other draw.
    """

    def __init__(self, active: NDArray[np.bool_]) -> None:
        self._active, self._draws = active, Draws(active)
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
        return self._draws.uniform(low, high, size, which)

    def normal(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None, which: Which = None
    ) -> NDArray[np.float64]:
        loc, scale = as_numbers("loc", loc), as_numbers("scale", scale)
        if not (scale >= 0).all():
            raise ValueError(f"scale must not be negative, but is {scale}")
        drawn = self._draws.standard_normal(item_shape(size, loc, scale), which)
        drawn *= scale
        drawn += loc
        return drawn

    def integers(
        self, low: ArrayLike, high: ArrayLike | None = None, size: Size = None, which: Which = None
    ) -> NDArray[np.int64]:
        rows, shape = rows_of(which, len(self._active)), item_shape(size, low, high)
        if high is None:
            low, high = 0, low
        lows, highs = (np.broadcast_to(each, (len(rows), *shape)) for each in (low, high))
        drawn = lows.astype(np.int64)
        for i, world in enumerate(rows):
            if self._active[world]:
                drawn[i] = self._generators[world].integers(lows[i], highs[i])
        return drawn

    if not TYPE_CHECKING:  # hidden, so that type checkers still catch a misspelt name

        def __getattr__(self, name):
            raise AttributeError(
                f"self.random has uniform, normal and integers. For {name}, ask each world's own "
                f"generator: self.random[world].{name}"
            )

    def _use(self, world: int, generator: np.random.Generator, seed: int | None) -> None:
        if not isinstance(generator, np.random.Generator):
            raise TypeError(f"np_random must be a NumPy Generator, not {generator!r}")
        self._draws.use(world, generator)
        self._generators[world], self._seeds[world] = generator, seed
