import numpy as np
from numpy.typing import NDArray

def walk(
    checkpoints: NDArray[np.float64], start_x: float, stride: float, max_turn: float
) -> NDArray[np.float64]:
    """Steer round the checkpoints (rows of bearing, x, y) for five laps.

    Returns a row of bearing, heading, x and y for each stride.
    """
