"""The kinds of plain data: containers, arrays, generators, and values that pickle."""

import collections
import contextlib
import itertools
import pickle
import random
import sys
import threading
import types
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from leakfree_envs.processes.pickling import dumps
from leakfree_envs.recycling.state._sets import arrange, table_of
from leakfree_envs.recycling.state.kind import KINDS, Kind, Parts, Taken, attributes_of

MakeParts = Callable[[], Parts]

_LARGE_ARRAY = 16_384  # bytes: from here on, to avoid a copy is worth a little work


def _taken(value: Any, base: type, parts: Parts, payload: Any = None) -> Taken:
    if type(value) is base:
        return None, None, parts, payload
    return type(value), attributes_of(value), parts, payload


class List(Kind):
    def take(self, value: Any) -> Taken:
        return _taken(value, list, list.copy(value))

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return list.__new__(cls or list)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        list.__setitem__(own, slice(None), parts)


class Deque(Kind):
    def take(self, value: Any) -> Taken:
        items = list(collections.deque.__iter__(value))
        return _taken(value, collections.deque, items, value.maxlen)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return collections.deque.__new__(cls or collections.deque)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        collections.deque.__init__(own, parts, payload)


class Set(Kind):
    def take(self, value: Any) -> Taken:
        return _taken(value, set, list(set.__iter__(value)), table_of(value))

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return set.__new__(cls or set)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        set.__init__(own, parts)
        if payload:
            arrange(own, list(parts), payload)


class Dict(Kind):
    """Its parts are a key, its value, the next key, and so on."""

    def take(self, value: Any) -> Taken:
        flat = list(itertools.chain.from_iterable(self._base(value).items(value)))
        cls, attributes, _, _ = _taken(value, dict, ())
        if isinstance(value, collections.defaultdict):
            attributes = {**(attributes or {}), "default_factory": value.default_factory}
        return cls, attributes, flat, None

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return dict.__new__(cls or dict)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        base = self._base(own)
        base.clear(own)
        for key, value in zip(parts[::2], parts[1::2], strict=True):
            base.__setitem__(own, key, value)

    def assign(self, own: Any, name: str, value: Any) -> None:
        if name == "default_factory" and isinstance(own, collections.defaultdict):
            own.default_factory = value
        else:
            super().assign(own, name, value)

    def _base(self, value: Any) -> Any:
        return collections.OrderedDict if isinstance(value, collections.OrderedDict) else dict


class Tuple(Kind):
    is_whole = True

    def take(self, value: Any) -> Taken:
        return _taken(value, tuple, tuple(tuple.__iter__(value)))

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return tuple.__new__(cls or tuple, parts())


class FrozenSet(Kind):
    is_whole = True

    def take(self, value: Any) -> Taken:
        return _taken(value, frozenset, list(frozenset.__iter__(value)), table_of(value))

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        made = frozenset.__new__(cls or frozenset, items := list(parts()))
        arrange(made, items, payload)
        return made


class Namespace(Kind):
    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return types.SimpleNamespace.__new__(cls)


class ByteArray(Kind):
    def take(self, value: Any) -> Taken:
        return None, None, (), bytes(value)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return bytearray()

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        own[:] = payload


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
        return _taken(value, np.ndarray, (), payload)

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
        return _taken(value, np.ndarray, value.ravel().tolist(), (value.dtype, value.shape))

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
        return _taken(value, np.ndarray, [base], payload)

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


class NumpyGenerator(Kind):
    is_pinned = is_generator = True

    def take(self, value: Any) -> Taken:
        bits = value.bit_generator
        seeds = getattr(bits._seed_seq, "state", None)  # from which it spawns others
        return None, None, (), (bits.state, seeds)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        state, seeds = payload
        algorithm = getattr(np.random, state["bit_generator"])
        return np.random.Generator(algorithm(np.random.SeedSequence(**seeds or {})))

    def fits(self, own: Any, payload: Any) -> bool:
        return bool(type(own.bit_generator).__name__ == payload[0]["bit_generator"])

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        state, seeds = payload
        own.bit_generator.state = state
        if seeds and np.__version__ >= "2":
            own.bit_generator.__setstate__((state, np.random.SeedSequence(**seeds)))


class RandomState(Kind):
    is_pinned = is_generator = True

    def take(self, value: Any) -> Taken:
        payload = type(value._bit_generator), value.get_state(legacy=False)
        return _taken(value, np.random.RandomState, (), payload)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        made = np.random.RandomState.__new__(cls or np.random.RandomState)
        np.random.RandomState.__init__(made, payload[0](0))
        return made

    def fits(self, own: Any, payload: Any) -> bool:
        return type(own._bit_generator) is payload[0]

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        own.set_state(payload[1])


class Random(Kind):
    is_pinned = is_generator = True

    def take(self, value: Any) -> Taken:
        return type(value), attributes_of(value), (), random.Random.getstate(value)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return random.Random.__new__(cls)

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        random.Random.setstate(own, payload)


class TorchGenerator(Kind):
    is_pinned = is_generator = True

    def take(self, value: Any) -> Taken:
        return type(value), None, (), (str(value.device), value.get_state().numpy().tobytes())

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return cls(payload[0])

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        torch = sys.modules["torch"]
        own.set_state(torch.frombuffer(bytearray(payload[1]), dtype=torch.uint8))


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


class Value(Kind):
    """It goes as its own pickle, and shares nothing with other objects."""

    def take(self, value: Any) -> Taken:
        return None, None, (), dumps(value)

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return pickle.loads(payload)

    def fits(self, own: Any, payload: Any) -> bool:
        return bool(dumps(own) == payload)

    def overwrite(self, own: Any, payload: Any) -> None:
        """Change one that someone holds, and so can't be exchanged for a new one."""
        new = pickle.loads(payload)
        if hasattr(own, "__setstate__"):
            own.__setstate__(new.__reduce_ex__(4)[2])
        else:
            own[:] = new


class DataType(Kind):
    is_whole = True

    def take(self, value: Any) -> Taken:
        return None, None, (), value.str if value.isbuiltin == 1 else value

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return np.dtype(payload)


class Recipe(Kind):
    """It is made as pickle would make it, from parts that others may share: an iterator, say."""

    is_whole, is_lent = True, False

    def take(self, value: Any) -> Taken:
        if type(value) is itertools.count:  # which no longer pickles in Python 3.14
            with contextlib.suppress(ValueError):
                numbers = repr(value).removeprefix("count(")[:-1].split(",")
                parsed = [float(each) if "." in each else int(each) for each in numbers]
                return None, None, [itertools.count, tuple(parsed), None], None
        if type(value) is types.MappingProxyType:
            return None, None, [_read_only, (dict(value),), None], None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            recipe: tuple[Any, ...] = value.__reduce_ex__(4)
        make, arguments, state, *more = (*recipe, None)
        if any(each is not None for each in more):
            raise TypeError("it is a container of an unknown kind")
        return None, None, [make, arguments, state], None

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        make, arguments, state = parts()
        made = make(*arguments)
        if state is not None:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)
                if hasattr(made, "__setstate__"):
                    made.__setstate__(state)
                else:
                    vars(made).update(state)
        return made


class Lock(Kind):
    """Nothing holds one between two calls of the env."""

    is_pinned, is_lent = True, False

    def take(self, value: Any) -> Taken:
        return None, None, (), type(value) is type(threading.RLock())

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return threading.RLock() if payload else threading.Lock()


class WeakReference(Kind):
    is_whole, is_lent = True, False

    def take(self, value: Any) -> Taken:
        is_proxy = type(value) in weakref.ProxyTypes
        return None, None, [value.__repr__.__self__ if is_proxy else value()], is_proxy

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        (target,) = parts()
        return (weakref.proxy if payload else weakref.ref)(set() if target is None else target)


def _read_only(mapping: dict[Any, Any]) -> Any:
    return types.MappingProxyType(mapping)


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
    array.flags.writeable = True
    yield np.asarray(array)
    array.flags.writeable = was_writable
