"""Release the userData of whatever Box2D destroys, once no listener can read it any more.

The binding drops its reference only for the very object named in a Destroy call, and does so
before the listeners run. A destroyed body's fixtures and joints keep theirs for good, and so does
everything in a dropped world.
"""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from leakfree_envs.fixes.fix import Edits, require

# The userData of what a running Destroy call is about to free, by address. It has to leave its
# holder before the call, yet listeners may read and set it during the call.
_parked: dict[int, object] = {}


def release_after_destroying(box2d: ModuleType, edits: Edits) -> None:
    require(box2d, "b2World", "b2Body", "b2Fixture", "b2Joint")
    require(box2d.b2World, "DestroyBody")
    require(box2d.b2Body, "DestroyFixture", "fixtures", "joints")
    for holder_type in (box2d.b2Body, box2d.b2Fixture, box2d.b2Joint):
        require(holder_type, "userData", "ClearUserData")
        edits.set(holder_type, "userData", _seeing_parked(holder_type.userData))
    stock_destroy_body = box2d.b2World.DestroyBody
    stock_destroy_fixture = box2d.b2Body.DestroyFixture

    # An argument of the wrong type goes on to Box2D, which refuses it in its own words.
    def destroy_body(self: Any, body: Any) -> None:
        valid = isinstance(body, box2d.b2Body)
        _destroy(lambda: stock_destroy_body(self, body), lambda: _with_parts(body) if valid else [])

    def destroy_fixture(self: Any, fixture: Any) -> None:
        holders = [fixture] if isinstance(fixture, box2d.b2Fixture) else []
        _destroy(lambda: stock_destroy_fixture(self, fixture), lambda: holders)

    edits.set(box2d.b2World, "DestroyBody", destroy_body)
    edits.set(box2d.b2Body, "DestroyFixture", destroy_fixture)


def release_with_world(box2d: ModuleType, edits: Edits) -> None:
    require(box2d.b2World, "bodies", "joints")
    require(box2d.b2Body, "userData", "ClearUserData")
    stock_init = box2d.b2World.__init__

    @functools.wraps(stock_init)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        stock_init(self, *args, **kwargs)
        self._leakfree_sweeper = _Sweeper(box2d.b2World, self.this)

    edits.set(box2d.b2World, "__init__", __init__)


class _Sweeper:
    """Empties a world's userData as the world goes, and keeps it allocated until then.

    A `__del__` on the world would not do: `body.world` and `copy.copy(world)` make further
    proxies that die while the world lives, and a subclass may have a `__del__` of its own.
    """

    def __init__(self, world_type: Any, pointer: object) -> None:
        self._world: Any = world_type.__new__(world_type)
        self._world.this = pointer

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        if is_finalizing():
            return
        bodies = self._world.bodies
        fixtures = [fixture for body in bodies for fixture in body.fixtures]
        holders = [*bodies, *fixtures, *self._world.joints]
        # Held until the walk is over, since releasing one can run code that destroys a body.
        released = [holder.userData for holder in holders]
        for holder in holders:
            holder.ClearUserData()
        del released


def _destroy(destroy: Callable[[], None], holders: Callable[[], list[Any]]) -> None:
    """Call `destroy` with the userData of its `holders` parked, and release that afterwards."""
    addresses = [_park(holder) for holder in holders() if int(holder.this) not in _parked]
    try:
        destroy()
    except BaseException:
        # The world was locked or a listener raised, so the holders not yet reached live on.
        for holder in holders():
            if int(holder.this) in addresses:
                data = _parked.pop(int(holder.this))
                if data is not None:
                    holder.userData = data
        raise
    finally:
        # Held until all are out of the table, since releasing one can run any code.
        released = [_parked.pop(address, None) for address in addresses]
        del released


def _with_parts(body: Any) -> list[Any]:
    return [body, *body.fixtures, *(edge.joint for edge in body.joints)]


def _park(part: Any) -> int:
    address = int(part.this)
    _parked[address] = part.userData
    part.ClearUserData()
    return address


def _seeing_parked(stock: Any) -> property:
    def get(part: Any) -> object:
        if _parked and int(part.this) in _parked:
            return _parked[int(part.this)]
        return stock.fget(part)

    def set_(part: Any, value: object) -> None:
        if _parked and int(part.this) in _parked:
            _parked[int(part.this)] = value
        else:
            stock.fset(part, value)

    return property(get, set_, doc=stock.__doc__)
