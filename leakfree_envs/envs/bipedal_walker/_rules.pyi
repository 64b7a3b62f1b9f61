from leakfree_envs.envs.runner._batch import OwnedTask

SCALE: float  # pixels a metre; the rest are in metres
STEP: float  # between two points of the ground
GROUND_LEVEL: float
POINTS: int
RAYS: list[tuple[float, float]]  # how far across and how far down each points, for each metre

def new_task() -> OwnedTask: ...
