"""Points and directions between a body's frame and the world's, rounded as Box2D rounds them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakfree_envs.worlds._kernel import Kernel, spread_over
from leakfree_envs.worlds.parts import Parts, Which
from leakfree_envs.worlds.results import Numbers

Singles = NDArray[np.float32]


class Frames:
    """Some of `Worlds`' methods. The body's sine and cosine are the engine's: NumPy's differ."""

    _kernel: Kernel

    def world_point(self, body: Parts, point: ArrayLike, which: Which = None) -> Numbers:
        """Where a point of the body is."""
        turned = _turned(self._singles("rotation", body, which), "point", point, 1)
        return (turned + self._singles("position", body, which)).astype(np.float64)

    def world_vector(self, body: Parts, vector: ArrayLike, which: Which = None) -> Numbers:
        rotation = self._singles("rotation", body, which)
        return _turned(rotation, "vector", vector, 1).astype(np.float64)

    def local_point(self, body: Parts, point: ArrayLike, which: Which = None) -> Numbers:
        """A point of the world, as the body sees it."""
        origin = self._singles("position", body, which)
        return self.local_vector(body, _like(origin, "point", point) - origin, which)

    def local_vector(self, body: Parts, vector: ArrayLike, which: Which = None) -> Numbers:
        rotation = self._singles("rotation", body, which)
        return _turned(rotation, "vector", vector, -1).astype(np.float64)

    def velocity_at(self, body: Parts, point: ArrayLike, which: Which = None) -> Numbers:
        """Of the body, at a point of the world."""
        center, spin = self._singles("center", body, which), self._singles("spin", body, which)
        arm = _like(center, "point", point) - center
        swing = np.stack([-spin * arm[..., 1], spin * arm[..., 0]], axis=-1)
        velocity: Singles = self._singles("velocity", body, which) + swing
        return velocity.astype(np.float64)

    def _singles(self, reading: str, body: Parts, which: Which) -> Singles:
        return self._kernel.read(reading, body, which).astype(np.float32)


def _like(reading: Singles, name: str, value: ArrayLike) -> Singles:
    return spread_over(name, value, reading.shape).astype(np.float32)


def _turned(rotation: Singles, name: str, vector: ArrayLike, way: int) -> Singles:
    given = _like(rotation, name, vector)
    x, y, sin, cos = given[..., 0], given[..., 1], way * rotation[..., 0], rotation[..., 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)
