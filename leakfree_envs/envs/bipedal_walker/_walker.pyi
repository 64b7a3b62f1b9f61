from collections.abc import Sequence
from typing import Any

import numpy as np
from Box2D import b2Body, b2RevoluteJoint
from numpy.typing import NDArray

from leakfree_envs.engines.box2d._motion import Motion
from leakfree_envs.envs.bipedal_walker._lidar import Lidar

class Walker:
    """Drives and reads the walker, whose joints are hip, knee, hip and knee."""

    def __init__(self, hull: b2Body, joints: Sequence[b2RevoluteJoint], lidar: Lidar) -> None: ...
    @property
    def hull(self) -> Motion: ...
    def drive(self, action: Any) -> None:
        """Check `action`, and set the motors by it."""

    def less_effort(self, reward: float) -> float:
        """`reward` less the cost of the last action."""

    def observe(self, feet_down: list[float]) -> NDArray[np.float32]: ...
