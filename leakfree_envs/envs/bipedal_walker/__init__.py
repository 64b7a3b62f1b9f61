"""BipedalWalker. Its rules and constants are those of Gymnasium's v3, by Oleg Klimov."""

from leakfree_envs.envs.bipedal_walker.env import BipedalWalker

__all__ = ["BipedalWalker"]
