from leakfree_envs.envs.runner._batch import OwnedTask

SCALE: float  # pixels a metre; the rest are in metres
WIDTH: float
HEIGHT: float
SPARK_RADIUS: float
HULL_OUTLINE: list[tuple[float, float]]
LEG_HALF_SIZE: tuple[float, float]

def new_task() -> OwnedTask: ...
