"""Loads Panda3D, which is optional, or says how to get it."""

import functools
import importlib
from typing import Any

from gymnasium.error import DependencyNotInstalled


class Panda3DNotInstalled(DependencyNotInstalled, ImportError):
    """Caught both as Gymnasium's error for a missing extra and as Python's."""


@functools.cache
def load(module: str) -> Any:
    """The module `panda3d.<module>`."""
    try:
        return importlib.import_module(f"panda3d.{module}")
    except ImportError as error:
        raise Panda3DNotInstalled(
            f"this needs Panda3D, which could not be imported ({error}): "
            'install it with pip install "leakfree-envs[panda3d]"'
        ) from error
