"""Pickles that another interpreter can open, though it never ran this one's script."""

import ctypes
import functools
import inspect
import io
import marshal
import os
import pickle
import weakref
from _ctypes import CFuncPtr
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

CACHED = type(functools.cache(int))
SCRIPT = ("__main__", "__mp_main__")  # the second in a child of multiprocessing

_filled_classes: "weakref.WeakSet[type]" = weakref.WeakSet()


def dumps(value: object, on_array: Callable[[pickle.PickleBuffer], None] | None = None) -> bytes:
    """A pickle that holds lambdas, and a script's functions and classes, whole."""
    file = io.BytesIO()
    _Pickler(file, 5, buffer_callback=on_array).dump(value)
    return file.getvalue()


def globals_sent_with(value: object) -> dict[str, Any]:
    """By name, what the functions that `dumps` holds whole take along."""
    found: dict[str, Any] = {}

    class Listing(_Pickler):
        def reducer_override(self, value: Any) -> Any:
            recipe = super().reducer_override(value)
            if isinstance(value, FunctionType) and recipe is not NotImplemented:
                used = inspect.getclosurevars(value)
                found.update({**used.globals, **used.nonlocals})
            return recipe

    with open(os.devnull, "wb") as nowhere:
        Listing(nowhere, 5).dump(value)
    return found


def pack(message: object, *, by_name: bool = False) -> list[Any]:
    """A pickle of `message`, followed by the data of its arrays, uncopied.

    `by_name` is faster, but only right if the receiver can import every class that the sender
    can. A worker can't import those of the trainer's script.
    """
    arrays: list[pickle.PickleBuffer] = []
    pickled = None
    if by_name:
        try:
            pickled = pickle.dumps(message, 5, buffer_callback=arrays.append)
        except Exception:  # a lambda, say, or a class that came by value
            arrays.clear()
    if pickled is None:
        pickled = dumps(message, arrays.append)
    return [pickled, *map(pickle.PickleBuffer.raw, arrays)]


def unpack(parts: list[Any]) -> Any:
    return pickle.loads(parts[0], buffers=parts[1:])


def pass_script_on_to_children() -> None:
    """Have multiprocessing send whole what came here whole.

    Unless it forks, it sends a target's name, for the child to look up in a script that this
    process doesn't have.
    """

    def by_value(_: ForkingPickler, value: object) -> Any:
        if isinstance(value, type | FunctionType) and value.__module__ in SCRIPT:
            return _load_in_child, (dumps(value),)
        return NotImplemented

    ForkingPickler.reducer_override = by_value  # type: ignore[method-assign,assignment]


def _load_in_child(pickled: bytes) -> Any:
    pass_script_on_to_children()  # it may answer with the script's objects, or have children too
    return pickle.loads(pickled)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle drops the file name, which would leave a script's tracebacks without lines.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        # A script that wraps a C simulator usually holds it, or its functions, in globals.
        if isinstance(value, ctypes.CDLL):
            functions = {k: v for k, v in vars(value).items() if isinstance(v, value._FuncPtr)}
            return type(value), (value._name,), functions, None, None, _set_attributes
        if library := _library_of(value):
            prototype = {"restype": value.restype, "argtypes": value.argtypes}
            if value.errcheck is not None:
                prototype["errcheck"] = value.errcheck
            source = (type(library), library._name, value.__name__)
            return _c_function, source, prototype, None, None, _set_attributes
        if isinstance(value, type) and issubclass(value, ctypes._Pointer):
            return ctypes.POINTER, (value._type_,)
        if type(value) is CACHED and value.__module__ in SCRIPT:
            return _cached, (value.__wrapped__, value.cache_parameters())
        recipe = super().reducer_override(value)
        if isinstance(value, type) and isinstance(recipe, tuple) and len(recipe) == 6:
            make_class, args, state, _, _, fill = recipe
            _filled_classes.add(value)
            return make_class, args, (fill, state), None, None, _fill_once
        return recipe


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _library_of(value: Any) -> ctypes.CDLL | None:
    """The library of a C function. None for a callback, and for anything else."""
    kept = (value._objects or {}).values() if isinstance(value, CFuncPtr) else ()
    return next((each for each in kept if isinstance(each, ctypes.CDLL)), None)


def _c_function(kind: type[ctypes.CDLL], path: str, name: str) -> Any:
    return kind(path)[name]


def _set_attributes(holder: object, values: dict[str, Any]) -> None:
    for name, value in values.items():
        setattr(holder, name, value)


def _fill_once(cls: type, filling: tuple[Callable[[type, Any], object], Any]) -> None:
    """Give a class that came by value its attributes, unless this process had it already.

    cloudpickle would overwrite them on every arrival, and the methods that it puts there see
    only a snapshot of their module's globals.
    """
    if cls not in _filled_classes:
        fill, state = filling
        fill(cls, state)
        _filled_classes.add(cls)
