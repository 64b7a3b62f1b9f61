"""What the views of one env share."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from leakfree_envs.envs.runner._batch import Slot
from leakfree_envs.envs.runner._turn import Turn
from leakfree_envs.envs.views.values import FrozenArray, FrozenList
from leakfree_envs.envs.views.view import Path, View

_set = object.__setattr__


class Deputy(Protocol):
    """Under `leakfree run --replace`: it notes each change, and answers where we would refuse."""

    def read(self, view: View, name: str, refusal: Exception) -> Any: ...
    def call(
        self, shown: Any, name: str, ours: Callable[[], Any], args: Any, kwargs: Any
    ) -> Any: ...
    def adopt(self, view: View) -> None: ...
    def hash_of(self, view: View) -> int: ...


class Host:
    """It doesn't hold the env, or a view that a user keeps would keep a dropped env open.

    Attributes:
        vector: The type of a plain vector: `b2Vec2`, or ours.
        shown: All that the program has been given of this episode, each with its `_path`.
    """

    def __init__(self, slot: Slot, turn: Turn, vector: Any) -> None:
        self.slot, self.turn, self.vector = slot, turn, vector
        self.deputy: Deputy | None = None
        self.shown: list[Any] = []
        self._parts: dict[Path, Any] = {}
        self._episode = slot.episode

    def part(self, path: Path, make: Callable[[Any], Any], owner: Any) -> Any:
        """The same object all through an episode, as in Gymnasium."""
        if self._episode != self.slot.episode:
            self.forget_episode()
        if path not in self._parts:
            is_ours = str(path[-1]).startswith("_")
            self._parts[path] = make(owner) if is_ours else self._show(path, make(owner))
        return self._parts[path]

    def forget_episode(self) -> None:
        self._episode = self.slot.episode
        self.shown = [each for each in self.shown if each._episode is None]
        self._parts = {each._path: each for each in self.shown}

    def close(self) -> None:
        """Views and their host refer to each other, and would wait for the collector."""
        if self.deputy is None:
            self.shown, self._parts = [], {}

    def hash_of(self, view: View) -> int:
        return id(view) if self.deputy is None else self.deputy.hash_of(view)

    def missing(self, view: View, name: str, refusal: Exception) -> Any:
        if self.deputy is None:
            raise refusal
        return self.deputy.read(view, name, refusal)

    def call(
        self, shown: Any, name: str, method: Callable[..., Any], args: Any, kwargs: Any
    ) -> Any:
        """Every method and every change of a view comes through here."""

        def ours() -> Any:
            with self.turn:
                if issubclass(type(shown), View) and shown._is_over:
                    raise shown._over()
                return method(shown, *args, **kwargs)

        return ours() if self.deputy is None else self.deputy.call(shown, name, ours, args, kwargs)

    def _show(self, path: Path, value: Any) -> Any:
        kind, episode = type(value), self._episode
        if kind is tuple or kind is list:
            items = [
                item if type(item) is float else self._show((*path, index), item)
                for index, item in enumerate(value)
            ]
            if kind is tuple:
                return tuple(items)
            value = FrozenList(items)
        elif kind is np.ndarray:
            value = value.view(FrozenArray)
            value.flags.writeable = False
        elif issubclass(kind, View):
            _set(value, "_slot", self.slot)
            if self.slot.started and not self.slot.running:
                episode = -1  # over already
        else:
            return value
        _set(value, "_episode", None if getattr(kind, "_outlasts_episodes", False) else episode)
        _set(value, "_host", self)
        _set(value, "_path", path)
        _set(value, "_stock", None)
        self.shown.append(value)
        if self.deputy is not None and issubclass(kind, View):
            self.deputy.adopt(value)
        return value
