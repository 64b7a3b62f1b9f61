"""In a worker: keeps it from writing again what an earlier worker has written.

While a worker is muted, what it opens for writing is a scratch file, which holds the real one's
descriptor number. Whatever is still open when it takes over is switched to the real file.
"""

import builtins
import collections
import contextlib
import enum
import functools
import io
import os
import pathlib
import shutil  # noqa: F401 - on import it looks for the real os.open
import stat
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import psutil

_open, _os_open = io.open, os.open
_OPEN_PARAMETERS = ("buffering", "encoding", "errors", "newline", "closefd", "opener")


class Opening(NamedTuple):
    path: str
    mode: str
    options: dict[str, Any]


class Muted(enum.Enum):
    """What a worker is doing that has been done before, or that a plain env would not do."""

    FACTORY = enum.auto()  # nothing that is there is changed or deleted
    REPLAY = enum.auto()  # nothing that is there is changed
    SIMULATORS_CLOSE = enum.auto()  # the same, but it may add to a file that it opens
    CLOSE = enum.auto()  # not even a new file is added to
    SPARES_CLOSE = enum.auto()  # and no file is made or deleted


class _StandIn(NamedTuple):
    scratch: int  # its inode
    real: int  # a descriptor


_openings: "weakref.WeakKeyDictionary[Any, Opening]" = weakref.WeakKeyDictionary()
_stand_ins: dict[int, _StandIn] = {}
_made: set[str] = set()  # while it was muted, and so its own to change
_strays: dict[str, object] = {}
_temporary: set[str] = set()
_replaced: list[tuple[Any, str, Any]] = []
_muted: Muted | None = None

written: collections.deque[str] = collections.deque(maxlen=1000)  # the paths last opened for that


class _Lines(io.TextIOWrapper):
    def __next__(self) -> str:  # type: ignore[override]
        # The inherited one makes tell() fail.
        if line := self.readline():
            return line
        raise StopIteration


def watch() -> None:
    """From now on, remember how each file was opened."""
    builtins.open = io.open = _remembering_open
    # These took the function when they were imported.
    datasource: Any = sys.modules["numpy.lib._datasource"]
    datasource._file_openers._file_openers[None] = _remembering_open
    if "bz2" in sys.modules:
        vars(sys.modules["bz2"])["_builtin_open"] = _remembering_open
    if accessor := vars(pathlib).get("_normal_accessor"):  # in Python 3.10
        accessor.open = _remembering_open
        for name in ("mkdir", "unlink", "rmdir", "rename", "replace"):
            setattr(accessor, name, functools.partial(_call_in_os, name))
    for name in ("mkdtemp", "_mkstemp_inner"):
        setattr(tempfile, name, _noting_temporary(getattr(tempfile, name)))


def opening_of(file: Any) -> Opening | None:
    opening = _openings.get(file)
    return None if opening is None or is_temporary(opening.path) else opening


def is_temporary(path: str) -> bool:
    """Whether `tempfile` made it, or a folder above it, in this process."""
    return any(path == made or path.startswith(made + os.sep) for made in _temporary)


def mute(why: Muted) -> None:
    global _muted
    if _muted is None:
        _intercept()
    _muted = why


def mute_open_files() -> None:
    """Their next bytes are another worker's to write."""
    for file in _open_for_writing():
        if file.fileno() not in _stand_ins and not is_temporary(_openings[file].path):
            file.flush()
            _stand_in_for(file.fileno())


def unmute(*, keeps_own_paths: bool) -> None:
    global _muted
    flush()
    for descriptor in list(_stand_ins):
        _switch_to_real(descriptor)
    while _replaced:
        setattr(*_replaced.pop())
    _muted = None
    _made.clear()
    if not keeps_own_paths:
        remove_strays(only_folders=True)


def note_made_by_factory() -> None:
    flush()
    _strays.update((path, _version_of(path)) for path in _made)


def remove_strays(*, only_folders: bool = False) -> None:
    """What a spare's factory made under a new name, such as the time, and nothing has used."""
    for path in sorted(_strays, reverse=True):
        with contextlib.suppress(OSError):
            if os.path.isdir(path):
                os.rmdir(path)
            elif not only_folders and _version_of(path) == _strays[path]:
                os.remove(path)
    _strays.clear()


def flush() -> None:
    for file in _open_for_writing():
        with contextlib.suppress(OSError):  # the env will meet that error itself
            file.flush()


def reopen(opening: Opening, *, is_closed: bool) -> Any:
    """In its old mode, but without emptying it."""

    def opener(_: str, flags: int) -> int:
        path = os.devnull if is_closed else opening.path
        return _os_open(path, flags & ~(os.O_TRUNC | os.O_EXCL), 0o666)

    return _remembering_open(opening.path, opening.mode, **opening.options, opener=opener)


def take_over(file: Any, opening: Opening, position: int) -> None:
    """Make an open file the one that an earlier worker had, where that left off."""
    file.flush()
    descriptor, own = file.fileno(), _openings[file].path
    _switch_to_real(descriptor)
    if own != opening.path:  # its name has the time in it, say
        with reopen(opening, is_closed=False) as theirs:
            os.dup2(theirs.fileno(), descriptor, os.get_inheritable(descriptor))
        _openings[file] = opening
        getattr(getattr(file, "buffer", file), "raw", file).name = opening.path
        if own in _made:
            os.remove(own)
    if file.readable():
        file.seek(position)
    else:
        file.seek(0, os.SEEK_END)  # a lost episode may have written past the position
        if _muted:
            _stand_in_for(descriptor)


def has_made_drafts() -> bool:
    """Whether it has written a file that is gone again, and whose name another worker may use."""
    return any(not os.path.lexists(path) and not is_temporary(path) for path in written)


def held_by_native_code() -> list[str]:
    """The files that are open for writing from the start, and that Python did not open."""
    ours = {os.path.realpath(path) for path in (*written, *(o.path for o in _openings.values()))}
    return [
        file.path
        for file in psutil.Process().open_files()
        if file.fd > 2
        and file.path not in ours
        and getattr(file, "mode", "r") in ("w", "r+")
        and not (is_temporary(file.path) or file.path.startswith(("/dev/", "/proc/")))
    ]


def _remembering_open(file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
    options.update(zip(_OPEN_PARAMETERS, args, strict=False))
    if isinstance(file, int):
        return _open(file, mode, **options)
    opener = options.pop("opener", None)
    default = functools.partial(os.open, mode=0o666) if _muted else None
    opened: Any = _open(file, mode, **options, opener=opener or default)
    if mode in ("r", "rt") and opened.seekable():
        settings = opened.encoding, options.get("errors"), options.get("newline")
        opened = _Lines(opened.detach(), *settings)
        vars(opened)["mode"] = mode
    if stat.S_ISREG(os.fstat(opened.fileno()).st_mode):
        _openings[opened] = Opening(_absolute(file), mode, options)
        if opened.writable():
            written.append(_openings[opened].path)
    return opened


def _call_in_os(name: str, *args: Any) -> Any:
    return getattr(os, name)(*args)


def _open_for_writing() -> Iterator[Any]:
    for file in list(_openings):
        with contextlib.suppress(ValueError):  # closed, or taken apart
            if file.writable() and not file.closed:
                yield file


def _absolute(path: Any, folder: int | None = None) -> str:
    name = os.fsdecode(path)
    if folder is not None:
        with contextlib.suppress(OSError):
            return os.path.join(os.readlink(f"/proc/self/fd/{folder}"), name)
    return os.path.abspath(name)


def _version_of(path: str) -> object:
    with contextlib.suppress(OSError):
        found = os.stat(path)
        return found.st_mtime_ns, found.st_size
    return None


def _is_theirs(path: str) -> bool:
    return os.path.lexists(path) and path not in _made and not is_temporary(path)


def _muted_open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    where, appends = _absolute(path, dir_fd), flags & os.O_APPEND
    is_free = flags & os.O_ACCMODE == os.O_RDONLY or (_muted is Muted.SIMULATORS_CLOSE and appends)
    if _muted is None or is_free or sys._getframe(1).f_globals.get("__name__") == "tempfile":
        return _os_open(path, flags, mode, dir_fd=dir_fd)
    if not _is_theirs(where) or not os.path.isfile(where):
        is_unwanted = _muted is Muted.SPARES_CLOSE or (_muted is Muted.CLOSE and appends)
        if is_unwanted and not os.path.lexists(where):
            return _os_open(os.devnull, flags & os.O_ACCMODE)
        if not os.path.lexists(where):
            _made.add(where)
        return _os_open(path, flags, mode, dir_fd=dir_fd)
    descriptor = _os_open(path, flags & ~(os.O_TRUNC | os.O_EXCL), mode, dir_fd=dir_fd)
    # One that is changed in place, such as a mapped array, must show what it holds.
    if flags & os.O_ACCMODE == os.O_WRONLY or appends or _is_opened_by_a_stream(flags):
        _stand_in_for(descriptor)
    return descriptor


def _is_opened_by_a_stream(flags: int) -> bool:
    frames = (sys._getframe(depth).f_globals.get("__name__", "") for depth in (2, 3))
    return bool(flags & os.O_TRUNC) and not any(name.endswith("memmap") for name in frames)


def _stand_in_for(descriptor: int) -> None:
    for other in list(_stand_ins):
        if not _is_standing_in(other):
            os.close(_stand_ins.pop(other).real)
    real = os.dup(descriptor)
    with tempfile.TemporaryFile() as scratch:
        os.dup2(scratch.fileno(), descriptor, os.get_inheritable(descriptor))
    _stand_ins[descriptor] = _StandIn(os.fstat(descriptor).st_ino, real)


def _is_standing_in(descriptor: int) -> bool:
    """It may have been closed since, and its number given to another file."""
    with contextlib.suppress(OSError, KeyError):
        return os.fstat(descriptor).st_ino == _stand_ins[descriptor].scratch
    return False


def _switch_to_real(descriptor: int) -> None:
    is_open = _is_standing_in(descriptor)
    if (stand_in := _stand_ins.pop(descriptor, None)) is not None:
        if is_open:
            os.dup2(stand_in.real, descriptor, os.get_inheritable(descriptor))
            os.lseek(descriptor, 0, os.SEEK_END)
        os.close(stand_in.real)


def _real(file: Any) -> Any:
    """For a lock or a child's output, which must be the file's own."""
    descriptor = file.fileno() if hasattr(file, "fileno") else file
    if not (isinstance(descriptor, int) and _is_standing_in(descriptor)):
        return file
    os.lseek(_stand_ins[descriptor].real, 0, os.SEEK_END)
    return _stand_ins[descriptor].real


def _intercept() -> None:
    import fcntl  # which Windows lacks

    def replace(owner: Any, name: str, by: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        _replaced.append((owner, name, original))
        # A module that is imported meanwhile may keep it for good.
        setattr(owner, name, lambda *a, **k: by(original, *a, **k) if _muted else original(*a, **k))

    _replaced.append((os, "open", _os_open))
    os.open = _muted_open
    replace(os, "mkdir", _make_folder)
    for name in ("remove", "unlink", "rmdir"):
        replace(os, name, _delete)
    for name in ("rename", "replace"):
        replace(os, name, _rename)
    for name in ("flock", "lockf"):
        replace(fcntl, name, lambda lock, file, *args: lock(_real(file), *args))
    replace(subprocess.Popen, "_get_handles", lambda get, it, *ends: get(it, *map(_real, ends)))


def _make_folder(mkdir: Any, path: Any, *args: Any, dir_fd: int | None = None, **more: Any) -> None:
    if not _is_theirs(where := _absolute(path, dir_fd)) or not os.path.isdir(where):
        mkdir(path, *args, dir_fd=dir_fd, **more)
        _made.add(where)


def _delete(delete: Any, path: Any, *, dir_fd: int | None = None) -> None:
    if _muted not in (Muted.FACTORY, Muted.SPARES_CLOSE) or not _is_theirs(_absolute(path, dir_fd)):
        delete(path, dir_fd=dir_fd)


def _rename(rename: Any, source: Any, target: Any, **folders: int | None) -> None:
    old = _absolute(source, folders.get("src_dir_fd"))
    new = _absolute(target, folders.get("dst_dir_fd"))
    if not _is_theirs(new):
        rename(source, target, **folders)
        _made.add(new)
    elif os.path.isfile(old) and not _is_theirs(old):  # a draft of what is there already
        os.remove(old)


def _noting_temporary(make: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(make)
    def noting(*args: Any, **kwargs: Any) -> Any:
        made = make(*args, **kwargs)
        if len(_temporary) > 100:
            _temporary.intersection_update([each for each in _temporary if os.path.lexists(each)])
        _temporary.add(_absolute(made[1] if isinstance(made, tuple) else made))
        return made

    return noting
