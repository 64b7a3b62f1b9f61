import numpy as np
from numpy.typing import NDArray

from leakfree_envs.drawing import Scene
from leakfree_envs.envs.car_racing.pixels import Pixels
from leakfree_envs.envs.runner._batch import OwnedTask, Slot

SIZE: float  # metres in a unit of the car's outlines
LAYERS_BELOW_SKIDS: int
PICTURE_DARKENING: int
MAX_OBSERVATION_BYTES: int

def new_task(pixels: Pixels) -> OwnedTask: ...
def randomize_colors(slot: Slot) -> None: ...
def steer(slot: Slot, angle: float) -> None: ...
def gas(slot: Slot, pedal: float) -> None: ...
def brake(slot: Slot, pedal: float) -> None: ...
def observe(slot: Slot, shape: tuple[int, ...]) -> NDArray[np.uint8]: ...
def road_polygons(slot: Slot) -> tuple[NDArray[np.float64], list[int]]:
    """The corners of each tile and then of its kerb, if any, and which of those are the tiles."""

def seam(slot: Slot) -> tuple[float, float]:
    """See layout.hpp."""

def skid_segments(slot: Slot) -> NDArray[np.float64]:
    """A row for each piece of a skid mark: x and y of its two ends, and 1 if it is on grass."""

def scene(slot: Slot) -> Scene:
    """A copy of this moment's scene, without the skid marks."""
