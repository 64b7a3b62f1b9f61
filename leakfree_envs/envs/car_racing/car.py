"""The car's bodies: a hull and four hinged wheels."""

import collections

from Box2D import b2World

from leakfree_envs.drawing.shapes import Point
from leakfree_envs.engines.box2d import fixture_maker
from leakfree_envs.engines.box2d._motion import Motion
from leakfree_envs.envs.car_racing._tyre import Wheel
from leakfree_envs.envs.car_racing.outlines import AXLES, HULL_PARTS, SIZE, WHEEL_OUTLINE

_STEERING_TORQUE = 180 * 900 * SIZE * SIZE
_STEERING_LOCK = 0.4
_MAX_SKIDS = 30

Skid = tuple[bool, list[Point]]  # whether it is on grass, and its line


class Car:
    def __init__(self, world: b2World, angle: float, x: float, y: float) -> None:
        self.hull = world.CreateDynamicBody(position=(x, y), angle=angle)
        with fixture_maker(density=1.0) as make:
            for part in HULL_PARTS:
                make.polygon(self.hull, part)
        self.motion = Motion(self.hull)
        self.skids: collections.deque[Skid] = collections.deque(maxlen=_MAX_SKIDS)
        self.wheel_of_fixture: dict[int, Wheel] = {}
        for axle in AXLES:
            # The offset is not turned with the hull: the hinge pulls the wheel into place.
            body = world.CreateDynamicBody(position=(x + axle[0], y + axle[1]), angle=angle)
            with fixture_maker(density=0.1, categoryBits=0x20, maskBits=0x1) as make:
                fixture = make.polygon(body, WHEEL_OUTLINE)
            joint = world.CreateRevoluteJoint(
                bodyA=self.hull,
                bodyB=body,
                localAnchorA=axle,
                localAnchorB=(0, 0),
                enableMotor=True,
                maxMotorTorque=_STEERING_TORQUE,
                enableLimit=True,
                lowerAngle=-_STEERING_LOCK,
                upperAngle=_STEERING_LOCK,
            )
            wheel = Wheel(body, joint, self.motion, axle[1] > 0, self.skids)
            self.wheel_of_fixture[hash(fixture)] = wheel
        self.wheels = list(self.wheel_of_fixture.values())
