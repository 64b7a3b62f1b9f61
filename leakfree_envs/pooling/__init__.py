"""One owner and one moment of release for every native object. Knows no engine."""

from leakfree_envs.pooling.env import PooledEnv
from leakfree_envs.pooling.pool import PoolError, PoolStats, ResourcePool
from leakfree_envs.pooling.scope import Scope

__all__ = ["PoolError", "PoolStats", "PooledEnv", "ResourcePool", "Scope"]
