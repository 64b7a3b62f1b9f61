"""The names under which pickles and saved specs know our classes.

What is stored now names only public paths, so any private module can move. Earlier releases
stored private ones, which `OLD_NAMES` leads to today's.
"""

import functools
import pkgutil
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

T = TypeVar("T")

_PACKAGE = "leakfree_envs"

# Both sides are under `leakfree_envs`. Rows are never removed.
OLD_NAMES = {
    ".diagnosis.monitor.wrapper:MemoryMonitor": ":MemoryMonitor",
    ".diagnosis.soak.api:SoakResult": ".testing:SoakResult",
    ".envs.bipedal_walker.env:BatchBipedalWalker": ".envs.bipedal_walker:BatchBipedalWalker",
    ".envs.bipedal_walker.env:BipedalWalker": ".envs.bipedal_walker:BipedalWalker",
    ".envs.bipedal_walker.env:BipedalWalkerVector": ".envs.bipedal_walker:BipedalWalkerVector",
    ".envs.car_racing.env:BatchCarRacing": ".envs.car_racing:BatchCarRacing",
    ".envs.car_racing.env:CarRacing": ".envs.car_racing:CarRacing",
    ".envs.car_racing.env:CarRacingVector": ".envs.car_racing:CarRacingVector",
    ".envs.lunar_lander.env:BatchLunarLander": ".envs.lunar_lander:BatchLunarLander",
    ".envs.lunar_lander.env:LunarLander": ".envs.lunar_lander:LunarLander",
    ".envs.lunar_lander.env:LunarLanderVector": ".envs.lunar_lander:LunarLanderVector",
    ".envs.runner._handles:Vector": ".envs:Vector",
    ".envs.runner._handles:__pyx_unpickle_Vector": ".stored_names:_vector",
    ".envs.terrain_drive.env:TerrainDrive": ".envs.terrain_drive:TerrainDrive",
    ".fixes.reclaim:ReclaimMemory": ":ReclaimMemory",
    ".monitoring.wrapper:MemoryMonitor": ":MemoryMonitor",
    ".pooling.env:PooledEnv": ":PooledEnv",
    ".pooling.env:_EnvScopes": ".pooling.env:_EnvScopes",
    ".pooling.pool:PoolError": ":PoolError",
    ".pooling.pool:PoolStats": ":PoolStats",
    ".pooling.pool:_empty_pool": ".stored_names:_empty_pool",
    ".pooling.pool:ResourcePool": ":ResourcePool",
    ".pooling.scope:Scope": ":Scope",
    ".recycling.errors:WorkerError": ".recycling:WorkerError",
    ".recycling.stats:RecyclingStats": ".recycling:RecyclingStats",
    ".soaking.api:SoakResult": ".testing:SoakResult",
}


def public(module: str) -> Callable[[T], T]:
    """Decorates a class or a function with the module that users import it from."""

    def rename(value: T) -> T:
        value.__module__ = module
        return value

    return rename


def look_up(module: str, name: str) -> Any:
    """What `name` was in `module`. A module that has lost a stored name makes this its fallback."""
    if (now := OLD_NAMES.get(f"{module.removeprefix(_PACKAGE)}:{name}")) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return pkgutil.resolve_name(_PACKAGE + now)


class _GoneModules:
    """Imports the stored modules that no longer exist. It is asked after all other finders."""

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if any((_PACKAGE + old).startswith((f"{name}:", f"{name}.")) for old in OLD_NAMES):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = functools.partial(look_up, module.__name__)


def open_old_names() -> None:
    sys.meta_path.append(_GoneModules())


def _empty_pool(*settings: Any) -> Any:
    return pkgutil.resolve_name("leakfree_envs:ResourcePool")(*settings[:-1], name=settings[-1])


def _vector(kind: Any, checksum: int, coordinates: tuple[float, float]) -> Any:
    return kind(*coordinates)
