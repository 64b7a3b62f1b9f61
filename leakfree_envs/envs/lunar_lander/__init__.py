"""LunarLander. Its rules and constants are those of Gymnasium's LunarLander-v3, by Oleg Klimov."""

from leakfree_envs.envs.lunar_lander.env import BatchLunarLander, LunarLander, LunarLanderVector
from leakfree_envs.envs.runner.stock_names import refuse_constants

__all__ = ["BatchLunarLander", "LunarLander", "LunarLanderVector"]

refuse_constants(__name__)
