"""The kinds of open file, and of what writes to one."""

import csv
import gc
import io
import os
import zlib
from typing import Any

from leakfree_envs.recycling import files
from leakfree_envs.recycling.state.kind import (
    KINDS,
    Kind,
    MakeParts,
    Opaque,
    Parts,
    Taken,
    attributes_of,
)

_DIALECT = ("delimiter", "doublequote", "escapechar", "lineterminator", "quotechar", "quoting")


class File(Kind):
    """One that was opened by its path. Its payload is how, and its position, or None if closed."""

    is_pinned, is_lent = True, False

    def refine(self, value: Any) -> Kind:
        if files.opening_of(value) is not None:
            return self
        is_over_gzip = type(getattr(value, "buffer", None)).__name__ == "GzipFile"
        return KINDS["TextLayer" if is_over_gzip else "Opaque"]

    def take(self, value: Any) -> Taken:
        if not value.closed and value.writable():
            value.flush()
        return None, None, (), (files.opening_of(value), None if value.closed else value.tell())

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return files.reopen(payload[0], is_closed=payload[1] is None)

    def fits(self, own: Any, payload: Any) -> bool:
        opening = files.opening_of(own)
        return opening is not None and not own.closed and opening[1:] == payload[0][1:]

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        opening, position = payload
        if position is None:
            own.close()
        else:
            files.take_over(own, opening, position)


class Database(Opaque):
    """The user is told of it, as it may hold data."""


class Buffer(Kind):
    def take(self, value: Any) -> Taken:
        state = None if value.closed else value.__getstate__()[:-1]
        return type(value), attributes_of(value), (), state

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        base: Any = io.StringIO if issubclass(cls, io.StringIO) else io.BytesIO
        made = base.__new__(cls)
        base.__init__(made)
        return made

    def fill(self, own: Any, payload: Any, parts: Parts) -> None:
        own.close() if payload is None else own.__setstate__((*payload, None))


class CsvWriter(Kind):
    is_whole, is_lent = True, False

    def take(self, value: Any) -> Taken:
        (write,) = (each for each in gc.get_referents(value) if hasattr(each, "__self__"))
        dialect = {name: getattr(value.dialect, name) for name in _DIALECT}
        return None, None, [write.__self__], dialect

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return csv.writer(parts()[0], **payload)


class Compressed(Kind):
    """A gzip file that is being written. After a full flush, a new compressor can take it on."""

    is_pinned, is_lent = True, False

    def refine(self, value: Any) -> Kind:
        return self if hasattr(value, "compress") else KINDS["Opaque"]

    def take(self, value: Any) -> Taken:
        if not value.closed:
            if hasattr(value, "_buffer"):
                value._buffer.flush()
            if vars(value).get("_flushed_at") != value.size:
                value.flush(zlib.Z_FULL_FLUSH)
                value._flushed_at = value.size
        stored = {k: v for k, v in vars(value).items() if k not in ("compress", "_buffer")}
        return None, stored, (), None

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        import gzip

        return gzip.GzipFile(os.devnull, "wb")


class TextLayer(Kind):
    is_pinned, is_lent = True, False

    def take(self, value: Any) -> Taken:
        if not value.closed and value.writable() and value.buffer.fileobj is not None:
            value.flush()
        return None, None, [value.buffer], value.encoding

    def make(self, cls: Any, payload: Any, parts: MakeParts) -> Any:
        return io.TextIOWrapper(parts()[0], payload)
