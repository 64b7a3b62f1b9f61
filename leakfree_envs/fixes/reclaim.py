"""Give back memory that is no longer used, but that Python's collector or malloc still holds.

The collector schedules itself by the number of objects, so a few that own a whole scene can wait
for thousands of episodes. And glibc returns freed memory only from the top of its heap.
"""

import functools
import gc
import os
from typing import Any, TypeVar

import gymnasium as gym
import psutil

from leakfree_envs.allocators import trim_heap
from leakfree_envs.stored_names import public
from leakfree_envs.units import parse_size
from leakfree_envs.wrapping import OldGymTwin, wrap

ObsType = TypeVar("ObsType")
ActType = TypeVar("ActType")


class _Reclaimer:
    """One for each process, so that eight envs in a vector pay for one collection, not eight."""

    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self._lowest = self._resident()  # since the last collection

    def reclaim_if_grown(self, growth: int) -> None:
        resident = self._resident()
        if resident - self._lowest < growth:
            self._lowest = min(self._lowest, resident)
            return
        gc.collect()
        trim_heap()
        self._lowest = self._resident()

    def _resident(self) -> int:
        return self._process.memory_info().rss


_reclaimer_of = functools.lru_cache(maxsize=1)(_Reclaimer)


@public("leakfree_envs")
class ReclaimMemory(
    gym.Wrapper[ObsType, ActType, ObsType, ActType], gym.utils.RecordConstructorArgs
):
    """Frees old scenes that wait in reference cycles or in malloc's free lists.

    Before `reset()` and after `close()`, if the process has grown enough since the last time, it
    runs Python's collector and returns the freed memory to the system. It leaves steps alone.

    Args:
        env: Any environment that runs in this process. Around the old gym's, this is one too.
        after_growth: How much the process must have grown: bytes, or text such as "1GB".
    """

    _old_gym_twin = OldGymTwin()

    def __init__(self, env: gym.Env[ObsType, ActType], after_growth: str | int = "100MB") -> None:
        wrap(self, env, after_growth=after_growth)
        self._after_growth = parse_size(after_growth)

    def reset(self, *args: Any, **kwargs: Any) -> tuple[ObsType, dict[str, Any]]:
        # Not afterwards: an old scene's finalizer may undo what the reset sets up. robosuite's
        # deletes the buffers of whichever OpenGL context is current.
        self._reclaim_if_grown()
        return self.env.reset(*args, **kwargs)

    def close(self) -> None:
        self.env.close()
        self._reclaim_if_grown()

    def _reclaim_if_grown(self) -> None:
        _reclaimer_of(os.getpid()).reclaim_if_grown(self._after_growth)
