"""Spaces that can be sampled and tested under `jit`, with the members that gymnax's have."""

import sys
from typing import Any

import gymnasium as gym
import jax
import jax.numpy as jnp

from leakfree_envs.stored_names import public


@public("leakfree_envs.jax")
class Discrete:
    """The whole numbers below `n`."""

    def __init__(self, n: int) -> None:
        self.n, self.shape, self.dtype = n, (), jnp.int32

    def sample(self, key: jax.Array) -> jax.Array:
        return jax.random.randint(key, (), 0, self.n, self.dtype)

    def contains(self, x: Any) -> jax.Array:
        return jnp.isin(jnp.asarray(x), jnp.arange(self.n))

    def __repr__(self) -> str:
        return f"Discrete({self.n})"


@public("leakfree_envs.jax")
class Box:
    """The arrays of `shape` whose items are from `low` to `high`."""

    def __init__(self, low: Any, high: Any, shape: tuple[int, ...], dtype: Any) -> None:
        self.low, self.high, self.shape, self.dtype = low, high, shape, dtype

    def sample(self, key: jax.Array) -> jax.Array:
        drawn = jax.random.uniform(key, self.shape, jnp.float32, self.low, self.high)
        return drawn.astype(self.dtype)

    def contains(self, x: Any) -> jax.Array:
        x = jnp.asarray(x)
        return jnp.all((self.low <= x) & (x <= self.high))

    def __repr__(self) -> str:
        return f"Box(shape={self.shape}, dtype={self.dtype})"


def from_gymnasium(space: gym.Space[Any]) -> Any:
    """gymnax's wrappers insist on its own classes, so a program that has loaded it gets those."""
    home = sys.modules.get("gymnax.environments.spaces") or sys.modules[__name__]
    if isinstance(space, gym.spaces.Discrete):
        return home.Discrete(int(space.n))
    assert isinstance(space, gym.spaces.Box)
    return home.Box(space.low.copy(), space.high.copy(), space.shape, space.dtype)
