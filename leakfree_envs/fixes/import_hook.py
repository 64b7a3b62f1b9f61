"""Run a callback once the program has imported a module, without importing it ourselves.

`leakfree run` loads this file on its own at interpreter start-up, so it imports nothing from
the package, and little else.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class ImportHook:
    """A finder that leaves the finding to the others, and calls back after the module has run."""

    def __init__(self, module: str, callback: Callable[[], object]) -> None:
        self._module = module
        self._callback = callback
        self._searching = False

    def install(self) -> None:
        # A new list each time: another thread may be half-way through the old one.
        sys.meta_path = [self, *sys.meta_path]

    def remove(self) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Python holds its import lock around this call, so the flag is safe among threads.
        if name != self._module or self._searching:
            return None
        self._searching = True
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            specs = (finder.find_spec(name, path, target) for finder in finders)
            spec = next(filter(None, specs), None)
        finally:
            self._searching = False
        if spec is not None and spec.loader is not None:
            spec.loader = _NotifyingLoader(spec.loader, self._fire)  # type: ignore[assignment]
        return spec

    def _fire(self) -> None:
        if self in sys.meta_path:
            self.remove()
            self._callback()


class _NotifyingLoader:
    def __init__(self, loader: Any, loaded: Callable[[], None]) -> None:
        self._loader = loader
        self._loaded = loaded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        # The module keeps its real loader, which importlib.resources and debuggers ask for.
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._loaded()
