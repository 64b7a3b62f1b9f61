from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakfree_envs.drawing.scene import Scene

class Layer:
    """Convex polygons that move together, painted in order.

    Args:
        points: Shape (polygons, corners, 2), copied. A polygon with fewer corners repeats its
            last one; one with a corner that isn't finite is not painted.
        colors: One RGB colour, or one for each polygon.
        on_screen: Points are window pixels from the top left, and ignore the camera.
        bleed: How many pixels the paint spreads past an edge, across and down.
    """

    def __init__(
        self,
        points: ArrayLike,
        colors: ArrayLike,
        *,
        on_screen: bool = False,
        bleed: tuple[float, float] = (0.0, 0.0),
    ) -> None: ...
    @property
    def points(self) -> NDArray[np.float64]: ...
    @property
    def colors(self) -> NDArray[np.uint8]: ...
    @property
    def on_screen(self) -> bool: ...
    @property
    def x(self) -> float: ...
    @property
    def y(self) -> float: ...
    @property
    def angle(self) -> float: ...
    def place(self, x: float, y: float, angle: float) -> None: ...

class Label:
    """A gray image with its top left corner at a window pixel. It must lie on black."""

    def __init__(self, image: NDArray[np.uint8], left: int, top: int) -> None: ...
    @property
    def image(self) -> NDArray[np.uint8]: ...
    @property
    def left(self) -> int: ...
    @property
    def top(self) -> int: ...

class Digits:
    """The glyphs of "-0123456789", and the pen's advance from each to each and to the text's end.

    Advances are in 64ths of a pixel.
    """

    def __init__(
        self, glyphs: Sequence[NDArray[np.uint8]], advances: Sequence[Sequence[int]]
    ) -> None: ...
    def image(self, number: str) -> NDArray[np.uint8]:
        """`number`, white on black. Anything but digits and a minus sign is left out."""

def paint(
    scene: Scene, width: int, height: int, darken: int, plain: bool = False
) -> NDArray[np.uint8]:
    """With `plain`, do without AVX2 even if the CPU has it. The pixels are the same."""

def frame(
    picture: NDArray[np.uint8], gray: bool, width: int, height: int, plain: bool = False
) -> NDArray[np.uint8]:
    """What frames.hpp makes of any RGB picture: gray if asked, and then resized."""
