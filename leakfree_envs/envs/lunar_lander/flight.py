"""One episode's world: the lander over the moon, and the wind.

Episodes equal Gymnasium's bit for bit, so the order in which bodies are made and random numbers
are drawn is fixed.
"""

import math

import numpy as np
from Box2D import b2Body

from leakfree_envs.engines.box2d import new_world
from leakfree_envs.engines.box2d.worlds import ContactListener
from leakfree_envs.envs.limbs import GroundContacts
from leakfree_envs.envs.lunar_lander import lander, moon
from leakfree_envs.envs.lunar_lander._rocket import Rocket
from leakfree_envs.pooling import Scope

_START_PUSH = 1000.0


class Flight:
    def __init__(self, scope: Scope, rng: np.random.Generator, gravity: float) -> None:
        self.skyline = moon.random_skyline(rng)
        self.world = new_world(scope, (0.0, float(gravity)))
        moon.add_ground(self.world, self.skyline)
        self.legs: list[b2Body] = []
        feet = []
        with lander.kits.lease() as kit:
            self.hull, hull_fixture = kit.hull.add_to(self.world)
            for leg, spring in kit.legs:
                body, foot = leg.add_to(self.world)
                spring.join(self.world, self.hull, body)
                self.legs.append(body)
                feet.append(hash(foot))
        push = [2 * _START_PUSH * share - _START_PUSH for share in rng.random(2).tolist()]
        self.hull.ApplyForceToCenter(push, True)
        self.contacts = GroundContacts(hash(hull_fixture), feet)
        self.world.contactListener = ContactListener(self.contacts.report)
        self.rocket = Rocket(self.hull, landed_height=moon.PAD_HEIGHT + lander.LEG_DROP)

    def blow(self, force: float, torque: float) -> None:
        self.hull.ApplyForceToCenter((force, 0.0), True)
        self.hull.ApplyTorque(torque, True)


def gust(tick: int) -> float:
    """The wind's strength at a time, between -1 and 1. It never repeats."""
    return math.tanh(math.sin(0.02 * tick) + math.sin(math.pi * 0.01 * tick))
