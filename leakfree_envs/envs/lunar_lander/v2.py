"""LunarLander-v2, as Gymnasium 0.29 has it. Its switch in the rules is lander.hpp's `v2_`."""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from leakfree_envs.envs.lunar_lander.env import BatchLunarLander, observation_box
from leakfree_envs.envs.runner._batch import Slot
from leakfree_envs.envs.runner.vector import BatchVectorEnv
from leakfree_envs.stored_names import public


@public("leakfree_envs.envs.lunar_lander")
class BatchLunarLanderV2(BatchLunarLander, stock=("lunar_lander", "LunarLander")):
    """`LunarLander-v2` on the batch engine. Each episode is played in a new world.

    Unlike v3, it has a narrower observation space, rounds a continuous action to float32, and keeps
    its wind and `world.gravity` through a reset.
    """

    _keeps_its_world = True

    @functools.wraps(BatchLunarLander.__init__)  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.observation_space = observation_box(position=1.5, speed=5.0, angle=math.pi)
        self._slot.write("v2", True)
        _finish_making(self._slot)

    @property
    def gravity(self) -> float:
        gravity: float = self._slot.read("gravity_as_made")
        return gravity

    @gravity.setter
    def gravity(self, value: float) -> None:
        raise AttributeError("LunarLander-v2 reads gravity only when it is made: set world.gravity")

    def _settings(self, slot: Slot) -> dict[str, Any]:
        return super()._settings(slot) | {"gravity_as_made": slot.read("gravity_as_made")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with _global_stream_kept():  # a copy has its original's wind
            super().__setstate__(state)


@public("leakfree_envs.envs.lunar_lander")
class LunarLanderV2Vector(BatchVectorEnv):
    env_class = BatchLunarLanderV2

    @functools.wraps(BatchVectorEnv.__init__)  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with _global_stream_kept():  # from the envs that only check the arguments
            super().__init__(*args, **kwargs)
        for slot in self._slots:
            _finish_making(slot)

    def __setstate__(self, state: dict[str, Any]) -> None:
        with _global_stream_kept():
            super().__setstate__(state)


def _finish_making(slot: Slot) -> None:
    slot.write("gravity_as_made", slot.read("gravity"))
    # Even with no wind, v2 takes these from NumPy's global stream, which no reset's seed reaches.
    for name in ("wind_idx", "torque_idx"):
        slot.write(name, np.random.randint(-9999, 9999))


@contextlib.contextmanager
def _global_stream_kept() -> Iterator[None]:
    state = np.random.get_state(legacy=False)
    try:
        yield
    finally:
        np.random.set_state(state)
