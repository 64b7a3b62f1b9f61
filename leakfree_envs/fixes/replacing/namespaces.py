"""What a program has changed in modules and in their classes."""

import contextlib
import copy
import inspect
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from leakfree_envs.fixes.fix import Edits

_OUR_FOLDER = str(Path(__file__).parents[2])
_ABSENT = object()
_OF_NO_EFFECT = ("metadata", "__warningregistry__", "__slotnames__", "__annotations__", "__doc__")


def with_classes(modules: list[ModuleType]) -> list[Any]:
    classes = (
        value
        for module in modules
        for value in vars(module).values()
        if inspect.isclass(value) and value.__module__ == module.__name__
    )
    return [*modules, *dict.fromkeys(classes)]


class Namespaces:
    """What some modules and classes held at one moment. A step uses only the `busy` ones."""

    def __init__(self, owners: list[Any], busy: Collection[Any] = ()) -> None:
        self._held: dict[Any, dict[str, Any]] = {
            owner: {name: _copied(value) for name, value in vars(owner).items()} for owner in owners
        }
        self._all, self._busy = self._watch(owners), self._watch(busy)

    def _watch(self, owners: Collection[Any]) -> tuple[list[Any], list[list[Any]]]:
        """Views, which follow any change, and what they showed. Lists compare faster than dicts."""
        views = [vars(owner).values() for owner in owners]
        return views, [list(self._held[owner].values()) for owner in owners]

    def still_current(self, only_busy: bool = False) -> bool:
        views, then = self._busy if only_busy else self._all
        try:
            return list(map(list, views)) == then
        except ValueError:  # a constant has become an array
            return False

    def changes(self) -> list[tuple[Any, str]]:
        """The owner and name of all that is different now, and could matter to an episode."""
        return [
            (owner, name)
            for owner, held in self._held.items()
            for now in [vars(owner)]
            for name in dict.fromkeys([*held, *now])
            if held.get(name, _ABSENT) is not now.get(name, _ABSENT)
            and _matters(owner, name, held.get(name, _ABSENT), now.get(name, _ABSENT))
        ]

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """Put the old values back for the length of a block."""
        edits = Edits()
        try:
            for owner, name in self.changes():
                if name in self._held[owner]:
                    edits.set(owner, name, self._held[owner][name])
                else:
                    edits.remove(owner, name)
            yield
        finally:
            edits.undo()


def _copied(value: Any) -> Any:
    return copy.deepcopy(value) if isinstance(value, list) else value


def _matters(owner: Any, name: str, then: Any, now: Any) -> bool:
    if name in _OF_NO_EFFECT:
        return False
    if then is _ABSENT and inspect.ismodule(owner):  # new, and so unused, unless it hides a builtin
        return name in vars(sys.modules["builtins"])
    if any(map(_is_ours, (now.fget, now.fset) if isinstance(now, property) else (now,))):
        return False  # our fixes come at import, before any of the program's changes
    while _is_ours(then) and then is not now:
        then = getattr(then, "__wrapped__", _ABSENT)
    if isinstance(then, int | float) and isinstance(now, int | float):
        return then != now
    return now is not then and not (isinstance(now, list) and repr(now) == repr(then))


def _is_ours(value: Any) -> bool:
    return inspect.isfunction(value) and value.__code__.co_filename.startswith(_OUR_FOLDER)
