"""The Box2D tasks as pure functions for JAX, with gymnax's interface. Needs the `jax` extra."""

try:
    import jax as _jax  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "jax":
        raise
    raise ModuleNotFoundError(
        "leakfree_envs.jax needs JAX: pip install jax", name=error.name
    ) from None

from leakfree_envs.jax.env import Environment, make
from leakfree_envs.jax.spaces import Box, Discrete
from leakfree_envs.jax.trees import EnvParams, EnvState

__all__ = ["Box", "Discrete", "EnvParams", "EnvState", "Environment", "make"]
