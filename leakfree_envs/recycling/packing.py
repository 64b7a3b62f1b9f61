"""Objects to bytes and back, with short cuts for what travels on every step."""

import io
import marshal
import pickle
import weakref
from collections.abc import Callable
from types import CodeType
from typing import Any

import cloudpickle
import numpy as np

_SMALL_BYTES = 1024
_PLAIN_DTYPES = {char: np.dtype(char) for char in "?bBhHiIlLqQfd"}

# The dtype, shape and data of a plain array or NumPy scalar; or None, None and anything else.
Flat = tuple[str | None, tuple[int, ...] | None, Any]

_filled_classes: "weakref.WeakSet[type]" = weakref.WeakSet()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        # cloudpickle drops the file name, which would leave a script's tracebacks without lines.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        recipe = super().reducer_override(value)
        if isinstance(value, type) and isinstance(recipe, tuple) and len(recipe) == 6:
            make_class, args, state, _, _, fill = recipe
            _filled_classes.add(value)
            return make_class, args, (fill, state), None, None, _fill_once
        return recipe


def _fill_once(cls: type, filling: tuple[Callable[[type, Any], object], Any]) -> None:
    """Give a class that came by value its attributes, unless this process had it already.

    cloudpickle would overwrite them on every arrival, and the methods that it puts there see
    only a snapshot of their module's globals.
    """
    if cls not in _filled_classes:
        fill, state = filling
        fill(cls, state)
        _filled_classes.add(cls)


def dumps(value: object, on_array: Callable[[pickle.PickleBuffer], None] | None = None) -> bytes:
    """A pickle that holds lambdas and a script's classes whole."""
    file = io.BytesIO()
    _Pickler(file, 5, buffer_callback=on_array).dump(value)
    return file.getvalue()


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


def flatten(value: Any) -> Flat:
    """NumPy's own pickles rebuild the dtype, which costs as much as a small env's whole step."""
    kind = type(value)
    if kind is np.ndarray and (char := value.dtype.char) in _PLAIN_DTYPES and value.dtype.isnative:
        if value.nbytes < _SMALL_BYTES:
            return char, value.shape, bytearray(value.tobytes())
        if value.flags.c_contiguous and value.flags.writeable:
            return char, value.shape, pickle.PickleBuffer(value)
    elif issubclass(kind, np.number) and value.dtype.char in _PLAIN_DTYPES:
        return value.dtype.char, None, value.item()
    return None, None, value


def unflatten(flat: Flat) -> Any:
    char, shape, data = flat
    if char is None:
        return data
    if shape is None:
        return _PLAIN_DTYPES[char].type(data)
    return np.ndarray(shape, _PLAIN_DTYPES[char], data)
