"""The memory of a state's arrays and tensors, written and read where it lies.

Arrays that overlap, such as a buffer and its views, are one *block*, so that they still share their
memory afterwards. Zeros are left out, and aren't written on loading either: the unused part of a
replay buffer then takes neither disk nor memory.
"""

import array
import ctypes
import importlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

_CHUNK = 1 << 16  # bytes that follow one flag
_ZEROS = bytes(_CHUNK)
_ONLY_ZEROS, _DATA = b"\0", b"\1"
_DEVICE_CHUNK = 256 * _CHUNK  # bytes that are brought from a GPU at once
_ALIGNMENT = 64
_ROW = np.dtype("<i8")
_COLUMNS = 4  # an array's number, its layout, its offset, and in a block's first row its size


class _Array(NamedTuple):
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_writable: bool
    order: str | None  # "C" or "F", if it has no gaps


class _Storage(NamedTuple):
    size: int
    device: str
    is_shared: bool


class Arrays:
    """Collects them while a state is pickled. The pickle holds only their numbers."""

    def __init__(self) -> None:
        self._values: list[Any] = []
        self._layouts: dict[_Array | _Storage, int] = {}
        # In columns, as a replay buffer may be millions of small arrays.
        self._starts, self._ends, self._layout_of = (array.array("q") for _ in range(3))
        self._on_devices: dict[tuple[int, _Storage], int] = {}

    def add_array(self, value: np.ndarray[Any, Any]) -> int:
        flags = value.flags
        order = "C" if flags.c_contiguous else "F" if flags.f_contiguous else None
        layout = _Array(value.dtype, value.shape, value.strides, flags.writeable, order)
        before, size = (0, value.nbytes) if order else _extent(layout)
        return self._add(value, layout, value.ctypes.data - before, size)

    def add_storage(self, storage: Any) -> int:
        """One of torch's untyped ones."""
        device, size = str(storage.device), storage.nbytes()
        layout = _Storage(size, device, device == "cpu" and storage.is_shared())
        if device == "cpu":
            return self._add(storage, layout, storage.data_ptr(), size)
        if (key := (storage.data_ptr(), layout)) not in self._on_devices:
            # Below address 0, where it overlaps nothing.
            start = -size - sum(other.size for _, other in self._on_devices)
            self._on_devices[key] = self._add(storage, layout, start, size)
        return self._on_devices[key]

    def write(self, file: IO[bytes]) -> tuple[list[tuple[Any, ...]], bytes]:
        """Write the blocks. Returns the layouts and the table that `read` needs."""
        rows, starts = self._table()
        for (number, _, _, size), start in zip(_each(rows), starts.data, strict=True):
            if start >= 0:
                _write_memory(file, start, size)
            else:
                for piece in _as_tensor(self._values[number]).split(_DEVICE_CHUNK):
                    here = piece.cpu()
                    _write_memory(file, here.data_ptr(), len(here))
        return list(map(tuple, self._layouts)), rows.tobytes()

    def _add(self, value: Any, layout: _Array | _Storage, start: int, size: int) -> int:
        self._values.append(value)
        self._starts.append(start)
        self._ends.append(start + size)
        self._layout_of.append(self._layouts.setdefault(layout, len(self._layouts)))
        return len(self._values) - 1

    def _table(self) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
        """A row for each array, block by block, and the address at which each array starts."""
        starts, ends, layouts = map(np.asarray, (self._starts, self._ends, self._layout_of))
        if not len(starts):
            return np.empty((0, _COLUMNS), _ROW), starts
        # Of two that fill a block, torch's should own it: its sums depend on alignment.
        is_numpys = np.array([isinstance(layout, _Array) for layout in self._layouts])[layouts]
        numbers = np.lexsort((is_numpys, -ends, starts))
        starts, reach = starts[numbers], np.maximum.accumulate(ends[numbers])
        is_first = np.append(True, starts[1:] >= reach[:-1])
        blocks = np.cumsum(is_first) - 1
        sizes = np.zeros_like(starts)
        sizes[is_first] = reach[np.append(is_first[1:], True)] - starts[is_first]
        offsets = starts - (starts[is_first] // _ALIGNMENT * _ALIGNMENT)[blocks]
        # Blocks stand in the order in which the pickle meets them, whatever their addresses.
        order = np.argsort(numbers[is_first][blocks], kind="stable")
        rows = np.column_stack((numbers, layouts[numbers], offsets, sizes))
        return rows[order].astype(_ROW, copy=False), starts[order]


def read(file: IO[bytes], stored_layouts: list[tuple[Any, ...]], table: bytes) -> list[Any]:
    """The arrays and storages, by their numbers."""
    layouts = [(_Storage if isinstance(one[0], int) else _Array)(*one) for one in stored_layouts]
    rows = np.frombuffer(table, _ROW).reshape(-1, _COLUMNS)
    values: list[Any] = [None] * len(rows)
    for number, kind, offset, size in _each(rows):
        layout = layouts[kind]
        if size:
            block = _Block(layout, offset, size, file)
        values[number] = block.part(layout, offset)
    return values


class _Block:
    """If its first member fills it, that one owns the memory, as it did before."""

    def __init__(self, first: _Array | _Storage, offset: int, size: int, file: IO[bytes]) -> None:
        self._offset, self._size = offset, size
        self._owners_layout: _Array | _Storage | None = first
        self._owner: Any
        if isinstance(first, _Storage) and first.size == size:
            self._owner = _read_storage(first, file)
            return
        if isinstance(first, _Array) and first.order and first.is_writable:
            self._owner = np.empty(first.shape, first.dtype, first.order)  # type: ignore[call-overload]
        else:
            self._owner = None
        if self._owner is None or self._owner.nbytes != size:
            self._owners_layout, self._owner = None, np.empty(offset + size, np.uint8)[offset:]
        _read_memory(file, self._owner.ctypes.data, size)

    def part(self, layout: _Array | _Storage, offset: int) -> Any:
        if layout is self._owners_layout and offset == self._offset:
            if isinstance(layout, _Array):  # another array may be just like it
                self._owners_layout = None
            return self._owner
        is_numpys = isinstance(self._owner, np.ndarray)
        whole = self._owner.ravel("K").view(np.uint8) if is_numpys else _as_tensor(self._owner)
        memory = np.asarray(whole)[offset - self._offset :]
        if isinstance(layout, _Storage):
            torch = importlib.import_module("torch")
            return torch.from_numpy(memory[: layout.size]).untyped_storage()
        view = np.ndarray(layout.shape, layout.dtype, memory, _extent(layout)[0], layout.strides)
        view.flags.writeable = layout.is_writable
        return view


def _each(rows: np.ndarray[Any, Any]) -> Iterator[list[int]]:
    for start in range(0, len(rows), 1024):
        yield from rows[start : start + 1024].tolist()


def _extent(layout: _Array) -> tuple[int, int]:
    """The bytes that lie before its first item, and those from its lowest to its highest."""
    steps = [step * (count - 1) for step, count in zip(layout.strides, layout.shape, strict=True)]
    return -sum(step for step in steps if step < 0), sum(map(abs, steps)) + layout.dtype.itemsize


def _as_tensor(storage: Any) -> Any:
    torch = importlib.import_module("torch")
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _read_storage(layout: _Storage, file: IO[bytes]) -> Any:
    torch = importlib.import_module("torch")
    storage = torch.UntypedStorage(layout.size, device=layout.device)
    if layout.device == "cpu":
        if layout.is_shared:
            storage.share_memory_()
        _read_memory(file, storage.data_ptr(), layout.size)
        return storage
    for piece in _as_tensor(storage).split(_DEVICE_CHUNK):
        here = torch.empty_like(piece, device="cpu")
        _read_memory(file, here.data_ptr(), len(here))
        piece.copy_(here)
    return storage


def _write_memory(file: IO[bytes], address: int, size: int) -> None:
    for done in range(0, size, _CHUNK):
        chunk = ctypes.string_at(address + done, min(_CHUNK, size - done))
        file.write(_ONLY_ZEROS if _ZEROS.startswith(chunk) else _DATA + chunk)


def _read_memory(file: IO[bytes], address: int, size: int) -> None:
    for done in range(0, size, _CHUNK):
        length = min(_CHUNK, size - done)
        if file.read(1) == _DATA:
            chunk = file.read(length)
            ctypes.memmove(address + done, chunk, len(chunk))
        elif not _ZEROS.startswith(ctypes.string_at(address + done, length)):
            ctypes.memset(address + done, 0, length)
