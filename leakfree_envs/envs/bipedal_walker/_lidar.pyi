from numpy.typing import ArrayLike

class Lidar:
    """Range finders over a fixed terrain.

    Args:
        rays: The offset to each ray's far end. None may point left.
        ground: The points of a line, from left to right.
        blocks: For each four-sided block, each face's first corner and outward normal.
    """

    def __init__(self, rays: ArrayLike, ground: ArrayLike, blocks: ArrayLike) -> None: ...
    def scan(self, x: float, y: float) -> list[float]:
        """How far along each ray from (x, y) the first hit is: 1.0 if there is none."""
