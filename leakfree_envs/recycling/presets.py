"""What the trainer has set in an env's module or class, such as `maze.CONFIG["size"] = 9`.

A worker imports the module afresh, so it is given those values before anything can read them.
"""

import contextlib
import io
import pickle
import sys
import types
from collections.abc import Iterator, Sized
from typing import Any

import cloudpickle
import gymnasium as gym

from leakfree_envs.processes.pickling import dumps
from leakfree_envs.recycling.state.code import Globals, is_definition, is_special
from leakfree_envs.recycling.state.handles import Handles
from leakfree_envs.recycling.state.kind import attributes_of, is_class
from leakfree_envs.recycling.state.origins import Origin, module_of, origin_of, package_of
from leakfree_envs.recycling.state.sorting import kind_of

# By module, and then by class ("" for a global) and name: a pickle, or a large value's length.
Presets = dict[str, dict[tuple[str, str], bytes | int]]

_LARGEST = 1_000_000  # bytes
_SCRIPTS = ("__main__", "__mp_main__")


class _TooLarge(Exception):
    pass


class _Capped(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > _LARGEST:
            raise _TooLarge
        return super().write(data)


class _DataPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        cls = type(value)
        is_tied = hasattr(cls, "unwrapped") or package_of(module_of(cls)) == "leakfree_envs"
        if is_tied or not (kind_of(value).is_lent or callable(value)) or kind_of(value).is_native:
            raise TypeError("it is not plain data")
        return super().reducer_override(value)


def collect() -> Presets:
    """In the trainer: of the user's modules, and of installed ones that define an env."""
    with_envs, waiting = set(), [gym.Env]
    for cls in waiting:
        waiting += type.__subclasses__(cls)
        with_envs.add(module_of(cls))
    presets = {}
    for name, module in list(sys.modules.items()):
        if type(module) is not types.ModuleType or not vars(module).get("__file__"):
            continue
        origin = origin_of(name)
        is_wanted = origin is Origin.USER or (origin is Origin.INSTALLED and name in with_envs)
        if is_wanted and name not in _SCRIPTS and package_of(name) != "leakfree_envs":
            found = ((place, _fingerprint(value)) for place, value in _settings(module))
            presets[name] = {place: each for place, each in found if each is not None}
    return presets


def apply_on_import(presets: Presets, notes: dict[str, str]) -> None:
    """In a worker. What can't be applied is added to `notes`."""
    machinery: Any = sys.modules["importlib._bootstrap"]
    load = machinery._load_unlocked

    def load_and_apply(spec: Any) -> Any:
        module = load(spec)
        if type(module) is types.ModuleType and (settings := presets.get(spec.name)):
            _apply(module, settings, notes)
        return module

    machinery._load_unlocked = load_and_apply


def _settings(module: types.ModuleType) -> Iterator[tuple[tuple[str, str], Any]]:
    for owner, holder in _holders(module).items():
        for name, value in list(vars(holder).items()):
            is_patch = type(value) is types.FunctionType and value.__module__ in _SCRIPTS
            if is_patch or not (is_special(name) or is_definition(value)):
                yield (owner, name), value


def _holders(module: types.ModuleType) -> dict[str, Any]:
    members = list(vars(module).items())
    own = {n: each for n, each in members if is_class(each) and module_of(each) == module.__name__}
    return {"": module} | {n: cls for n, cls in own.items() if not hasattr(cls, "__members__")}


def _fingerprint(value: Any) -> bytes | int | None:
    try:
        if type(value) is types.FunctionType:
            return dumps(value)
        _DataPickler(file := _Capped(), 5).dump(value)
    except _TooLarge:
        return len(value) if isinstance(value, Sized) else 0
    except Exception:
        return None
    return file.getvalue()


def _apply(
    module: types.ModuleType, settings: dict[tuple[str, str], bytes | int], notes: dict[str, str]
) -> None:
    holders, own, handles = _holders(module), dict(_settings(module)), None
    for place, theirs in settings.items():
        owner, name = place
        ours = _fingerprint(own[place]) if place in own else b""
        if ours is None or ours == theirs or owner not in holders:
            continue
        # The trainer may have an env of its own, whose handles mean nothing here.
        handles = handles or Handles(
            [Globals(vars(module), True, 0), *list(holders.values())[1:]], with_top_level=module
        )
        if handles.is_handle(None, name) or handles.is_latch(None, name):
            continue
        label = f"the trainer's {owner or module.__name__}.{name}"
        try:
            if isinstance(theirs, int):
                notes[label] = "is too large to copy to a worker, so set it in the factory"
            elif not _refill(own.get(place), value := pickle.loads(theirs)):
                setattr(holders[owner], name, value)
        except Exception as error:
            notes[label] = f"can't be copied to a worker ({error!r})"


def _refill(own: Any, value: Any) -> bool:
    """In place, as a default argument or a class may hold it too."""
    with contextlib.suppress(Exception):
        kind = kind_of(own)
        if type(own) is type(value) and not callable(own):
            _, _, parts, payload = kind.take(value)
            if kind.fits(own, payload):
                kind.fill(own, payload, parts)
                for name, each in (attributes_of(value) or {}).items():
                    kind.assign(own, name, each)
                return True
    return False
