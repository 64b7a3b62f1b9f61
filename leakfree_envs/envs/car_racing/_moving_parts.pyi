from leakfree_envs.drawing import Layer
from leakfree_envs.envs.car_racing._tyre import Wheel
from leakfree_envs.envs.car_racing.car import Car

def move_wheel(layer: Layer, wheel: Wheel) -> None:
    """Put `layer` where the wheel is, with polygon 1 as the part of its stripe that is on top."""

def move_gauges(gauges: Layer, car: Car) -> None:
    """Size polygons 1 to 7: the speed, each wheel's spin, the steering and the yaw rate."""
