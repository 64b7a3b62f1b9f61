"""What a fix is made of: the library it knows, and edits that can be undone."""

import importlib.metadata
import importlib.util
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from types import CodeType
from typing import Any

_ABSENT = object()


class UnrecognisedLibrary(Exception):
    """The installed library is not one that the fix was written for."""


class NothingToMend(Exception):
    """The installed library lacks the code that leaks, so nobody needs a warning."""


class Edits:
    """The changes that one fix has made, undone newest first."""

    def __init__(self) -> None:
        self._undo = ExitStack()

    def set(self, owner: object, name: str, value: object) -> None:
        """Set an attribute of a class or module, whether it has one of that name or not."""
        original = vars(owner).get(name, _ABSENT)
        _assign(owner, name, value)
        self._undo.callback(_assign, owner, name, original)

    def remove(self, owner: object, name: str) -> None:
        self.set(owner, name, _ABSENT)

    def on_undo(self, callback: Callable[[], object]) -> None:
        self._undo.callback(callback)

    def undo(self) -> None:
        self._undo.close()


def _assign(owner: object, name: str, value: object) -> None:
    if isinstance(owner, type):
        _mark_as_cached(owner)
    if value is _ABSENT:
        delattr(owner, name)
    else:
        setattr(owner, name, value)


def _mark_as_cached(cls: type) -> None:
    """Make sure that changing a class empties Python's cache of its attributes.

    SWIG 4.0 and older clear the flag that says a class is in that cache. Python 3.10 and 3.11
    then skip the emptying, go on using the old attribute after it is freed, and crash. A lookup
    that misses the cache sets the flag again, and a newly built string always misses.
    """
    getattr(cls, f"_absent_{id(cls)}", None)
    subclasses: list[type] = cls.__subclasses__()
    for subclass in subclasses:
        _mark_as_cached(subclass)


def require(owner: object, *names: str) -> None:
    """Refuse a library that lacks any of the attributes a fix relies on."""
    for name in names:
        if not hasattr(owner, name):
            raise UnrecognisedLibrary(f"{getattr(owner, '__name__', owner)} has no {name}")


def names_in(cls: type, method: str) -> set[str]:
    """The attributes and globals that a method mentions in its file, however it is wrapped."""
    loader: Any = sys.modules[cls.__module__].__loader__
    found = [loader.get_code(cls.__module__)]
    for name in (cls.__name__, method):
        found = [code for code in _code_within(found) if code.co_name == name]
    if not found:
        raise UnrecognisedLibrary(f"{cls.__name__} has no {method}")
    return {name for code in (*found, *_code_within(found)) for name in code.co_names}


def _code_within(codes: list[CodeType]) -> list[CodeType]:
    return [inner for code in codes for inner in code.co_consts if isinstance(inner, CodeType)]


def require_code(
    cls: type, method: str, *, uses: Collection[str] = (), lacks: Collection[str] = ()
) -> None:
    """Refuse a library whose method is not the one that a fix was written around.

    A version can't tell: a project's main branch and its forks all carry the last release's.

    Args:
        uses: The names that the fix counts on the method to use.
        lacks: Those that would show it doing the fix's work itself, which may not be done twice.
    """
    names, where = names_in(cls, method), f"{cls.__name__}.{method}"
    if missing := sorted(set(uses) - names):
        raise UnrecognisedLibrary(f"{where} has changed: it no longer uses {missing[0]}")
    if added := sorted(names.intersection(lacks)):
        raise UnrecognisedLibrary(f"{where} has changed: it now uses {added[0]}")


@dataclass(frozen=True)
class Fix:
    """One library's fix. The module that defines it must import without that library.

    Attributes:
        versions: The known releases of each distribution that provides the library. "1.4" covers
            1.4.0 and 1.4.1. With none, or without metadata, a library is judged by `mends` alone.
        mends: For each module, what to run once the program has imported it. Each makes every
            change through the `Edits` it is given. If one raises `UnrecognisedLibrary` or
            `NothingToMend`, the whole fix is undone.
    """

    versions: Mapping[str, Sequence[str]]
    mends: Mapping[str, Callable[[Edits], None]]

    @property
    def package(self) -> str:
        return next(iter(self.mends)).partition(".")[0]

    def is_installed(self) -> bool:
        if self.package in sys.modules:
            return sys.modules[self.package] is not None
        spec = importlib.util.find_spec(self.package)
        # A plain folder of that name in the working directory has a spec too, but no origin.
        return spec is not None and spec.origin is not None

    def check_version(self) -> None:
        for distribution, known in self.versions.items():
            try:
                version = importlib.metadata.version(distribution)
            except importlib.metadata.PackageNotFoundError:
                continue
            if not any(f"{version}.".startswith(f"{release}.") for release in known):
                raise UnrecognisedLibrary(
                    f"{distribution} {version} is not a version it knows ({', '.join(known)})"
                )
