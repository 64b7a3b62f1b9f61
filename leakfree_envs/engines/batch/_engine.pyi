import numpy as np
from numpy.typing import NDArray

class Storage:
    """Worlds, and a scratch for each thread that steps them. Kernels reach them by _engine.pxd."""

    @property
    def world_count(self) -> int: ...
    @property
    def scratch_count(self) -> int: ...
    def resize(self, worlds: int, threads: int) -> None:
        """Make or free worlds and scratches until there are this many, and empty every world."""

# The rest is for tests and benchmarks.

def widths() -> list[str]:
    """The widths that this CPU runs, narrowest first."""

def width() -> str: ...
def use_width(name: str) -> None:
    """Step every world of this process with that width from now on. Results stay the same."""

def rotations(
    angles: NDArray[np.float32], sines: NDArray[np.float32], cosines: NDArray[np.float32]
) -> None:
    """Write the sines and cosines that the current width would use."""
