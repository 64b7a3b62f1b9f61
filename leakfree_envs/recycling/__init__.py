"""Environments in worker processes that are replaced before they outgrow a memory budget."""

from leakfree_envs.recycling.env import Recycled
from leakfree_envs.recycling.errors import WorkerError
from leakfree_envs.recycling.stats import RecyclingStats
from leakfree_envs.recycling.vector import RecycledVectorEnv

__all__ = ["Recycled", "RecycledVectorEnv", "RecyclingStats", "WorkerError"]
