"""What the program holds in place of a stock env's bodies, vectors and lists.

Each knows only its path from the env, so it goes on working once the stock env has taken over.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from leakfree_envs.fixes.replacing.replacement import Call, Path, Replacement, follow

# pybox2d gives these as references into the body, which move with it and can be written through.
_LIVE_VECTORS = ("position", "linearVelocity", "worldCenter", "localCenter")
_PLAIN = (type(None), int, float, str, np.generic)


def read(replacement: Replacement, path: Path) -> Any:
    """What stock has at `path`."""
    if not replacement.handed_over:
        try:
            value = follow(replacement.active, path)
        except Exception:
            replacement.hand_over(f"the program asked for {written(path)}")
        else:
            return _shown(replacement, path, value)
    return follow(replacement.active, path)


def written(path: Path) -> str:
    return "".join(f".{step}" if isinstance(step, str) else "[…]" for step in path)[1:]


def _shown(replacement: Replacement, path: Path, value: Any) -> Any:
    if isinstance(value, _PLAIN) or path == ("state",):
        return value
    if _is_vector(value):
        return Vector(replacement, path) if path[-1] in _LIVE_VECTORS else _b2vec2(value)
    if path[-1] == "tiles":
        return {_part(replacement, ("road", tile.idx)) for tile in value}
    if isinstance(value, np.ndarray):
        frozen = value.view()
        frozen.flags.writeable = False  # a write would show at another moment than in stock
        return frozen
    if isinstance(value, tuple) and isinstance(path[-1], int):
        return tuple(_shown(replacement, (*path, i), item) for i, item in enumerate(value))
    if isinstance(value, list | tuple):
        if path not in replacement.shown:  # none of them changes during an episode
            shown = List(_shown(replacement, (*path, i), item) for i, item in enumerate(value))
            shown._replacement, shown._path = replacement, path
            replacement.shown[path] = shown
        return replacement.shown[path]
    if inspect.isroutine(value):
        return functools.partial(_call, replacement, path)
    return _part(replacement, path)


def _part(replacement: Replacement, path: Path) -> Any:
    return replacement.shown.setdefault(path, Part(replacement, path))


def _call(replacement: Replacement, path: Path, /, *args: Any, **kwargs: Any) -> Any:
    call = Call(path[:-1], str(path[-1]), tuple(map(_value_of, args)), kwargs)
    result = replacement.attempt(call, f"called {written(path)}")
    return _b2vec2(result) if _is_vector(result) else result


def _value_of(argument: Any) -> Any:
    return tuple(argument) if _is_vector(argument) else argument


def _is_vector(value: Any) -> bool:
    return type(value) is Vector or hasattr(type(value), "lengthSquared")


def _b2vec2(value: Any) -> Any:
    import Box2D

    return Box2D.b2Vec2(*value)


class _Proxy:
    __slots__ = ("_path", "_replacement")
    _path: Path
    _replacement: Replacement

    def __init__(self, replacement: Replacement, path: Path) -> None:
        object.__setattr__(self, "_replacement", replacement)
        object.__setattr__(self, "_path", path)


class Part(_Proxy):
    """A body, a joint, a fixture, the car or the world."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        replacement = self._replacement
        is_stock = name in replacement.task.part_attributes and not name.startswith("__")
        if not (is_stock or replacement.handed_over):
            raise AttributeError(f"{written(self._path)} has no attribute {name!r}")
        return read(replacement, (*self._path, name))

    def __setattr__(self, name: str, value: Any) -> None:
        replacement, what = self._replacement, f"set {written((*self._path, name))}"
        if name not in _SETTABLE:
            replacement.hand_over(f"the program {what}")
        replacement.attempt(Call(self._path, "__setattr__", (name, _value_of(value))), what)

    def __eq__(self, other: object) -> bool:
        if type(other) is Part:
            return (self._replacement, self._path) == (other._replacement, other._path)
        replacement = self._replacement
        return replacement.handed_over and bool(follow(replacement.active, self._path) == other)

    def __hash__(self) -> int:
        return hash(self._path)

    def __reduce_ex__(self, protocol: Any) -> Any:
        raise TypeError(f"cannot pickle or copy {written(self._path)}, which lives in Box2D")

    def __repr__(self) -> str:
        return f"<{self._replacement.task.name}.{written(self._path)}>"

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        import Box2D

        kinds = {
            "world": Box2D.b2World,
            "joint joints": Box2D.b2RevoluteJoint,
            "fixtures": Box2D.b2Fixture,
            "lander moon hull legs wheels road terrain": Box2D.b2Body,
        }
        name = [step for step in self._path if isinstance(step, str)][-1]
        return next((kind for names, kind in kinds.items() if name in names.split()), Part)


# What our views take with the same effect as Box2D's objects.
_SETTABLE = frozenset(
    "position angle linearVelocity angularVelocity linearDamping angularDamping "  # noqa: SIM905
    "awake ground_contact density friction road_friction motorSpeed maxMotorTorque gravity".split()
)


class Vector(_Proxy):
    """A `b2Vec2` inside a body."""

    __slots__ = ()

    def _apply(self, operation: Callable[[Any], Any]) -> Any:
        replacement, path = self._replacement, self._path
        try:
            vector = _b2vec2(follow(replacement.active, path))
        except Exception:
            replacement.hand_over(f"the program asked for {written(path)}")
        if replacement.handed_over:
            return operation(follow(replacement.active, path))
        before = (vector.x, vector.y)
        result = operation(vector)
        if (after := (vector.x, vector.y)) != before:
            what = f"changed {written(path)} in place"
            if path[-1] == "linearVelocity" and follow(replacement.active, path[:-1]).awake:
                replacement.attempt(Call(path[:-1], "__setattr__", (path[-1], after)), what)
            else:  # such a write neither wakes a body nor moves its centre, as setting would
                follow(replacement.hand_over(f"the program {what}"), path).Set(*after)
        return self if result is vector else result

    def __getattr__(self, name: str) -> Any:
        kind = self.__class__
        if name.startswith(("__", "this")) or not hasattr(kind, name):
            raise AttributeError(f"'b2Vec2' object has no attribute {name!r}")
        if callable(getattr(kind, name)):
            return functools.partial(_vector_method(name), self)
        return self._apply(lambda vector: getattr(vector, name))

    def __setattr__(self, name: str, value: Any) -> None:
        self._apply(lambda vector: setattr(vector, name, value))

    def __iter__(self) -> Any:
        return iter(self._apply(lambda vector: (vector.x, vector.y)))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__class__, tuple(self)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        import Box2D

        return Box2D.b2Vec2


def _vector_method(name: str) -> Callable[..., Any]:
    def method(self: Vector, *args: Any) -> Any:
        plain = [_b2vec2(argument) if type(argument) is Vector else argument for argument in args]
        return self._apply(lambda vector: getattr(vector, name, _unsupported)(*plain))

    return method


def _unsupported(*args: Any) -> Any:
    return NotImplemented


class List(list[Any]):
    """A copy of one of the env's lists. Changing it is more than ours can follow."""

    _replacement: Replacement
    _path: Path

    def __reduce_ex__(self, protocol: Any) -> Any:
        return list, (list(self),)


def _list_method(name: str) -> Callable[..., Any]:
    def method(self: List, *args: Any, **kwargs: Any) -> Any:
        replacement, path = self._replacement, self._path
        # One kept from an earlier episode is the program's own, as in stock.
        if replacement.shown.get(path) is self:
            stock = replacement.hand_over(f"the program changed {written(path)}")
            getattr(follow(stock, path), name)(*args, **kwargs)
        return getattr(list, name)(self, *args, **kwargs)

    return method


_OPERATORS = "add sub mul truediv"
for _name in [
    *("len", "getitem", "setitem", "bool", "eq", "ne", "neg", "repr"),
    *(prefix + name for name in _OPERATORS.split() for prefix in ("", "r", "i")),
]:
    setattr(Vector, f"__{_name}__", _vector_method(f"__{_name}__"))
for _name in (
    *("append", "extend", "insert", "remove", "pop", "clear", "sort", "reverse"),
    *("__setitem__", "__delitem__", "__iadd__", "__imul__"),
):
    setattr(List, _name, _list_method(_name))
