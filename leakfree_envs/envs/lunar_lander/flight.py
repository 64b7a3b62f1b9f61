"""One episode's world: the lander over the moon, and the wind.

Episodes equal Gymnasium's bit for bit, so the order in which bodies are made and random numbers
are drawn is fixed.
"""

import math

import numpy as np
from Box2D import b2Body

from leakfree_envs.engines.box2d import fixture_maker, new_world
from leakfree_envs.engines.box2d.worlds import ContactListener
from leakfree_envs.envs.limbs import GroundContacts
from leakfree_envs.envs.lunar_lander import moon
from leakfree_envs.envs.lunar_lander._rocket import Rocket
from leakfree_envs.envs.lunar_lander.moon import SCALE
from leakfree_envs.pooling import Scope

_HULL_PIXELS = [(-14, 17), (-17, 0), (-17, -10), (17, -10), (17, 0), (14, 17)]
HULL_OUTLINE = [(x / SCALE, y / SCALE) for x, y in _HULL_PIXELS]
LEG_HALF_SIZE = (2 / SCALE, 8 / SCALE)
_LEG_DROP = 18 / SCALE
_LEG_SPREAD = 20 / SCALE
_LEG_LIMITS = {-1: (0.9 - 0.5, 0.9), 1: (-0.9, -0.9 + 0.5)}
_LEG_SPRING_TORQUE = 40
_START = (moon.WIDTH / 2, moon.HEIGHT)
_START_PUSH = 1000.0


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
        self.rocket = Rocket(self.hull, landed_height=moon.PAD_HEIGHT + _LEG_DROP)

    def _add_leg(self, side: int) -> int:
        x, y = _START
        leg = self.world.CreateDynamicBody(position=(x - side * _LEG_SPREAD, y), angle=side * 0.05)
        with fixture_maker(density=1.0, categoryBits=0x20, maskBits=0x1) as make:
            fixture = make.box(leg, *LEG_HALF_SIZE)
        self.world.CreateRevoluteJoint(
            bodyA=self.hull,
            bodyB=leg,
            localAnchorA=(0, 0),
            localAnchorB=(side * _LEG_SPREAD, _LEG_DROP),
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


def gust(tick: int) -> float:
    """The wind's strength at a time, between -1 and 1. It never repeats."""
    return math.tanh(math.sin(0.02 * tick) + math.sin(math.pi * 0.01 * tick))
