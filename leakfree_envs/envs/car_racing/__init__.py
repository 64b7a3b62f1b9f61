"""CarRacing. Its rules and constants are those of Gymnasium's CarRacing-v3, by Oleg Klimov."""

from leakfree_envs.envs.car_racing.env import CarRacing

__all__ = ["CarRacing"]
