"""Short cuts for the arrays and numbers that travel on every step."""

import pickle
from typing import Any

import numpy as np

_SMALL_BYTES = 1024
_PLAIN_DTYPES = {char: np.dtype(char) for char in "?bBhHiIlLqQfd"}

# The dtype, shape and data of a plain array or NumPy scalar; or None, None and anything else.
Flat = tuple[str | None, tuple[int, ...] | None, Any]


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
