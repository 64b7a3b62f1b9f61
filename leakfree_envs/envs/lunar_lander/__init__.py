"""LunarLander. Its rules and constants are those of Gymnasium's LunarLander-v3, by Oleg Klimov."""

from leakfree_envs.envs.lunar_lander.env import BatchLunarLander, LunarLander, LunarLanderVector
from leakfree_envs.envs.lunar_lander.v2 import BatchLunarLanderV2, LunarLanderV2Vector
from leakfree_envs.envs.runner.stock_names import refuse_constants

__all__ = [
    "BatchLunarLander",
    "BatchLunarLanderV2",
    "LunarLander",
    "LunarLanderV2Vector",
    "LunarLanderVector",
]

refuse_constants(__name__)
