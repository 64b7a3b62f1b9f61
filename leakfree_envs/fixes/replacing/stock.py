"""Gymnasium's Box2D classes, and whether the program has left them as they were."""

import base64
import contextlib
import dataclasses
import functools
import hashlib
import importlib.metadata
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from leakfree_envs.fixes.fix import UnrecognisedLibrary
from leakfree_envs.fixes.gymnasium import FIX
from leakfree_envs.fixes.replacing.namespaces import Namespaces, with_classes
from leakfree_envs.fixes.replacing.notices import say_stock_runs

PACKAGE = "gymnasium.envs.box2d"
# Box2D's classes whose members a stock step uses. The rest are looked at on each reset.
_STEPPED = "b2World b2Body b2Fixture b2Joint b2RevoluteJoint b2Contact b2Vec2"


def _box2d() -> list[Any]:
    return with_classes([sys.modules["Box2D"], sys.modules["Box2D.Box2D"]])


@functools.cache
def box2d_as_imported() -> Namespaces:
    return Namespaces(_box2d())


def named(owner: Any, name: str) -> str:
    return f"{owner.__name__.rpartition('.')[2]}.{name}"


@dataclasses.dataclass
class Task:
    """One of Gymnasium's classes.

    Attributes:
        modules: Those in Gymnasium's package that its episodes depend on, its own first.
        always_differs: What our env does otherwise, whatever the program does.
        reward_type: That of stock's rewards, where it isn't that of ours.
    """

    name: str
    modules: tuple[str, ...]
    always_differs: str = ""
    reward_type: Any = None

    _making = 0  # how many of its envs `gym.make` is building

    def remember_as_imported(self) -> None:
        self._announce_other_ways_to_make()
        self._as_imported = Namespaces(with_classes(self._modules()))
        self._latest: Namespaces | None = None
        self._changed: tuple[Namespaces | None, dict[tuple[Any, str], Any]] = None, {}
        self._definitions = self._read_definitions()

    def namespaces(self) -> Namespaces:
        """Gymnasium's and Box2D's, as they are now."""
        if self._latest is None or not self._latest.still_current():
            own, box2d = with_classes(self._modules()), _box2d()
            stepped = [each for each in box2d if each.__name__ in _STEPPED.split()]
            self._latest = Namespaces(own + box2d, busy=own + stepped)
        return self._latest

    def changed_constants(self) -> dict[tuple[Any, str], Any]:
        """And functions: all that is not as it was imported, by its owner and name."""
        latest = self.namespaces()
        if self._changed[0] is not latest:
            changes = self._as_imported.changes() + box2d_as_imported().changes()
            self._changed = (
                latest,
                {(owner, name): vars(owner).get(name) for owner, name in changes},
            )
        return self._changed[1]

    def change_since_import(self) -> str | None:
        """The name of something that the program has changed, if it could import the class."""
        if not hasattr(self, "_as_imported"):
            return None
        changed = (named(*each) for each in self.changed_constants())
        return self.changed_definition() or next(changed, None)

    def differences(self, render_mode: str | None) -> list[str]:
        frames = "its rendered frames are nearly Gymnasium's, not identical"
        return list(filter(None, [self.always_differs, render_mode and frames]))

    @contextlib.contextmanager
    def making(self) -> Iterator[None]:
        self._making += 1
        try:
            yield
        finally:
            self._making -= 1

    def has_constant(self, name: str) -> bool:
        return any(name in vars(module) for module in self._modules())

    def class_named(self, name: str) -> type | None:
        modules = sys.modules["Box2D"], *self._modules()
        return next((vars(module)[name] for module in modules if name in vars(module)), None)

    def changed_definition(self) -> str | None:
        """The name of a module's `b2FixtureDef` that has been changed in place."""
        now = self._read_definitions()
        return next((name for name in now if now[name] != self._definitions.get(name)), None)

    @property
    def is_installed(self) -> bool:
        """Whether Gymnasium has its source, which may still lack a library."""
        return self._files()[0].exists()

    @functools.cached_property
    def reason_to_distrust(self) -> str | None:
        """Why the source itself may not be what our envs were tested against."""
        try:
            FIX.check_version()
        except UnrecognisedLibrary as reason:
            return str(reason)
        installed = importlib.metadata.files("gymnasium") or []
        hashes = {
            file.name: file.hash.value for file in installed if "box2d" in file.parts and file.hash
        }
        for file in self._files():
            digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_bytes()).digest())
            if hashes.get(file.name) != digest.decode().rstrip("="):
                return f"{file} is not the file that Gymnasium's wheel installs"
        return None

    @functools.cached_property
    def read_at_make(self) -> tuple[str, ...]:
        """Constants that the constructor reads, on which a later change has no effect."""
        constructor = inspect.unwrap(getattr(self._modules()[0], self.name).__init__)
        names: tuple[str, ...] = constructor.__code__.co_names
        return names

    @functools.cached_property
    def our_class(self) -> Any:
        return load_env_creator(f"leakfree_envs.envs.{self.modules[0]}:{self.name}")

    @functools.cached_property
    def env_attributes(self) -> frozenset[str]:
        """Every name that the stock env can come to have."""
        return frozenset(self.our_class._stock_names)

    @functools.cached_property
    def settings(self) -> frozenset[str]:
        """Those that can be set on ours."""
        return self.env_attributes.intersection(self.our_class._settable())

    def _announce_other_ways_to_make(self) -> None:
        stock_class = getattr(self._modules()[0], self.name)
        stock_init = stock_class.__init__

        @functools.wraps(stock_init)
        def __init__(env: Any, *args: Any, **kwargs: Any) -> None:
            if not self._making:
                say_stock_runs(self.name, "the program calls or subclasses that class itself")
            stock_init(env, *args, **kwargs)

        stock_class.__init__ = __init__

    def _modules(self) -> list[ModuleType]:
        return [sys.modules[f"{PACKAGE}.{name}"] for name in self.modules]

    def _files(self) -> list[Path]:
        folder = Path(gym.__file__).parent / "envs" / "box2d"
        return [folder / f"{name}.py" for name in self.modules]

    def _read_definitions(self) -> dict[str, Any]:
        return {
            name: (
                (value.density, value.friction, value.restitution, value.isSensor),
                (value.categoryBits, value.maskBits, value.groupIndex),
                getattr(value.shape, "vertices", None),
            )
            for name, value in vars(self._modules()[0]).items()
            if name.endswith("_FD") and hasattr(value, "maskBits")
        }


TASKS = {
    f"{PACKAGE}.{task.modules[0]}:{task.name}": task
    for task in (
        Task("LunarLander", ("lunar_lander",), reward_type=np.float64),
        Task(
            "BipedalWalker",
            ("bipedal_walker",),
            "each episode is that of a newly made env, where Gymnasium's later ones can depend on "
            "those before",
        ),
        Task(
            "CarRacing",
            ("car_racing", "car_dynamics"),
            "the pixels of its observations are nearly Gymnasium's, not identical",
        ),
    )
}
