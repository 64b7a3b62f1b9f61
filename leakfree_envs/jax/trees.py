"""The two pytrees that go through `reset` and `step`."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from leakfree_envs.stored_names import public

_STEPS = 3  # the word that holds them: see state.hpp


@public("leakfree_envs.jax")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EnvState:
    """All of an episode, its random stream included, as an array of `uint32`.

    Copy, stack, select or store states as you like. One whose `data` was changed is refused.
    """

    data: jax.Array

    @property
    def time(self) -> jax.Array:
        """The steps taken in this episode."""
        return self.data[..., _STEPS].astype(jnp.int32)


@public("leakfree_envs.jax")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EnvParams:
    """The time limit, and the task's constants by name. Each may be traced or mapped over."""

    max_steps_in_episode: Any
    physics: dict[str, Any]

    def replace(self, **changes: Any) -> "EnvParams":
        """A copy with these changes. `physics` need name only the constants that change."""
        for name in changes.keys() - {"max_steps_in_episode", "physics"}:
            advice = f": pass physics={{{name!r}: ...}}" if name in self.physics else ""
            raise TypeError(f"params has only max_steps_in_episode and physics, not {name}{advice}")
        physics = changes.pop("physics", {})
        if not isinstance(physics, Mapping):
            raise ValueError(f"physics must be a dict of names and numbers, not {physics!r}")
        for name in physics.keys() - self.physics.keys():
            raise ValueError(
                f"there is no physics named {name!r}; there is {', '.join(sorted(self.physics))}"
            )
        return dataclasses.replace(self, physics={**self.physics, **physics}, **changes)

    def __hash__(self) -> int:  # so that it can be a static argument, as gymnax's can
        return hash((self.max_steps_in_episode, frozenset(self.physics.items())))
