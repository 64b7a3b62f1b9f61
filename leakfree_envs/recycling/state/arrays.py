"""The kinds of array."""

import contextlib
import pickle
import sys
from typing import Any

import numpy as np

from leakfree_envs.recycling.state.kind import (
    KINDS,
    Kind,
    MakeParts,
    Parts,
    Taken,
    attributes_of,
    taken_as,
)

_LARGE_ARRAY = 16_384  # bytes: from here on, to avoid a copy is worth a little work


class Array(Kind):
    """Its payload is the dtype, shape, order, whether it is writable and its own, and the data."""

    def refine(self, value: Any) -> Kind:
        if value.flags.owndata:
            return KINDS["ObjectArray"] if value.dtype.hasobject else self
        if type(value) is np.memmap and value.filename and value.mode != "c":
            return KINDS["View" if isinstance(value.base, np.ndarray) else "MappedArray"]
        source = _memory_behind(value)
        # Nothing keeps a C library's memory alive, so that even to read it could crash.
        if source is None or "ctypes" in str(type(type(source))):
            return KINDS["Opaque"]
        return KINDS["ObjectArray"] if value.dtype.hasobject else self

    def take(self, value: Any) -> Taken:
        flags, dtype = value.flags, value.dtype
        order = "F" if flags.f_contiguous and not flags.c_contiguous else "C"
        data: Any
        if value.nbytes < _LARGE_ARRAY:
            data = np.ndarray.tobytes(value, order)  # type: ignore[arg-type]
        else:
            data = pickle.PickleBuffer(np.asarray(value).ravel(order).view(np.uint8))  # type: ignore[arg-type]
        described = dtype.str if dtype.isbuiltin == 1 else dtype
        payload = described, value.shape, order, flags.writeable, _is_its_own(value), data
        return taken_as(value, np.ndarray, (), payload)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        dtype, shape, order, *_, data = payload
        buffer = data if type(data) is bytearray else None  # which nothing else holds
        return np.ndarray.__new__(cls or np.ndarray, shape, dtype, buffer, order=order)

    def fits(self, own: Any, payload: Any) -> bool:
        dtype, shape, _, _, is_its_own, _ = payload
        return bool(own.dtype == dtype and own.shape == shape and _is_its_own(own) == is_its_own)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        dtype, shape, order, is_writable, is_its_own, data = payload
        if is_its_own and is_writable:
            own.flags.writeable = True
        if own.base is not data and own.size:
            with _writable(own) as plain:
                plain[...] = np.ndarray(shape, dtype, data, order=order)
        if not is_writable:
            own.flags.writeable = False


class ObjectArray(Kind):
    def take(self, value: Any) -> Taken:
        return taken_as(value, np.ndarray, value.ravel().tolist(), (value.dtype, value.shape))

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return np.ndarray.__new__(cls or np.ndarray, payload[1], payload[0])

    def fits(self, own: Any, payload: Any) -> bool:
        return bool((own.dtype, own.shape) == payload)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        for index, item in zip(np.ndindex(own.shape), parts, strict=True):
            own[index] = item


class View(Kind):
    """An array that shows a part of another, and must go on doing so."""

    is_whole = True

    def take(self, value: Any) -> Taken:
        base = value.base
        offset = value.__array_interface__["data"][0] - base.__array_interface__["data"][0]
        payload = value.shape, value.dtype, offset, value.strides, value.flags.writeable
        return taken_as(value, np.ndarray, [base], payload)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        shape, dtype, offset, strides, is_writable = payload
        view = np.ndarray.__new__(cls or np.ndarray, shape, dtype, parts()[0], offset, strides)
        if not is_writable:
            view.flags.writeable = False
        return view


class MappedArray(Kind):
    is_whole, is_lent = True, False

    def take(self, value: Any) -> Taken:
        mode, order = "r" if value.mode == "r" else "r+", "CF"[not value.flags.c_contiguous]
        return None, None, (), (value.filename, value.dtype, mode, value.offset, value.shape, order)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return np.memmap(*payload)


class Tensor(Kind):
    """Filled in place, as it may show a simulator's memory."""

    def refine(self, value: Any) -> Kind:
        return self if value.layout is sys.modules["torch"].strided else KINDS["Value"]

    def take(self, value: Any) -> Taken:
        flat = value.detach().cpu().contiguous().reshape(-1).view(sys.modules["torch"].uint8)
        form = value.dtype, tuple(value.shape), str(value.device), value.requires_grad
        gradient = value.grad if value.is_leaf else None
        return type(value), attributes_of(value), [gradient], (form, flat.numpy().tobytes())

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        dtype, shape, device, requires_grad = payload[0]
        torch = sys.modules["torch"]
        empty = torch.empty(shape, dtype=dtype, device=device)
        return torch.Tensor._make_subclass(cls, empty, requires_grad)

    def fits(self, own: Any, payload: Any) -> bool:
        form = own.dtype, tuple(own.shape), str(own.device), own.requires_grad
        return bool(own.is_leaf and form == payload[0] and 0 not in own.stride())

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        if data := bytearray(payload[1]):
            own.data.copy_(sys.modules["torch"].frombuffer(data, dtype=own.dtype).view(own.shape))
        own.grad = parts[0]


def is_native_view(value: Any) -> bool:
    return type(value) is np.ndarray and type(_memory_behind(value)).__name__ == "PyCapsule"


def _memory_behind(array: Any) -> Any:
    while isinstance(array, np.ndarray) and not array.flags.owndata:
        array = array.base
    return array.obj if type(array) is memoryview else array


def _is_its_own(array: Any) -> bool:
    """Whether writing to it changes nothing else."""
    return bool(array.flags.owndata or type(array.base) is bytearray)


@contextlib.contextmanager
def _writable(array: Any) -> Any:
    was_writable = array.flags.writeable
    if not was_writable and not _is_its_own(array):
        yield np.empty_like(array)  # its owner has the last word
        return
    if not was_writable:
        array.flags.writeable = True
    yield np.asarray(array)
    if not was_writable:
        array.flags.writeable = False
