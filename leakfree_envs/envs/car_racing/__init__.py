"""CarRacing. Its rules and constants are those of Gymnasium's CarRacing-v3, by Oleg Klimov."""

from leakfree_envs.envs.car_racing.env import BatchCarRacing, CarRacing, CarRacingVector
from leakfree_envs.envs.car_racing.v2 import BatchCarRacingV2, CarRacingV2Vector
from leakfree_envs.envs.runner.stock_names import refuse_constants

__all__ = [
    "BatchCarRacing",
    "BatchCarRacingV2",
    "CarRacing",
    "CarRacingV2Vector",
    "CarRacingVector",
]

refuse_constants(__name__)
