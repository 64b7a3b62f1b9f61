from leakfree_envs.envs.runner._batch import OwnedTask

SCALE: float  # pixels a metre; the rest are in metres
WIDTH: float
HEIGHT: float
SPARK_RADIUS: float

def new_task() -> OwnedTask: ...
