"""A 2D scene as arrays of polygons, and the kernel that turns one into pixels."""

from pathlib import Path

try:
    from leakfree_envs.drawing._raster import Label, Layer
except ModuleNotFoundError as error:
    # Every kernel is built in the same step, and every env that has one imports this first.
    _package = Path(__file__).parent.parent
    raise ImportError(
        f"the copy of leakfree_envs at {_package} has no compiled kernel for this Python. "
        f"Build it with `pip install -e {_package.parent}` (needs a C++ compiler). If the package "
        "is already installed, this source folder is shadowing it: run from another directory."
    ) from error

from leakfree_envs.drawing.scene import Scene

__all__ = ["Label", "Layer", "Scene"]
