"""Gymnasium's Box2D modules, and what a program has changed in them."""

import base64
import contextlib
import copy
import dataclasses
import functools
import hashlib
import importlib.metadata
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from leakfree_envs.fixes.fix import Edits, UnrecognisedLibrary
from leakfree_envs.fixes.gymnasium import FIX

PACKAGE = "gymnasium.envs.box2d"
_OUR_FOLDER = str(Path(__file__).parents[2])
_ABSENT = object()


class Namespaces:
    """What some modules and their classes held at one moment."""

    def __init__(self, modules: list[ModuleType]) -> None:
        classes = [
            value
            for module in modules
            for value in vars(module).values()
            if inspect.isclass(value) and value.__module__ == module.__name__
        ]
        self._held: list[tuple[Any, dict[str, Any]]] = [
            (owner, {name: _copied(value) for name, value in vars(owner).items()})
            for owner in (*modules, *classes)
        ]
        self._now = [vars(owner) for owner, _ in self._held]  # views, which follow any change
        self._then = [held for _, held in self._held]

    def still_current(self) -> bool:
        """Quick enough for every step."""
        try:
            return self._now == self._then
        except ValueError:  # a constant has become an array
            return False

    def changes(self) -> list[tuple[Any, str]]:
        """The owner and name of all that is different now, and could matter to an episode."""
        return [
            (owner, name)
            for owner, held in self._held
            for name in dict.fromkeys([*held, *vars(owner)])
            if _matters(owner, name, held.get(name, _ABSENT), vars(owner).get(name, _ABSENT))
        ]

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """Put the old values back for the length of a block."""
        held = dict(self._held)
        edits = Edits()
        try:
            for owner, name in self.changes():
                if name in held[owner]:
                    edits.set(owner, name, held[owner][name])
            yield
        finally:
            edits.undo()


@dataclasses.dataclass
class Task:
    """One of Gymnasium's classes.

    Attributes:
        modules: Those in Gymnasium's package that its episodes depend on, its own first.
        settings: Attributes that a program can set on ours, with the same effect as on stock.
        kept: Other attributes that last from one episode to the next.
    """

    name: str
    modules: tuple[str, ...]
    settings: frozenset[str]
    kept: frozenset[str] = frozenset()

    def remember_as_imported(self) -> None:
        self.as_imported = self._latest = Namespaces(self._modules())
        self._definitions = self._read_definitions()

    def namespaces(self) -> Namespaces:
        if not self._latest.still_current():
            self._latest = Namespaces(self._modules())
        return self._latest

    def changed_definition(self) -> str | None:
        """The name of a module's `b2FixtureDef` that has been changed in place."""
        now = self._read_definitions()
        return next((name for name in now if now[name] != self._definitions.get(name)), None)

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
        names: tuple[str, ...] = getattr(self._modules()[0], self.name).__init__.__code__.co_names
        return names

    @functools.cached_property
    def env_attributes(self) -> frozenset[str]:
        """Every name that the stock env can come to have."""
        source = inspect.getsource(getattr(self._modules()[0], self.name))
        return frozenset(re.findall(r"(?:self\.|def )(\w+)", source))

    @functools.cached_property
    def part_attributes(self) -> frozenset[str]:
        """Every name that one of its bodies, joints or other parts can come to have."""
        import Box2D

        source = "".join(file.read_text("utf-8") for file in self._files())
        classes = (Box2D.b2World, Box2D.b2Body, Box2D.b2Fixture, Box2D.b2RevoluteJoint)
        names = [name for cls in classes for name in dir(cls)]
        return frozenset(["this", *names, *re.findall(r"(?:\.|def )(\w+)", source)])

    def _modules(self) -> list[ModuleType]:
        return [sys.modules[f"{PACKAGE}.{name}"] for name in self.modules]

    def _files(self) -> list[Path]:
        return [Path(inspect.getfile(module)) for module in self._modules()]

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


def _task(name: str, modules: str, settings: str, kept: str = "") -> tuple[str, Task]:
    task = Task(name, tuple(modules.split()), frozenset(settings.split()), frozenset(kept.split()))
    return f"{PACKAGE}.{task.modules[0]}:{name}", task


TASKS = dict(
    [
        _task(
            "LunarLander",
            "lunar_lander",
            "gravity enable_wind wind_power turbulence_power wind_idx torque_idx helipad_y "
            "game_over prev_shaping",
        ),
        _task("BipedalWalker", "bipedal_walker", "hardcore game_over prev_shaping"),
        _task(
            "CarRacing",
            "car_racing car_dynamics",
            "verbose reward prev_reward t tile_visited_count new_lap",
            kept="road_color bg_color grass_color",
        ),
    ]
)


def _copied(value: Any) -> Any:
    return copy.deepcopy(value) if isinstance(value, list) else value


def _matters(owner: Any, name: str, then: Any, now: Any) -> bool:
    if name in ("metadata", "__warningregistry__", "__slotnames__", "__annotations__", "__doc__"):
        return False
    if then is _ABSENT and inspect.ismodule(owner):  # new, and so unused, unless it hides a builtin
        return name in vars(sys.modules["builtins"])
    then, now = _without_our_fixes(then), _without_our_fixes(now)
    if isinstance(then, int | float) and isinstance(now, int | float):
        return then != now
    return now is not then and not (isinstance(now, list) and repr(now) == repr(then))


def _without_our_fixes(value: Any) -> Any:
    while inspect.isfunction(value) and value.__code__.co_filename.startswith(_OUR_FOLDER):
        value = getattr(value, "__wrapped__", _ABSENT)
    return value
