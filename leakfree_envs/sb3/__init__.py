"""For Stable-Baselines3: its VecEnv over a batch or recycled workers, and checkpoints.

Needs the `sb3` extra.
"""

try:
    import stable_baselines3 as _stable_baselines3  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "stable_baselines3":
        raise
    raise ModuleNotFoundError(
        "leakfree_envs.sb3 needs Stable-Baselines3: pip install stable-baselines3", name=error.name
    ) from None

from leakfree_envs.sb3.learning import learn
from leakfree_envs.sb3.monitored import (  # noqa: F401  (pickles name the private two)
    _MonitoredBatch,
    _Relay,
    make_vec_env,
)
from leakfree_envs.sb3.vec_envs import BatchVecEnv, MemoryCallback, RecycledVecEnv

__all__ = ["BatchVecEnv", "MemoryCallback", "RecycledVecEnv", "learn", "make_vec_env"]
