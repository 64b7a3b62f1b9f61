"""One episode's world: the walker on its terrain.

Box2D's results depend on the order in which bodies are made, so that order is Gymnasium's.
"""

import itertools
import math

import numpy as np
from Box2D import b2Body, b2BodyDef, b2RevoluteJoint

from leakfree_envs.drawing.shapes import Point
from leakfree_envs.engines.box2d import fixture_maker, new_world
from leakfree_envs.engines.box2d.worlds import ContactListener
from leakfree_envs.envs.bipedal_walker._lidar import Lidar
from leakfree_envs.envs.bipedal_walker._walker import Walker
from leakfree_envs.envs.bipedal_walker.terrain import GROUND_LEVEL, SCALE, START_PAD, STEP, Terrain
from leakfree_envs.envs.limbs import GroundContacts
from leakfree_envs.pooling import Scope

_HULL_PIXELS = [(-30, 9), (6, 9), (34, 1), (34, -8), (-30, -8)]
HULL_OUTLINE = [(x / SCALE, y / SCALE) for x, y in _HULL_PIXELS]
_LEG_WIDTH, _LEG_LENGTH, _HIP_DROP = 8 / SCALE, 34 / SCALE, 8 / SCALE
THIGH_HALF_SIZE = (_LEG_WIDTH / 2, _LEG_LENGTH / 2)
SHIN_HALF_SIZE = (0.8 * _LEG_WIDTH / 2, _LEG_LENGTH / 2)
_HIP_LIMITS, _KNEE_LIMITS = (-0.8, 1.1), (-1.6, -0.1)
_START = (STEP * START_PAD / 2, GROUND_LEVEL + 2 * _LEG_LENGTH)
_START_PUSH = 5
_LIDAR_RANGE = 160 / SCALE
RAYS = [
    (math.sin(1.5 * ray / 10.0) * _LIDAR_RANGE, -math.cos(1.5 * ray / 10.0) * _LIDAR_RANGE)
    for ray in range(10)
]


class Trek:
    def __init__(self, scope: Scope, rng: np.random.Generator, hardcore: bool) -> None:
        self.terrain = Terrain(rng, hardcore)
        self.world = new_world(scope)
        self.lidar = self._add_terrain()
        self.hull = self.world.CreateDynamicBody(position=_START)
        with fixture_maker(density=5.0, friction=0.1, categoryBits=0x20, maskBits=0x1) as make:
            hull_key = hash(make.polygon(self.hull, HULL_OUTLINE))
        self.hull.ApplyForceToCenter((rng.uniform(-_START_PUSH, _START_PUSH), 0), True)
        self.limbs: list[b2Body] = []  # thigh, shin, thigh, shin
        self.joints: list[b2RevoluteJoint] = []  # hip, knee, hip, knee
        self.contacts = GroundContacts(hull_key, [self._add_leg(-1), self._add_leg(1)])
        self.world.contactListener = ContactListener(self.contacts.report)
        self.walker = Walker(self.hull, self.joints, self.lidar)

    def _add_terrain(self) -> Lidar:
        # A body each: sharing one changes how Box2D times impacts.
        faces, at_origin = [], b2BodyDef()
        with fixture_maker(friction=2.5) as make:
            for corners in self.terrain.blocks:
                shape = make.polygon(self.world.CreateBody(at_origin), corners).shape
                faces.append(np.hstack([shape.vertices, shape.normals]))
            for start, end in itertools.pairwise(self.terrain.points):
                make.edge(self.world.CreateBody(at_origin), start, end)
        return Lidar(RAYS, self.terrain.points, faces)

    def _add_leg(self, side: int) -> int:
        """Hang a leg from the hull, and return the key of its foot."""
        hip, knee = (0, -_HIP_DROP), (0, -_LEG_LENGTH / 2)
        self._add_limb(self.hull, hip, _LEG_LENGTH / 2, side, THIGH_HALF_SIZE, _HIP_LIMITS)
        thigh = self.limbs[-1]
        return self._add_limb(thigh, knee, _LEG_LENGTH * 3 / 2, side, SHIN_HALF_SIZE, _KNEE_LIMITS)

    def _add_limb(
        self, parent: b2Body, anchor: Point, drop: float, side: int, half_size: Point, limits: Point
    ) -> int:
        x, y = _START
        limb = self.world.CreateDynamicBody(position=(x, y - drop + _HIP_DROP), angle=side * 0.05)
        with fixture_maker(density=1.0, categoryBits=0x20, maskBits=0x1) as make:
            fixture = make.box(limb, *half_size)
        joint = self.world.CreateRevoluteJoint(
            bodyA=parent,
            bodyB=limb,
            localAnchorA=anchor,
            localAnchorB=(0, _LEG_LENGTH / 2),
            enableMotor=True,
            enableLimit=True,
            lowerAngle=limits[0],
            upperAngle=limits[1],
        )
        self.limbs.append(limb)
        self.joints.append(joint)
        return hash(fixture)
