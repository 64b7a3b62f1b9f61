"""CarRacing-v2, as Gymnasium 0.29 has it. Its switch in the rules is race.hpp's `v2_`."""

import functools
from typing import Any

from leakfree_envs.envs.car_racing.env import BatchCarRacing
from leakfree_envs.envs.runner.vector import BatchVectorEnv
from leakfree_envs.stored_names import public


@public("leakfree_envs.envs.car_racing")
class BatchCarRacingV2(BatchCarRacing):
    """`CarRacing-v2` on the batch engine.

    Unlike v3, a finished lap truncates the episode, `info` is empty, and the dashboard drops the
    score's fraction.
    """

    @functools.wraps(BatchCarRacing.__init__)  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._slot.write("v2", True)


@public("leakfree_envs.envs.car_racing")
class CarRacingV2Vector(BatchVectorEnv):
    env_class = BatchCarRacingV2
