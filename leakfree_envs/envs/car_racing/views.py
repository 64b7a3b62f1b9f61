"""The car as wrappers read it, under the names of Gymnasium's."""

from leakfree_envs.engines.box2d.views import BodyView, JointView, View
from leakfree_envs.envs.car_racing._tyre import Wheel
from leakfree_envs.envs.car_racing.car import Car
from leakfree_envs.envs.car_racing.outlines import WHEEL_RADIUS
from leakfree_envs.pooling import Scope


class WheelView(BodyView):
    __slots__ = ("_wheel", "joint")

    wheel_rad = WHEEL_RADIUS

    def __init__(self, scope: Scope, wheel: Wheel) -> None:
        super().__init__(scope, wheel.body)
        self._wheel = View(scope, wheel)
        self.joint = JointView(scope, wheel.joint)

    @property
    def omega(self) -> float:
        return self._wheel._live.omega

    @property
    def phase(self) -> float:
        return self._wheel._live.phase

    @property
    def gas(self) -> float:
        return self._wheel._live.gas

    @property
    def brake(self) -> float:
        return self._wheel._live.brake

    @property
    def steer(self) -> float:
        return self._wheel._live.steer

    @property
    def tiles(self) -> frozenset[int]:
        """The indices of the tiles under the wheel; empty on grass."""
        return frozenset(self._wheel._live.tiles)


class CarView:
    __slots__ = ("hull", "wheels")

    def __init__(self, scope: Scope, car: Car) -> None:
        self.hull = BodyView(scope, car.hull)
        self.wheels = [WheelView(scope, wheel) for wheel in car.wheels]
