"""CarRacing. Its rules and constants are those of Gymnasium's CarRacing-v3, by Oleg Klimov."""

from leakfree_envs.envs.car_racing.env import BatchCarRacing, CarRacing, CarRacingVector

__all__ = ["BatchCarRacing", "CarRacing", "CarRacingVector"]
