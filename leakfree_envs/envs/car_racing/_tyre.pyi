from collections import deque

from Box2D import b2Body, b2RevoluteJoint

from leakfree_envs.engines.box2d._motion import Motion

class Wheel:
    """A front wheel steers and a rear one drives. Each skid joins `skids` as (on grass, points)."""

    body: b2Body
    joint: b2RevoluteJoint
    tiles: set[int]
    steer: float
    gas: float
    brake: float
    omega: float
    phase: float
    def __init__(
        self,
        body: b2Body,
        joint: b2RevoluteJoint,
        hull: Motion,
        front: bool,
        skids: deque[tuple[bool, list[tuple[float, float]]]],
    ) -> None: ...

def roll_wheels(wheels: list[Wheel], controls: tuple[float, float, float] | None) -> None:
    """Set the steering, gas and brake, if given. Then spin and push on the ground for one step."""
