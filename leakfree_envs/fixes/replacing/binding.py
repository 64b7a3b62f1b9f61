"""Ties what a program holds of our env to the objects of the stock env that has taken over."""

import contextlib
import sys
from typing import Any

import numpy as np

from leakfree_envs.fixes.replacing.journal import follow

_set = object.__setattr__


class Forwarder:
    """The host of what is bound. It leads to no env, as Box2D's userData would keep that alive."""

    @property
    def vector(self) -> Any:
        return sys.modules["Box2D"].b2Vec2

    def hash_of(self, view: Any) -> int:
        return hash(view._stock)

    def missing(self, view: Any, name: str, refusal: Exception) -> Any:
        return getattr(view._stock, name)

    def call(self, shown: Any, name: str, ours: Any, args: Any, kwargs: Any) -> Any:
        if shown._stock is shown:
            return None
        # Its class's method: the program may be calling ours from the one that it put in its place.
        return getattr(type(shown._stock), name)(shown._stock, *args, **kwargs)


FORWARDER = Forwarder()


def bind(shown: list[Any], env: Any) -> None:
    """Each then passes everything on, and takes its object's place, so that `is` still holds."""
    for each in shown:
        _set(each, "_episode", -1)  # from now on it asks its host
        with contextlib.suppress(AttributeError, LookupError, TypeError):  # stock has none yet
            _set(each, "_stock", follow(env, each._path))
        if each._stock is not None:
            _set(each, "_host", FORWARDER)
    places = {}
    for each in shown:
        is_object = bool(getattr(each, "_stands_for", None))
        if is_object or type(each._stock) in (list, set, np.ndarray):
            places[id(each._stock)] = each
        if type(each._stock) is np.ndarray:  # it takes stock's values, and is then an ordinary one
            each._host, each.flags.writeable = None, True
            each[...], each._stock = each._stock, np.asarray(each)
    places.pop(id(None), None)
    _substitute_within(env, places, set())


def _substitute_within(holder: Any, places: dict[int, Any], seen: set[int]) -> None:
    if id(holder) in seen:
        return
    seen.add(id(holder))

    def substitute(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(substitute, value))
        _substitute_within(value, places, seen)
        ours = places.get(id(value), value)
        if ours is not value and type(value) is list:  # it becomes stock's, and an ordinary one
            list.__setitem__(ours, slice(None), value)
            ours._stock, ours._host = ours, None
        return ours

    if type(holder) is list:
        holder[:] = map(substitute, list(holder))
    elif type(holder) is set:
        items = list(map(substitute, list(holder)))
        holder.clear()
        holder.update(items)
    elif getattr(type(holder), "__module__", "").startswith(("Box2D", "gymnasium.envs.box2d")):
        stored = getattr(holder, "__dict__", {})
        stored.update({name: substitute(value) for name, value in list(stored.items())})
        if getattr(holder, "userData", None) is holder and id(holder) in places:
            _set(holder, "userData", places[id(holder)])
