"""Sends a factory to a fresh interpreter, with the modules, ids and fixes that it relies on."""

import contextlib
import dataclasses
import importlib.abc
import importlib.machinery
import importlib.util
import multiprocessing
import os
import pickle
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from leakfree_envs.fixes import registry
from leakfree_envs.processes.pickling import dumps, globals_sent_with, pass_script_on_to_children


@dataclasses.dataclass(frozen=True)
class Parcel:
    """A target and its arguments, pickled so that nothing is imported until they are opened."""

    content: bytes
    specs: list[bytes]
    fixes: list[str]
    module_files: dict[str, str]
    argv: list[str]
    forks: bool

    @classmethod
    def pack(cls, target: object, kwargs: Mapping[str, Any]) -> "Parcel":
        return cls.pack_each([target], kwargs)[0]

    @classmethod
    def pack_each(
        cls, targets: Iterable[object], kwargs: Mapping[str, Any], what: str = "the target"
    ) -> list["Parcel"]:
        _send_running_scripts_whole()
        try:
            contents = [dumps((_portable(target), dict(kwargs))) for target in targets]
        except Exception as error:
            raise TypeError(
                f"cannot send {what} to a fresh process ({error}): create that object inside the"
                " factory, or define the factory in a module that can be imported"
            ) from error
        specs = []
        for spec in list(gym.registry.values()):
            with contextlib.suppress(Exception):  # a broken id matters only to whoever makes it
                specs.append(dumps(_portable(spec)))
        forks = multiprocessing.get_start_method(allow_none=True) == "fork"
        shared = (specs, registry.in_force(), _local_module_files(), list(sys.argv), forks)
        return [cls(content, *shared) for content in contents]

    def open(self) -> tuple[Any, dict[str, Any]]:
        """In the child: make it like its parent, and return the target and its arguments."""
        sys.argv[:] = self.argv
        sys.meta_path.append(_LastResortFinder(self.module_files))
        pass_script_on_to_children()
        if self.forks:
            multiprocessing.set_start_method("fork", force=True)
        if self.fixes:
            registry.patch(*self.fixes)
        specs = {}
        for pickled in self.specs:
            with contextlib.suppress(Exception):
                spec = pickle.loads(pickled)
                specs[spec.id] = spec
        # Importing a package registers its ids once more, over the copies that we brought.
        warnings.filterwarnings("ignore", message=".*Overriding environment")
        gym.registry.update(specs)
        target, kwargs = pickle.loads(self.content)
        gym.registry.update(specs)
        return target, kwargs


def bulkiest_globals(targets: Iterable[object], at_least: float) -> dict[str, int]:
    """The pickled sizes of the globals, and variables of closures, that travel with the targets."""
    values = {
        name: value
        for target in targets
        for name, value in globals_sent_with(_portable(target)).items()
    }
    sizes = {name: len(dumps(value)) for name, value in values.items() if not callable(value)}
    return {name: size for name, size in sizes.items() if size >= at_least}


class _LastResortFinder(importlib.abc.MetaPathFinder):
    """Finds modules that the caller loaded by file name, as pytest can with test modules."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: object, **__: object) -> Any:
        # For a folder whose name it had to change, pytest makes up a module with that as its file.
        if os.path.isfile(self._files.get(name, "")):
            return importlib.util.spec_from_file_location(name, self._files[name])
        if any(known.startswith(f"{name}.") for known in self._files):
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return None


class _LazyEntryPoint:
    """A registered class or function that isn't imported unless the child makes its id."""

    def __init__(self, pickled: bytes, in_child: bool = False) -> None:
        self._pickled = pickled
        self._in_child = in_child

    def __call__(self, **kwargs: Any) -> Any:
        return pickle.loads(self._pickled)(**kwargs)

    @property
    def metadata(self) -> Any:
        return pickle.loads(self._pickled).metadata

    def __reduce__(self) -> tuple[Any, ...]:
        # On its way back, in the env's spec, it becomes the real thing again.
        if self._in_child:
            return pickle.loads, (self._pickled,)
        return _LazyEntryPoint, (self._pickled, True)


def _portable(target: Any) -> Any:
    """With what "__main__:name" stands for in this script or notebook, which no child has."""
    if isinstance(target, str) and target.startswith("__main__:"):
        return getattr(sys.modules["__main__"], target.partition(":")[2], target)
    if not isinstance(target, EnvSpec):
        return target
    entry_points: dict[str, Any] = {
        name: _LazyEntryPoint(dumps(entry_point))
        for name in ("entry_point", "vector_entry_point")
        if callable(entry_point := _portable(getattr(target, name)))
    }
    return dataclasses.replace(target, **entry_points)


def send_whole_unless_importable(name: str | None) -> None:
    """A module that was loaded by path under a made-up name then travels as it is now."""
    module = sys.modules.get(name or "__main__")
    if module is None or name in (None, "__main__") or module.__name__ != name:
        return
    finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
    if not any(finder.find_spec(module.__name__.partition(".")[0], None) for finder in finders):
        cloudpickle.register_pickle_by_value(module)


def _send_running_scripts_whole() -> None:
    """A file that runs under a made-up name is a script too, and a child must not run it again."""
    stack = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "<module>")
    for name in {"__mp_main__", *(frame.f_globals.get("__name__") for frame in stack)}:
        send_whole_unless_importable(name)


def _local_module_files() -> dict[str, str]:
    files = {}
    installed = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
    for name, module in list(sys.modules.items()):
        # Not getattr, which would wake lazy modules.
        with contextlib.suppress(AttributeError):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str) and not file.startswith(installed):
                files[name] = file
    return files
