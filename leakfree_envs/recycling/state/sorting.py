"""Which kind an object is of."""

import collections
import enum
import io
import logging
import pickle
import random
import sys
import threading
import types
import weakref
from typing import Any

import numpy as np

from leakfree_envs.processes.randomness import global_generator
from leakfree_envs.recycling.state import (  # noqa: F401 - for their kinds
    arrays,
    containers,
    generators,
    open_files,
    threads,
    values,
)
from leakfree_envs.recycling.state.code import Globals
from leakfree_envs.recycling.state.kind import KINDS, MOST_CLASSES, Kind, layout
from leakfree_envs.recycling.state.origins import Origin, module_of, origin_of, package_of
from leakfree_envs.recycling.state.simulators import SIMULATORS

# They have no identity worth keeping, and stand in a record as they are.
ATOMS = frozenset(
    {
        type(None),
        type(NotImplemented),
        type(...),
        bool,
        int,
        float,
        complex,
        str,
        bytes,
        *np.sctypeDict.values(),
    }
    - {np.void, np.object_}
)

_BY_BASE: tuple[tuple[Any, str], ...] = (
    (type, "Class"),
    (enum.Enum, "Member"),
    (Globals, "GlobalVariables"),
    (types.ModuleType, "Module"),
    (types.FunctionType, "Function"),
    ((types.MethodType, types.BuiltinFunctionType), "Method"),
    (types.CellType, "Cell"),
    (types.GeneratorType, "Frame"),
    ((weakref.ref, *weakref.ProxyTypes), "WeakReference"),
    ((type(threading.Lock()), type(threading.RLock())), "Lock"),
    (threading.Condition, "Condition"),
    (threading.local, "ThreadsOwn"),
    ((weakref.WeakSet, weakref.WeakKeyDictionary, weakref.WeakValueDictionary), "Opaque"),
    ((weakref.finalize, logging.Handler, random.SystemRandom), "Opaque"),
    (logging.Logger, "Value"),
    (np.ndarray, "Array"),
    (np.dtype, "DataType"),
    (np.random.Generator, "NumpyGenerator"),
    (np.random.RandomState, "RandomState"),
    (random.Random, "Random"),
    ((io.FileIO, io.BufferedReader, io.BufferedWriter, io.BufferedRandom), "File"),
    (io.TextIOWrapper, "File"),
    ((io.StringIO, io.BytesIO), "Buffer"),
)
_BY_NAME = {
    **SIMULATORS,
    ("torch", "Tensor"): "Tensor",
    ("torch", "Generator"): "TorchGenerator",
    ("gzip", "GzipFile"): "Compressed",
    ("sqlite3", "Connection"): "Database",
    ("csv", "writer"): "CsvWriter",
    ("functools", "_lru_cache_wrapper"): "Opaque",
}
_BY_NATIVE_BASE = {
    object: "Kind",
    list: "List",
    dict: "Dict",
    collections.OrderedDict: "Dict",
    collections.defaultdict: "Dict",
    collections.deque: "Deque",
    set: "Set",
    tuple: "Tuple",
    frozenset: "FrozenSet",
    bytearray: "ByteArray",
    types.SimpleNamespace: "Namespace",
}
_HEAP_TYPE, _IMMUTABLE_OR_SEALED = 1 << 9, 1 << 8 | 1 << 7  # CPython's flags
_ADDED = ("__dict__", "__weakref__")  # by a class statement, beside slots
_SMALL_PICKLE = 1024  # bytes

SIMPLE_CLASSES: set[type] = set()  # whose objects are a `__dict__` and no more

_by_class: dict[type, Kind] = {}


def kind_of(value: Any) -> Kind:
    cls = type(value)
    if (kind := _by_class.get(cls)) is None:
        if len(_by_class) > MOST_CLASSES:
            _by_class.clear()
            SIMPLE_CLASSES.clear()
        kind = _by_class[cls] = KINDS[_sort(cls, value)]
        if kind.name == "Kind" and layout(cls) == (True, {}):
            SIMPLE_CLASSES.add(cls)
    if kind.is_generator and value is global_generator(package_of(module_of(cls))):
        return KINDS["GlobalGenerator"]
    return kind.refine(value)


def native_base(cls: type) -> type:
    """The nearest of its bases that isn't written in Python."""
    for base in cls.__mro__:
        is_pythons = base.__flags__ & (_HEAP_TYPE | _IMMUTABLE_OR_SEALED) == _HEAP_TYPE
        if not is_pythons or type(vars(base).get("__new__")) is types.BuiltinFunctionType:
            return base
        stored = vars(base)
        pointers = sum(type(stored[n]) is types.MemberDescriptorType or n in _ADDED for n in stored)
        if (
            base.__basicsize__
            > (base.__base__ or object).__basicsize__ + tuple.__itemsize__ * pointers
        ):
            return base
    return object


def _sort(cls: type, value: Any) -> str:
    for bases, name in _BY_BASE:
        if issubclass(cls, bases):
            return name
    names = [(package_of(module_of(base)), base.__name__) for base in cls.__mro__]
    if known := next((_BY_NAME[name] for name in names if name in _BY_NAME), None):
        return known
    if hasattr(cls, "_of_this_process"):
        return "OurEnv"
    if cls is threading.Event:
        return "Kind"
    base, package = native_base(cls), package_of(module_of(cls))
    origins = {origin_of(module_of(each)) for each in cls.__mro__}
    if Origin.SYSTEM in origins or _is_our_machinery(cls):
        return "Opaque"
    if package in ("pandas", "jax", "jaxlib", "PIL", "pathlib", "typing"):
        return "Value"
    if base in _BY_NATIVE_BASE:
        is_structseq = base is tuple and hasattr(cls, "n_fields")
        return "Value" if is_structseq else _BY_NATIVE_BASE[base]
    if module_of(base).partition(".")[0] in sys.stdlib_module_names:
        is_own_value = not _is_inherited(base, "__hash__") and base is not types.MappingProxyType
        return "Value" if is_own_value else "Recipe"
    is_numeric = origin_of(module_of(base)) is Origin.NUMERIC and package != "mujoco"
    return "Value" if is_numeric or _is_small_value(value) else "Native"


def _is_our_machinery(cls: type) -> bool:
    """Pools, scopes, views and meters, as opposed to envs, wrappers and the state's own root."""
    is_env = any(base.__name__ in ("Env", "ParallelEnv") for base in cls.__mro__)
    is_ours = package_of(module_of(cls)) == "leakfree_envs" and ".recycling." not in module_of(cls)
    return is_ours and not is_env and not issubclass(cls, tuple) and _is_inherited(cls, "__eq__")


def _is_inherited(cls: type, method: str) -> bool:
    return getattr(cls, method) is getattr(object, method)


def _is_small_value(value: Any) -> bool:
    """Such as a simulator's vector, whose copy is as good as itself."""
    if _is_inherited(type(value), "__eq__"):
        return False
    try:
        pickled = pickle.dumps(value)
        return len(pickled) < _SMALL_PICKLE and (pickle.loads(pickled) == value) is True
    except Exception:
        return False
