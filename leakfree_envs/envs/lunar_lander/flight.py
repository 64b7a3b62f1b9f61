"""One episode's world: the lander, its engines and the wind.

Episodes equal Gymnasium's bit for bit, so the order of every sum and product here is fixed, and so
is the order in which bodies are made and random numbers are drawn.
"""

import math

import numpy as np
from Box2D import b2Body

from leakfree_envs.drawing.shapes import Point
from leakfree_envs.engines.box2d import fixture_maker, new_world
from leakfree_envs.engines.box2d.worlds import ContactListener
from leakfree_envs.envs.limbs import GroundContacts
from leakfree_envs.envs.lunar_lander import moon
from leakfree_envs.envs.lunar_lander.exhaust import Exhaust
from leakfree_envs.envs.lunar_lander.moon import SCALE
from leakfree_envs.pooling import Scope

_HULL_PIXELS = [(-14, 17), (-17, 0), (-17, -10), (17, -10), (17, 0), (14, 17)]
HULL_OUTLINE = [(x / SCALE, y / SCALE) for x, y in _HULL_PIXELS]
LEG_HALF_SIZE = (2 / SCALE, 8 / SCALE)
LEG_DROP = 18 / SCALE
_LEG_SPREAD = 20 / SCALE
_LEG_LIMITS = {-1: (0.9 - 0.5, 0.9), 1: (-0.9, -0.9 + 0.5)}
_LEG_SPRING_TORQUE = 40
_START = (moon.WIDTH / 2, moon.HEIGHT)
_START_PUSH = 1000.0

_MAIN_POWER, _SIDE_POWER = 13.0, 0.6
_MAIN_NOZZLE_DROP = 4 / SCALE
_SIDE_NOZZLE_SPREAD = 12 / SCALE
_MAIN_SPARK_DENSITY, _SIDE_SPARK_DENSITY = 3.5, 0.7


class Flight:
    def __init__(self, scope: Scope, rng: np.random.Generator, gravity: float) -> None:
        self.skyline = moon.random_skyline(rng)
        self.world = new_world(scope, (0.0, float(gravity)))
        moon.add_ground(self.world, self.skyline)
        self.hull = self.world.CreateDynamicBody(position=_START)
        with fixture_maker(density=5.0, friction=0.1, categoryBits=0x10, maskBits=0x1) as make:
            hull_key = hash(make.polygon(self.hull, HULL_OUTLINE))
        self.hull.ApplyForceToCenter(rng.uniform(-_START_PUSH, _START_PUSH, size=2).tolist(), True)
        self.legs: list[b2Body] = []
        self.contacts = GroundContacts(hull_key, [self._add_leg(-1), self._add_leg(1)])
        self.world.contactListener = ContactListener(self.contacts.report)
        # These point into the body, so they stay current and no step has to ask for them again.
        self.position = self.hull.position
        self.velocity = self.hull.linearVelocity
        self.exhaust: Exhaust | None = None

    def _add_leg(self, side: int) -> int:
        x, y = _START
        leg = self.world.CreateDynamicBody(position=(x - side * _LEG_SPREAD, y), angle=side * 0.05)
        with fixture_maker(density=1.0, categoryBits=0x20, maskBits=0x1) as make:
            fixture = make.box(leg, *LEG_HALF_SIZE)
        self.world.CreateRevoluteJoint(
            bodyA=self.hull,
            bodyB=leg,
            localAnchorA=(0, 0),
            localAnchorB=(side * _LEG_SPREAD, LEG_DROP),
            enableMotor=True,
            maxMotorTorque=_LEG_SPRING_TORQUE,
            motorSpeed=0.3 * side,
            enableLimit=True,
            lowerAngle=_LEG_LIMITS[side][0],
            upperAngle=_LEG_LIMITS[side][1],
        )
        self.legs.append(leg)
        return hash(fixture)

    def blow(self, force: float, torque: float) -> None:
        self.hull.ApplyForceToCenter((force, 0.0), True)
        self.hull.ApplyTorque(torque, True)

    def fire(self, main: float, side: float, rng: np.random.Generator) -> None:
        """Run the engines for one step: `main` is a throttle, `side` a signed one."""
        # Drawn whether or not an engine fires. This is uniform(-1, 1), several times faster.
        scatter_a = (2.0 * rng.random() - 1.0) / SCALE
        scatter_b = (2.0 * rng.random() - 1.0) / SCALE
        if not (main or side):
            return
        angle, x, y = self.hull.angle, self.position.x, self.position.y
        sin, cos = math.sin(angle), math.cos(angle)
        if main:
            drop = _MAIN_NOZZLE_DROP + 2 * scatter_a
            dx, dy = sin * drop - cos * scatter_b, -cos * drop - sin * scatter_b
            thrust = (-dx * _MAIN_POWER * main, -dy * _MAIN_POWER * main)
            self._thrust(thrust, (x + dx, y + dy), _MAIN_SPARK_DENSITY, main)
        if side:
            throttle = abs(side)
            spread = 3 * scatter_b + math.copysign(_SIDE_NOZZLE_SPREAD, side)
            dx, dy = sin * scatter_a - cos * spread, -cos * scatter_a - sin * spread
            thrust = (-dx * _SIDE_POWER * throttle, -dy * _SIDE_POWER * throttle)
            # 17 one way and 14 the other is Gymnasium's, and trained policies depend on it.
            nozzle = (x + dx - sin * 17 / SCALE, y + dy + cos * 14 / SCALE)
            self._thrust(thrust, nozzle, _SIDE_SPARK_DENSITY, throttle)

    def _thrust(self, impulse: Point, nozzle: Point, spark_density: float, heat: float) -> None:
        self.hull.ApplyLinearImpulse(impulse, nozzle, True)
        if self.exhaust is not None:
            self.exhaust.emit(nozzle, (-impulse[0], -impulse[1]), spark_density, heat)


def gust(tick: int) -> float:
    """The wind's strength at a time, between -1 and 1. It never repeats."""
    return math.tanh(math.sin(0.02 * tick) + math.sin(math.pi * 0.01 * tick))
