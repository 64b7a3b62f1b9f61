from leakfree_envs.drawing import Layer
from leakfree_envs.envs.car_racing._tyre import Wheel
from leakfree_envs.envs.car_racing.car import Car

def move_wheels(layers: list[Layer], wheels: list[Wheel]) -> None:
    """Put each layer where its wheel is, with polygon 1 as the top part of its stripe."""

def move_gauges(gauges: Layer, car: Car) -> None:
    """Size polygons 1 to 7: the speed, each wheel's spin, the steering and the yaw rate."""
