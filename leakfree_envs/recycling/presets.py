"""What the trainer has set in an env's module or class, such as `maze.CONFIG["size"] = 9`.

A worker imports the module afresh, so it is given those values before anything can read them.
"""

import contextlib
import io
import itertools
import pickle
import sys
import types
from collections.abc import Iterator, Sized
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym

from leakfree_envs.processes.pickling import SCRIPT, dumps
from leakfree_envs.recycling.state.code import Globals, is_definition, is_special
from leakfree_envs.recycling.state.handles import Handles
from leakfree_envs.recycling.state.kind import KINDS, attributes_of, is_class
from leakfree_envs.recycling.state.origins import (
    Origin,
    module_of,
    modules_from_files,
    origin_of,
    package_of,
)
from leakfree_envs.recycling.state.sorting import ATOMS, kind_of
from leakfree_envs.wrapping import old_gym_class


class _Print(NamedTuple):
    pickled: bytes | None
    length: int | None


Settings = dict[tuple[str, str], _Print]  # by class ("" for a global) and name
Presets = dict[str, Settings]  # by module

_LARGEST = 1_000_000  # bytes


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
        kind = kind_of(value)
        if (
            is_tied
            or kind.is_native
            or not (kind.is_lent or kind.name == "Recipe" or callable(value))
        ):
            raise TypeError("it is not plain data")
        if kind.is_generator or cls is itertools.count:
            return _rebuilt, (kind.name, *kind.take(value))
        return super().reducer_override(value)


def _rebuilt(name: str, cls: Any, _: Any, parts: Any, payload: Any) -> Any:
    made = KINDS[name].make(cls, payload, lambda: parts)
    KINDS[name].fill(made, payload, parts)
    return made


def collect() -> Presets:
    """In the trainer: of the user's modules, and of installed ones that define an env."""
    with_envs, waiting = set(), [gym.Env, old_gym_class("Env") or gym.Env]
    for cls in waiting:
        waiting += type.__subclasses__(cls)
        with_envs.add(module_of(cls))
    presets = {}
    for name, module in modules_from_files().items():
        origin = origin_of(name)
        is_wanted = origin is Origin.USER or (origin is Origin.INSTALLED and name in with_envs)
        if is_wanted and name not in SCRIPT and package_of(name) != "leakfree_envs":
            found = ((place, _fingerprint(value)) for place, value in _settings(module))
            presets[name] = {place: each for place, each in found if each is not None}
    return presets


def apply_on_import(presets: Presets, notes: dict[str, str]) -> None:
    """In a worker. What can't be applied is added to `notes`."""
    machinery: Any = sys.modules["importlib._bootstrap"]
    load = machinery._load_unlocked

    depth = 0
    put_off: list[tuple[types.ModuleType, Settings]] = []
    grown: list[tuple[types.ModuleType, Settings, Settings]] = []  # as imported, and as set

    def load_and_apply(spec: Any) -> Any:
        nonlocal depth
        depth += 1
        try:
            # A module that adds itself to a registry must not find itself there already.
            while depth == 1 and grown and spec.name in presets:
                module, ours, theirs = grown.pop()
                now = _prints(module, theirs)
                untouched = [p for p in ours if now[p].length == theirs[p].length]
                _apply(module, {p: ours[p] for p in untouched}, {}, is_early=False)
                put_off.append((module, {p: theirs[p] for p in untouched}))
            loaded = load(spec)
            if type(loaded) is types.ModuleType and (settings := presets.get(spec.name)):
                put_off.append((loaded, _apply(loaded, settings, notes, is_early=True)))
            while depth == 1 and put_off:
                module, theirs = put_off.pop(0)
                ours = _prints(module, theirs)
                _apply(module, theirs, notes, is_early=False)
                ours = {p: each for p, each in ours.items() if each.length != theirs[p].length}
                grown.append(
                    (module, {p: each for p, each in ours.items() if each.pickled}, theirs)
                )
        finally:
            depth -= 1
        return loaded

    machinery._load_unlocked = load_and_apply


def _settings(module: types.ModuleType) -> Iterator[tuple[tuple[str, str], Any]]:
    for owner, holder in _holders(module).items():
        for name, value in list(vars(holder).items()):
            is_patch = type(value) is types.FunctionType and value.__module__ in SCRIPT
            if is_patch or not (is_special(name) or is_definition(value)):
                yield (owner, name), value


def _holders(module: types.ModuleType) -> dict[str, Any]:
    members = list(vars(module).items())
    own = {n: each for n, each in members if is_class(each) and module_of(each) == module.__name__}
    return {"": module} | {n: cls for n, cls in own.items() if not hasattr(cls, "__members__")}


def _fingerprint(value: Any) -> _Print | None:
    """None for what belongs to its process, and has no use in another."""
    length = len(value) if issubclass(type(value), list | dict | set) else None
    try:
        if type(value) is types.FunctionType:
            return _Print(dumps(value), None)
        _DataPickler(file := _Capped(), 5).dump(value)
    except _TooLarge:
        return _Print(None, len(value) if isinstance(value, Sized) else 0)
    except Exception:
        is_missed = length is not None or issubclass(type(value), io.IOBase)
        return _Print(None, length) if is_missed else None
    return _Print(file.getvalue(), length)


def _prints(module: types.ModuleType, places: Settings) -> Settings:
    own = dict(_settings(module))
    return {place: _fingerprint(own.get(place)) or _Print(None, None) for place in places}


def _apply(
    module: types.ModuleType, settings: Settings, notes: dict[str, str], *, is_early: bool
) -> Settings:
    """Returns those that must wait: other modules may yet add to them, as to a registry."""
    holders, own, handles, later = _holders(module), dict(_settings(module)), None, {}
    for place, theirs in settings.items():
        owner, name = place
        ours = _fingerprint(own[place]) if place in own else _Print(b"", None)
        if ours is None or ours == theirs or owner not in holders:
            continue
        is_plain = type(own.get(place)) in ATOMS or theirs.length == ours.length is not None
        if is_early and not (place in own and is_plain):
            later[place] = theirs
            continue
        # The trainer may have an env of its own, whose handles mean nothing here.
        handles = handles or Handles(
            [Globals(vars(module), True, 0), *list(holders.values())[1:]], with_top_level=module
        )
        if handles.is_handle(None, name) or handles.is_latch(None, name):
            continue
        label = f"the trainer's {owner or module.__name__}.{name}"
        try:
            if theirs.pickled is None:
                notes[label] = "is too large to copy to a worker, or holds an env or an open file"
            elif not _refill(own.get(place), value := pickle.loads(theirs.pickled)):
                setattr(holders[owner], name, value)
        except Exception as error:
            notes[label] = f"can't be copied to a worker ({error!r})"
    return later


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
