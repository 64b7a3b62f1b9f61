"""The objects that a script has made before its training, which the next launch makes again.

The script may hold any of them, and several parts may share one, as a callback and an env do a
curriculum's dict. So none is replaced. A checkpoint names each by the path on which it was first
found, wherever something refers to it, and holds its contents apart. Those go into its twin.
"""

import collections
import contextlib
import functools
import itertools
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from leakfree_envs.processes.randomness import LIBRARIES, global_generator
from leakfree_envs.recycling.state.origins import Origin, module_of, origin_of
from leakfree_envs.relaunching.errors import CheckpointError
from leakfree_envs.relaunching.pickling import Call

_MOST = 50_000  # of one part's. Those that lie deeper than so many are stored as copies.
_DICTS = (dict, collections.OrderedDict, collections.defaultdict, collections.Counter)
_COLLECTIONS = (list, set, collections.deque)
_NETWORKS = (torch.nn.Module, torch.optim.Optimizer)
_RECIPES = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__", "__del__")
_UNCHANGING = (str, bytes, int, float, type(None), type, ModuleType, np.generic)

Named = Iterable[tuple[str, Any]]


class Originals:
    """The anchors of a training's checkpoints.

    Attributes:
        fillable: Those that have contents, by their paths, each with the part that led to it.
        opaque: The paths of those that can't be pickled, which stay as each launch makes them.
    """

    def __init__(self, parts: Mapping[str, object]) -> None:
        self.fillable: dict[str, tuple[str, Any]] = {}
        self.opaque: dict[str, str] = {}
        self._by_path: dict[str, object] = {}
        self._names: dict[int, tuple[str, Call | None]] = {}
        for path, part in parts.items():
            self._add(path, part)

    def name_of(self, value: object) -> tuple[str, Call | None] | None:
        return self._names.get(id(value))

    def find(self, name: tuple[str, Any]) -> object:
        """The blank is for one that this launch lacks, as when a list's length is random."""
        path, blank = name
        # By name: a class that no import leads to has come as a copy.
        if blank is not None and type(self._by_path.get(path)).__name__ != type(blank).__name__:
            self._add(path, blank)
            self.fillable[path] = "", blank
        if path not in self._by_path:
            raise CheckpointError(f"it is of another training, as this one has no {path}")
        return self._by_path[path]

    def search(
        self, part: str, attributes: Named, obstacle: Callable[[Any], str], *, is_env: bool
    ) -> None:
        """Add all that a part's attributes lead to, the nearest first."""
        # An env's arrays stay copies, which keeps the views that each of its resets makes.
        scripts = set(map(id, vars(sys.modules["__main__"]).values()))
        waiting = collections.deque((f"{part}.{name}", value) for name, value in attributes)
        waiting += self._add_local_class(type(self._by_path[part]))
        room = len(self._names) + _MOST
        while waiting and len(self._names) < room:
            path, value = waiting.popleft()
            if id(value) in self._names or isinstance(value, _UNCHANGING):
                continue
            if is_env and type(value) is np.ndarray and id(value) not in scripts:
                continue
            if _is_fillable(value, obstacle):
                self._add(path, value, _blank(value))
                self.fillable[path] = part, value
                waiting += self._add_local_class(type(value))
            elif isinstance(value, FunctionType | MethodType | functools.partial):
                self._add(path, value)
            elif not isinstance(value, tuple):
                if reason := obstacle(value):
                    self._add(path, value)
                    self.opaque[path] = reason
                continue
            waiting += ((path + step, one) for step, one in itertools.islice(_inside(value), _MOST))

    def _add(self, path: str, value: object, blank: Call | None = None) -> None:
        self._by_path[path], self._names[id(value)] = value, (path, blank)

    def _add_local_class(self, cls: type) -> Named:
        """No name leads to it, so later instances would be of a copy. Returns its methods."""
        if "<locals>" not in (path := f"class {cls.__qualname__}") or path in self._by_path:
            return []
        self._add(path, cls)
        return [(f"{path}.{n}", v) for n, v in vars(cls).items() if isinstance(v, FunctionType)]


def contents_of(value: Any) -> Any:
    """One level of it, in new objects that are no anchors themselves."""
    if isinstance(value, torch.Tensor):
        return value.detach(), value.requires_grad, value.grad
    if isinstance(value, np.ndarray):
        return value.view()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState | random.Random):
        return value.__reduce__()[2]
    if isinstance(value, _DICTS):
        return list(value.items())
    if isinstance(value, _COLLECTIONS):
        return list(value)
    if isinstance(value, CellType):
        with contextlib.suppress(ValueError):  # its variable has no value yet
            return [value.cell_contents]
        return []
    # A network leaves out what is compiled, or only a cache.
    is_choosy = isinstance(value, _NETWORKS) and hasattr(value, "__getstate__")
    return dict(value.__getstate__() or {} if is_choosy else vars(value))


def fill(value: Any, contents: Any) -> None:
    if isinstance(value, torch.Tensor):
        value.grad = None
        value.data, value.requires_grad, value.grad = contents
    elif isinstance(value, np.ndarray):
        value[...] = contents
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = contents
    elif isinstance(value, np.random.RandomState | random.Random):
        value.__setstate__(contents)  # type: ignore[union-attr]
    elif isinstance(value, _DICTS):
        value.clear()
        for key, item in contents:
            value[key] = item
    elif isinstance(value, _COLLECTIONS):
        value.clear()
        (value.update if isinstance(value, set) else value.extend)(contents)
    elif isinstance(value, CellType):
        if contents:
            [value.cell_contents] = contents
    else:
        vars(value).update(contents)


def _is_fillable(value: Any, obstacle: Callable[[Any], str]) -> bool:
    kind = type(value)
    if kind in (*_DICTS, *_COLLECTIONS, CellType) or isinstance(value, _NETWORKS):
        return True
    if kind in (np.random.Generator, np.random.RandomState, random.Random):
        return value not in map(global_generator, LIBRARIES)
    if isinstance(value, torch.Tensor):
        return bool(value.is_leaf) and kind in (torch.Tensor, torch.nn.Parameter)
    if kind is np.ndarray:
        return bool(value.flags.writeable)
    is_plain = all(getattr(kind, name, None) is getattr(object, name, None) for name in _RECIPES)
    if not (is_plain and _is_python(kind)):
        return False
    # Half of a library's object that holds a thread or a socket would be worse than none.
    return origin_of(module_of(kind)) is Origin.USER or not obstacle(value)


def _blank(value: Any) -> Call | None:
    kind = type(value)
    if kind is collections.deque:
        return Call(kind, (), value.maxlen)
    if kind is collections.defaultdict:
        return Call(kind, value.default_factory)
    if kind in (*_DICTS, *_COLLECTIONS):
        return Call(kind)
    is_plain = _is_python(kind) and not isinstance(value, _NETWORKS)
    return Call(object.__new__, kind) if is_plain else None


def _is_python(kind: Any) -> bool:
    """Whether its instances are no more than their attributes."""
    return kind.__new__ is object.__new__ and bool(kind.__dictoffset__)


def _inside(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, FunctionType):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        yield from ((f".<{name}>", cell) for name, cell in cells)
        yield ".__defaults__", value.__defaults__
    elif isinstance(value, MethodType):
        yield ".__self__", value.__self__
    elif isinstance(value, functools.partial):
        yield from {".func": value.func, ".args": value.args, ".keywords": value.keywords}.items()
    elif isinstance(value, _DICTS):
        for index, (key, item) in enumerate(value.items()):  # another key's repr has its address
            yield f"[{key!r}]" if isinstance(key, str | int) else f"[item {index}]", item
    elif isinstance(value, list | tuple | collections.deque):
        yield from ((f"[{index}]", item) for index, item in enumerate(value))
    elif isinstance(value, CellType):
        yield from ((".value", item) for item in contents_of(value))
    elif _is_python(type(value)):
        yield from ((f".{name}", item) for name, item in contents_of(value).items())
