import numpy as np
from Box2D import b2Body
from numpy.typing import NDArray

from leakfree_envs.envs.lunar_lander.exhaust import Exhaust

class Rocket:
    """Pushes and reads the hull, which is at `landed_height` when it stands on the pad."""

    exhaust: Exhaust | None
    def __init__(self, hull: b2Body, landed_height: float) -> None: ...
    def fire(self, main: float, side: float, rng: np.random.Generator) -> None:
        """Run the engines from the pose last observed. `side` is a signed throttle."""

    def observe(self, feet_down: list[float]) -> NDArray[np.float32]:
        """The observation. Also updates the properties."""

    @property
    def shaping(self) -> float:
        """Higher when nearer the pad, slower, more upright and on more legs."""

    @property
    def off_screen(self) -> bool: ...
    @property
    def asleep(self) -> bool: ...
