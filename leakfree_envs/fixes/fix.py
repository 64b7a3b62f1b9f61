"""What a fix is made of: the library it knows, and edits that can be undone."""

import importlib.metadata
import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass


class UnrecognisedLibrary(Exception):
    """The installed library is not one that the fix was written for."""


class Edits:
    """The changes that one fix has made, undone newest first."""

    def __init__(self) -> None:
        self._undo = ExitStack()

    def set(self, owner: object, name: str, value: object) -> None:
        """Set an attribute of a class or module, whether it has one of that name or not."""
        if name in vars(owner):
            original = vars(owner)[name]
            setattr(owner, name, value)
            self._undo.callback(setattr, owner, name, original)
        else:
            setattr(owner, name, value)
            self._undo.callback(delattr, owner, name)

    def on_undo(self, callback: Callable[[], object]) -> None:
        self._undo.callback(callback)

    def undo(self) -> None:
        self._undo.close()


def require(owner: object, *names: str) -> None:
    """Refuse a library that lacks any of the attributes a fix relies on."""
    for name in names:
        if not hasattr(owner, name):
            raise UnrecognisedLibrary(f"{getattr(owner, '__name__', owner)} has no {name}")


@dataclass(frozen=True)
class Fix:
    """One library's fix. The module that defines it must import without that library.

    Attributes:
        module: `mend` runs once the program has imported this module.
        versions: The known releases of each distribution that provides the module. "1.4" covers
            1.4.0 and 1.4.1. A library installed without metadata is judged by `mend` alone.
        mend: Makes every change through the `Edits` it is given. If it raises
            `UnrecognisedLibrary`, the changes made so far are undone.
    """

    module: str
    versions: Mapping[str, Sequence[str]]
    mend: Callable[[Edits], None]

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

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
