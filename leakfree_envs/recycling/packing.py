"""Objects to bytes and back, with short cuts for what travels on every step."""

import pickle
from typing import Any

import numpy as np

from leakfree_envs.processes.pickling import dumps

_SMALL_BYTES = 1024
_PLAIN_DTYPES = {char: np.dtype(char) for char in "?bBhHiIlLqQfd"}

# The dtype, shape and data of a plain array or NumPy scalar; or None, None and anything else.
Flat = tuple[str | None, tuple[int, ...] | None, Any]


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
