"""Carries a factory into a fresh interpreter, with the modules and ids that it relies on."""

import contextlib
import ctypes
import dataclasses
import importlib.abc
import importlib.machinery
import importlib.util
import io
import pickle
import sys
from collections.abc import Mapping
from typing import Any

import cloudpickle
import gymnasium as gym


@dataclasses.dataclass(frozen=True)
class Parcel:
    """A target and its arguments, pickled so that nothing is imported until they are opened."""

    content: bytes
    module_files: dict[str, str]
    specs: dict[str, bytes]

    @classmethod
    def pack(cls, target: object, kwargs: Mapping[str, Any]) -> "Parcel":
        try:
            content = _dumps((_out_of_main(target), dict(kwargs)))
        except Exception as error:
            raise TypeError(
                f"cannot send the target to a fresh process ({error}): define it in a module"
                " that can be imported, and let it make what it needs when it is called"
            ) from error

        specs = {}
        for env_id, spec in gym.registry.items():
            # A factory could make any of them, and an id may leave out its version.
            if callable(target) or target in (env_id, env_id.rpartition("-v")[0]):
                with contextlib.suppress(Exception):  # it matters only if the target makes it
                    entry_point = _out_of_main(spec.entry_point)
                    specs[env_id] = _dumps(dataclasses.replace(spec, entry_point=entry_point))
        return cls(content, _local_module_files(), specs)

    def open(self) -> tuple[Any, dict[str, Any]]:
        sys.meta_path.append(_LastResortFinder(self.module_files))
        target, kwargs = pickle.loads(self.content)
        for env_id, spec in self.specs.items():
            with contextlib.suppress(Exception):
                gym.registry[env_id] = pickle.loads(spec)
        return target, kwargs


class _LastResortFinder(importlib.abc.MetaPathFinder):
    """Finds modules that the caller loaded by file name, as pytest can with test modules."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: object, **__: object) -> Any:
        if name in self._files:
            return importlib.util.spec_from_file_location(name, self._files[name])
        if any(known.startswith(f"{name}.") for known in self._files):
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return None


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    def reducer_override(self, obj: object) -> Any:
        # A script that wraps a C simulator usually holds it in a global.
        if isinstance(obj, ctypes.CDLL):
            signatures = {
                name: (function.restype, function.argtypes)
                for name, function in vars(obj).items()
                if isinstance(function, obj._FuncPtr)
            }
            return _load_library, (type(obj), obj._name, signatures)
        return super().reducer_override(obj)


def _load_library(kind: type[ctypes.CDLL], path: str, signatures: dict[str, Any]) -> ctypes.CDLL:
    library = kind(path)
    for name, (restype, argtypes) in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = restype, argtypes
    return library


def _out_of_main(entry_point: Any) -> Any:
    """What "__main__:name" stands for in this script or notebook, which no other process has."""
    if isinstance(entry_point, str) and entry_point.startswith("__main__:"):
        return getattr(sys.modules["__main__"], entry_point.partition(":")[2], entry_point)
    return entry_point


def _dumps(value: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


def _local_module_files() -> dict[str, str]:
    files = {}
    for name, module in list(sys.modules.items()):
        # Not getattr, which would wake lazy modules.
        with contextlib.suppress(AttributeError):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str) and not file.startswith((sys.prefix, sys.base_prefix)):
                files[name] = file
    return files
