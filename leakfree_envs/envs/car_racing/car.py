"""The car: a hull, four hinged wheels and a tyre model.

Episodes equal Gymnasium's bit for bit, so the order of every sum and product here is fixed.
"""

import collections
import dataclasses
import math

from Box2D import b2Body, b2World

from leakfree_envs.drawing.shapes import Point
from leakfree_envs.engines.box2d import fixture_maker
from leakfree_envs.envs.box2d_env import TIME_STEP

_SIZE = 0.02  # metres per unit of the outlines below
_HULL_UNITS = [
    [(-60, 130), (60, 130), (60, 110), (-60, 110)],
    [(-15, 120), (15, 120), (20, 20), (-20, 20)],
    [(25, 20), (50, -10), (50, -40), (20, -90), (-20, -90), (-50, -40), (-50, -10), (-25, 20)],
    [(-50, -120), (50, -120), (50, -90), (-50, -90)],
]
HULL_PARTS = [[(x * _SIZE, y * _SIZE) for x, y in part] for part in _HULL_UNITS]
WHEEL_RADIUS = 27 * _SIZE
WHEEL_HALF_WIDTH = 14 * _SIZE
WHEEL_OUTLINE = [
    (x * WHEEL_HALF_WIDTH, y * WHEEL_RADIUS) for x, y in ((-1, 1), (1, 1), (1, -1), (-1, -1))
]
_AXLES = [(x * _SIZE, y * _SIZE) for x, y in ((-55, 80), (55, 80), (-55, -82), (55, -82))]

_ENERGY_PER_STEP = TIME_STEP * (100_000_000 * _SIZE * _SIZE)
_WHEEL_INERTIA = 4000 * _SIZE * _SIZE
_ROAD_GRIP = 1_000_000 * _SIZE * _SIZE
_GRASS_GRIP = _ROAD_GRIP * 0.6
_TYRE_STIFFNESS = 205_000 * _SIZE * _SIZE
_STEERING_TORQUE = 180 * 900 * _SIZE * _SIZE
_STEERING_LOCK = 0.4
_GAS_RISE = 0.1  # per step; it falls at once
_BRAKE_SLOWING = 15  # radians a second, per step
_LOCKING_BRAKE = 0.9
_MAX_SKIDS = 30
_MAX_SKID_POINTS = 30


@dataclasses.dataclass(slots=True)
class Skid:
    on_grass: bool
    points: list[Point]


class Wheel:
    """One wheel's body and hinge, and the spin that Box2D doesn't simulate."""

    def __init__(self, world: b2World, hull: b2Body, axle: Point, pose: tuple[float, ...]) -> None:
        angle, x, y = pose
        # The offset is not turned with the hull: the hinge pulls the wheel in on the first step.
        self.body = world.CreateDynamicBody(position=(x + axle[0], y + axle[1]), angle=angle)
        with fixture_maker(density=0.1, categoryBits=0x20, maskBits=0x1) as make:
            self.fixture_key = hash(make.polygon(self.body, WHEEL_OUTLINE))
        self.joint = world.CreateRevoluteJoint(
            bodyA=hull,
            bodyB=self.body,
            localAnchorA=axle,
            localAnchorB=(0, 0),
            enableMotor=True,
            maxMotorTorque=_STEERING_TORQUE,
            enableLimit=True,
            lowerAngle=-_STEERING_LOCK,
            upperAngle=_STEERING_LOCK,
        )
        # These point into the body, so they stay current and no step has to ask for them again.
        self.position = self.body.position
        self._velocity = self.body.linearVelocity
        self._rotation = self.body.transform.q
        self.gas = self.brake = self.steer = 0.0
        self.omega = self.phase = 0.0
        self.tiles: set[int] = set()
        self._slipping = False
        self._skid: Skid | None = None

    def roll(self, skids: collections.deque[Skid]) -> None:
        """Steer, spin and push on the ground for one step."""
        error = self.steer - self.joint.angle
        self.joint.motorSpeed = max(-3.0, min(50.0 * error, 3.0))

        omega = self.omega
        omega += _ENERGY_PER_STEP * self.gas / _WHEEL_INERTIA / (abs(omega) + 5.0)
        if self.brake >= _LOCKING_BRAKE:
            omega = 0.0
        elif self.brake > 0:
            omega -= math.copysign(min(_BRAKE_SLOWING * self.brake, abs(omega)), omega)
        self.phase += omega * TIME_STEP

        cos, sin = self._rotation.c, self._rotation.s
        vx, vy = self._velocity.x, self._velocity.y
        forward = (omega * WHEEL_RADIUS - (cos * vy - sin * vx)) * _TYRE_STIFFNESS
        sideways = -(cos * vx + sin * vy) * _TYRE_STIFFNESS
        force = math.sqrt(forward * forward + sideways * sideways)
        grip = _ROAD_GRIP if self.tiles else _GRASS_GRIP
        if force > 2.0 * grip:
            self._leave_mark(skids)
        else:
            self._slipping, self._skid = False, None
        if force > grip:
            forward = forward / force * grip
            sideways = sideways / force * grip

        self.omega = omega - TIME_STEP * forward * WHEEL_RADIUS / _WHEEL_INERTIA
        push = (sideways * cos - forward * sin, sideways * sin + forward * cos)
        self.body.ApplyForceToCenter(push, True)

    def _leave_mark(self, skids: collections.deque[Skid]) -> None:
        skid, on_grass = self._skid, not self.tiles
        here = (self.position.x, self.position.y)
        if skid and skid.on_grass == on_grass and len(skid.points) < _MAX_SKID_POINTS:
            skid.points.append(here)
        elif self._slipping:  # a new mark takes two steps of slipping
            self._slipping, self._skid = False, Skid(on_grass, [here, here])
            skids.append(self._skid)
        else:
            self._slipping = True


class Car:
    """Steered by its front wheels, driven by its rear ones."""

    def __init__(self, world: b2World, angle: float, x: float, y: float) -> None:
        self.hull = world.CreateDynamicBody(position=(x, y), angle=angle)
        with fixture_maker(density=1.0) as make:
            for part in HULL_PARTS:
                make.polygon(self.hull, part)
        self.position = self.hull.position
        self.velocity = self.hull.linearVelocity
        self.wheels = [Wheel(world, self.hull, axle, (angle, x, y)) for axle in _AXLES]
        self.skids: collections.deque[Skid] = collections.deque(maxlen=_MAX_SKIDS)

    def control(self, steer: float, gas: float, brake: float) -> None:
        front_left, front_right, rear_left, rear_right = self.wheels
        front_left.steer = front_right.steer = steer
        rise = min(max(0.0, min(gas, 1.0)) - rear_left.gas, _GAS_RISE)
        rear_left.gas = rear_right.gas = rear_left.gas + rise
        front_left.brake = front_right.brake = rear_left.brake = rear_right.brake = brake

    def roll(self) -> None:
        for wheel in self.wheels:
            wheel.roll(self.skids)
