"""Turns what the user named into something that makes environments."""

import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium as gym

from leakfree_envs.diagnosis.soak.adapters import adapt, takes
from leakfree_envs.processes.pickling import SCRIPT

Factory = Callable[..., Any]
_FORMS = "a Gymnasium id, module:Id, module:factory or path/to/file.py:factory"


class TargetError(Exception):
    """The target can't be soaked, for a reason that needs no traceback."""


class NotApplicable(TargetError):
    """The target has nothing for this scenario to exercise."""


def load(target: str | Factory) -> Factory:
    if not isinstance(target, str):
        return target
    source, _, name = target.rpartition(":")
    if target.endswith(".py") or not name:
        raise TargetError(f"{target!r} names no factory: a target is {_FORMS}")
    if not source:
        return _registered(name)

    module = _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    try:
        factory = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        try:
            return _registered(name)
        except TargetError as error:
            own = [
                known
                for known, value in vars(module).items()
                if isinstance(value, type | FunctionType) and value.__module__ == module.__name__
            ]
            is_like_an_id = not all(part.isidentifier() for part in name.split("."))
            hint = f"it is an {error}" if is_like_an_id or not own else f"has {', '.join(own)}"
            raise TargetError(f"{source} defines no {name!r}, and {hint}") from None
    if not callable(factory):
        raise TargetError(f"{target} is a {type(factory).__name__}, not a class or a function")
    return factory


def make(factory: Factory, kwargs: dict[str, Any]) -> Any:
    env = factory(**kwargs)
    adapted = adapt(env)
    if adapted is None:
        raise TargetError(
            f"the factory returned {type(env).__name__}, which is not an environment of Gymnasium,"
            " gym, PettingZoo, dm_env, robosuite or Stable-Baselines3. Return a gymnasium.Env whose"
            " reset() and step() call it, or soak any function with --call"
        )
    return adapted


def close(env: Any) -> None:
    if hasattr(env, "close"):
        env.close()


def make_rendering(factory: Factory, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The environment and its arguments, in the user's mode or else in one with no window."""
    env = make(factory, kwargs)
    mode = _offscreen_mode(env)
    chosen = "render_mode" in kwargs or getattr(env, "render_mode", None) is not None
    if chosen or mode is None or not takes(factory, "render_mode"):
        return env, kwargs
    close(env)
    del env
    rendering = {**kwargs, "render_mode": mode}
    try:
        return make(factory, rendering), rendering
    except TypeError as error:
        if "render_mode" not in str(error):
            raise
        return make(factory, kwargs), kwargs


def variables_brought_by(*makers: object) -> dict[str, object]:
    """The globals of a script's or a notebook's code. In a worker, they belong to no module."""
    found: dict[str, object] = {}
    for maker in makers:
        if isinstance(maker, functools.partial):
            found |= variables_brought_by(maker.func)
        elif isinstance(maker, MethodType):
            found |= {"self": maker.__self__, **variables_brought_by(maker.__func__)}
        elif isinstance(maker, FunctionType) and maker.__module__ in SCRIPT:
            found |= {k: v for k, v in maker.__globals__.items() if not k.startswith("__")}
        elif isinstance(maker, type) and maker.__module__ in SCRIPT:
            methods = (member for member in vars(maker).values() if type(member) is FunctionType)
            found |= {maker.__name__: maker, **variables_brought_by(*maker.__bases__, *methods)}
    return found


def _offscreen_mode(env: Any) -> str | None:
    modes = list((getattr(env, "metadata", None) or {}).get("render_modes") or ())
    if "rgb_array" in modes:
        return "rgb_array"
    return next((m for m in modes if m and m != "human" and not m.endswith("_list")), None)


def _registered(env_id: str) -> Factory:
    versions = [known for known in gym.registry if known.rpartition("-v")[0] == env_id]
    if not versions:  # given a name alone, gym.make picks the newest version
        try:
            gym.spec(env_id)
        except gym.error.Error as error:
            raise TargetError(f"unknown id {env_id!r}. {error}") from None
    return functools.partial(gym.make, env_id)


def _import_module(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise TargetError(f"{name!r} is neither a module nor a .py file: a target is {_FORMS}")
    sys.path.insert(0, os.getcwd())
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    path = path.expanduser()
    if not path.is_file():
        raise TargetError(f"there is no file {path}")
    path = path.resolve()
    sys.path.insert(0, os.getcwd())

    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    sys.path[:0] = [str(path.parent)]
    if len(parts) > 1 and parts[0] not in sys.modules:  # in a package, for its relative imports
        sys.path.insert(0, str(root))
        return importlib.import_module(".".join(parts))

    # Under its own name, so that workers which the target spawns can import it too.
    name = path.stem if path.stem not in sys.modules else f"_soaked_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None  # it ends in .py
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
