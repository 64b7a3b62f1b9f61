"""The lander's bodies: a hull on two sprung legs."""

from Box2D import b2_dynamicBody, b2BodyDef, b2PolygonShape

from leakfree_envs.engines.box2d.parts import Hinge, Part
from leakfree_envs.envs.lunar_lander.moon import HEIGHT, SCALE, WIDTH
from leakfree_envs.pooling import ResourcePool

_HULL_PIXELS = [(-14, 17), (-17, 0), (-17, -10), (17, -10), (17, 0), (14, 17)]
HULL_OUTLINE = [(x / SCALE, y / SCALE) for x, y in _HULL_PIXELS]
LEG_HALF_SIZE = (2 / SCALE, 8 / SCALE)
LEG_DROP = 18 / SCALE
_LEG_SPREAD = 20 / SCALE
_LEG_LIMITS = {-1: (0.9 - 0.5, 0.9), 1: (-0.9, -0.9 + 0.5)}
_LEG_SPRING_TORQUE = 40
_START_X, _START_Y = WIDTH / 2, HEIGHT


class LanderKit:
    """Episodes are so short that defining these for each would be a tenth of all the work."""

    def __init__(self) -> None:
        self.hull = Part(
            b2BodyDef(type=b2_dynamicBody, position=(_START_X, _START_Y)),
            b2PolygonShape(vertices=HULL_OUTLINE),
            density=5.0,
            friction=0.1,
            categoryBits=0x10,
            maskBits=0x1,
        )
        self.legs = [(_leg(side), _spring(side)) for side in (-1, 1)]


def _leg(side: int) -> Part:
    start = (_START_X - side * _LEG_SPREAD, _START_Y)
    return Part(
        b2BodyDef(type=b2_dynamicBody, position=start, angle=side * 0.05),
        b2PolygonShape(box=LEG_HALF_SIZE),
        density=1.0,
        categoryBits=0x20,
        maskBits=0x1,
    )


def _spring(side: int) -> Hinge:
    return Hinge(
        localAnchorA=(0, 0),
        localAnchorB=(side * _LEG_SPREAD, LEG_DROP),
        enableMotor=True,
        maxMotorTorque=_LEG_SPRING_TORQUE,
        motorSpeed=0.3 * side,
        enableLimit=True,
        lowerAngle=_LEG_LIMITS[side][0],
        upperAngle=_LEG_LIMITS[side][1],
    )


kits = ResourcePool(LanderKit, max_idle=8, name="lander kits")
