"""Whose code a module is. That decides how far its objects are trusted to be plain data."""

import enum
import functools
import os
import sys
from types import ModuleType


class Origin(enum.Enum):
    USER = enum.auto()  # a script, or a module that isn't installed
    FRAMEWORK = enum.auto()  # wrappers and spaces, which hold no simulator
    NUMERIC = enum.auto()  # whatever it computes natively, it hands back as data
    SYSTEM = enum.auto()  # its objects stand for something of this process's
    INSTALLED = enum.auto()  # any other package: perhaps a simulator


_FRAMEWORKS = ("gymnasium.", "gym.", "pettingzoo.utils.", "stable_baselines3.", "supersuit.")
_THEIR_ENVS = ("gymnasium.envs.", "gym.envs.")
# MuJoCo and ALE count, as `simulators` carries their native state.
_NUMERIC = {
    *("ale_py", "cv2", "imageio", "jax", "jaxlib", "keras", "matplotlib", "moviepy", "mujoco"),
    *("networkx", "numba", "numpy", "pandas", "PIL", "scipy", "shapely", "sklearn", "tensorflow"),
    *("torch", "yaml"),
}
_SYSTEM = {
    *("asyncio", "cffi", "cffi_backend", "concurrent", "ctypes", "mmap", "multiprocessing"),
    *("select", "selectors", "socket", "sqlite3", "ssl", "subprocess", "tempfile", "thread"),
    *("threading", "psutil"),
}
_STDLIB = os.path.join(os.path.dirname(os.__file__), "")


def module_of(definition: object) -> str:
    """SWIG's classes have none."""
    module = getattr(definition, "__module__", None)
    return module if isinstance(module, str) else "unnamed"


def package_of(module: object) -> str:
    return module.partition(".")[0].lstrip("_") if isinstance(module, str) else ""


def modules_from_files() -> dict[str, ModuleType]:
    """Those that are loaded, less lazy ones, which a look would wake."""
    return {
        name: module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and vars(module).get("__file__")
    }


@functools.cache
def origin_of(module: str | None) -> Origin:
    if not isinstance(module, str):
        return Origin.USER
    if (package := package_of(module)) in _SYSTEM:
        return Origin.SYSTEM
    if package in _NUMERIC or module.partition(".")[0] in sys.stdlib_module_names:
        return Origin.NUMERIC
    if module.startswith(_FRAMEWORKS):
        is_an_env = module.startswith(_THEIR_ENVS) and not module.endswith(".registration")
        return Origin.INSTALLED if is_an_env else Origin.FRAMEWORK
    file = vars(sys.modules[module]).get("__file__") if module in sys.modules else None
    is_among_packages = not {"site-packages", "dist-packages"}.isdisjoint(str(file).split(os.sep))
    is_installed = package == "leakfree_envs" or is_among_packages or str(file).startswith(_STDLIB)
    return Origin.INSTALLED if is_installed else Origin.USER


# The installed packages that this worker's env and wrappers come from.
env_packages: set[str] = set()


def is_envs_own(module: str | None) -> bool:
    """Whether its globals and its classes' attributes are a part of the env's state."""
    origin = origin_of(module)
    return origin is Origin.USER or (
        origin is Origin.INSTALLED and package_of(module) in env_packages
    )
