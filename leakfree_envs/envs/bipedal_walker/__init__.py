"""BipedalWalker. Its rules and constants are those of Gymnasium's v3, by Oleg Klimov."""

from leakfree_envs.envs.bipedal_walker.env import (
    BatchBipedalWalker,
    BipedalWalker,
    BipedalWalkerVector,
)

__all__ = ["BatchBipedalWalker", "BipedalWalker", "BipedalWalkerVector"]
