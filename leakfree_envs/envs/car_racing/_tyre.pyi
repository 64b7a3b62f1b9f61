from collections import deque

from Box2D import b2Body, b2RevoluteJoint, b2Vec2

class Wheel:
    """A front wheel steers and a rear one drives. Each skid joins `skids` as (on grass, points)."""

    body: b2Body
    joint: b2RevoluteJoint
    position: b2Vec2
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
        front: bool,
        skids: deque[tuple[bool, list[tuple[float, float]]]],
    ) -> None: ...
    def control(self, steer: float, gas: float, brake: float) -> None: ...
    def roll(self) -> None:
        """Steer, spin and push on the ground for one step."""
