"""BipedalWalker. Its rules and constants are those of Gymnasium's v3, by Oleg Klimov."""

from leakfree_envs.envs.bipedal_walker.env import (
    BatchBipedalWalker,
    BipedalWalker,
    BipedalWalkerVector,
)
from leakfree_envs.envs.runner.stock_names import refuse_constants

__all__ = ["BatchBipedalWalker", "BipedalWalker", "BipedalWalkerVector"]

refuse_constants(__name__)
