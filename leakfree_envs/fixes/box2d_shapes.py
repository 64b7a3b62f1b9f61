"""Free the shapes that are given to fixture definitions.

`definition.shape = shape` stores a bare pointer and makes SWIG disown the shape, so that nothing
ever frees it. Every route to a fixture goes through that setter. We hand the shape back to its
Python object, and have the definition hold that object.

Programs lean on the leak without knowing it, so a shape is freed only where we know of every
pointer to it:

- `definition.shape` returns the owner itself, and vectors such as `circle.pos`, which point into
  the shape, hold the owner too.
- A distance proxy is copied by value with a pointer inside, so its shape is left as it was.
- So is a shape given to a definition that `copy.copy` has made a second name for.
- So is any shape that was ever within reach of the unmended getters: one made before the fix,
  or still alive when it is undone.
"""

import functools
import sys
import weakref
from types import ModuleType
from typing import Any

from leakfree_envs.fixes.fix import Edits, require

_INNER_VECTORS = {
    "b2CircleShape": ("pos",),
    "b2EdgeShape": ("vertex0", "vertex1", "vertex2", "vertex3"),
    "b2ChainShape": ("m_prevVertex", "m_nextVertex"),
    "b2PolygonShape": ("centroid",),
}
_HELD = "_leakfree_shape"


class _Ledger:
    """The shapes that are safe to free, by address, each with the proxy that made it."""

    def __init__(self) -> None:
        self._owners: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._lent: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def add(self, shape: Any) -> None:
        self._owners[int(shape.this)] = shape

    def take_back(self, shape: Any) -> None:
        address = int(shape.this)
        if address in self._owners and self._owners[address] is shape:
            self._lent[address] = shape
            shape.thisown = True

    def give_up(self, shape: Any) -> None:
        """Leave the shape as unmended Box2D would have."""
        address = int(shape.this)
        self._owners.pop(address, None)
        if (lent := self._lent.pop(address, None)) is not None:
            lent.thisown = False

    def give_up_all(self) -> None:
        for shape in list(self._lent.values()):
            self.give_up(shape)


def free_lent_shapes(box2d: ModuleType, edits: Edits) -> None:
    require(box2d, "b2FixtureDef", "b2DistanceProxy", *_INNER_VECTORS)
    require(box2d.b2FixtureDef, "shape", "thisown")
    require(box2d.b2DistanceProxy, "Set")
    ledger = _Ledger()
    edits.on_undo(ledger.give_up_all)

    for name, vectors in _INNER_VECTORS.items():
        shape_type = getattr(box2d, name)
        require(shape_type, "thisown", *vectors)
        edits.set(shape_type, "__init__", _entering(ledger, shape_type.__init__))
        for vector in vectors:
            edits.set(shape_type, vector, _holding_its_shape(getattr(shape_type, vector)))

    edits.set(box2d.b2FixtureDef, "shape", _owning(ledger, box2d.b2FixtureDef.shape))

    point_at = box2d.b2DistanceProxy.Set

    def point_at_for_good(self: Any, shape: Any, index: int) -> None:
        point_at(self, shape, index)
        ledger.give_up(shape)

    edits.set(box2d.b2DistanceProxy, "Set", point_at_for_good)


def _entering(ledger: _Ledger, stock_init: Any) -> Any:
    @functools.wraps(stock_init)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        stock_init(self, *args, **kwargs)
        ledger.add(self)

    return __init__


def _holding_its_shape(stock: Any) -> property:
    def get(shape: Any) -> Any:
        vector = stock.fget(shape)
        vars(vector)[_HELD] = shape
        return vector

    return property(get, stock.fset, doc=stock.__doc__)


def _owning(ledger: _Ledger, stock: Any) -> property:
    def get(definition: Any) -> Any:
        shape, held = stock.fget(definition), vars(definition).get(_HELD)
        # They differ if the shape was replaced while the fix was off, or through a copy.
        return held if shape is not None and shape == held else shape

    def set_(definition: Any, shape: Any) -> None:
        owned = getattr(shape, "thisown", False)
        stock.fset(definition, shape)
        if owned and not _has_copies(definition):
            ledger.take_back(shape)
        vars(definition)[_HELD] = shape

    return property(get, set_, doc=stock.__doc__)


def _has_copies(definition: Any) -> bool:
    # One reference to the native pointer is the definition's, and one is this argument.
    return sys.getrefcount(vars(definition)["this"]) > 2
