"""Worlds that a scope tears down."""

import operator
from collections.abc import Callable

from Box2D import b2Contact, b2ContactListener, b2World

from leakfree_envs.engines.box2d.leftovers import TrackingWorld
from leakfree_envs.pooling import Scope
from leakfree_envs.stored_names import public


@public("leakfree_envs.engines.box2d")
def new_world(scope: Scope, gravity: tuple[float, float] = (0.0, -10.0)) -> b2World:
    """A new `b2World` that is emptied when `scope` is released.

    Worlds are not pooled: a used one orders its contacts differently, and so gives other episodes.
    Once it is emptied, `DestroyBody` and `DestroyJoint` do nothing to what was in it.
    """
    world = TrackingWorld(gravity=gravity)
    scope.defer_always(world._disarm_proxies)
    return emptied_by(scope, world)


def emptied_by(scope: Scope, world: b2World) -> b2World:
    """`new_world` for code that keeps no body past its scope, and so needs none tracked."""
    # box2d-py keeps all worlds' listeners in one dictionary, where a second world's would replace
    # and free the first's. This gives the world its own, as box2d does.
    world._b2World__data = {}
    scope.defer_always(_tear_down, world)
    return world


def _tear_down(world: b2World) -> None:
    # Listeners first, or destroying a body calls them on a half-destroyed world.
    for listener in ("contactListener", "destructionListener", "contactFilter", "renderer"):
        if getattr(world, listener) is not None:
            setattr(world, listener, None)
    # Neither a dropped world nor DestroyBody lets go of all userData.
    for joint in world.joints:
        joint.ClearUserData()
    locked = world.locked  # an exception in a listener leaves it so, and it then refuses changes
    for body in world.bodies:
        for fixture in body.fixtures:
            fixture.ClearUserData()
        body.ClearUserData()
        if not locked:
            world.DestroyBody(body)


class ContactListener(b2ContactListener):  # type: ignore[misc]
    """Reports contacts as they begin and end, by the `hash()` of their two fixtures.

    A fixture's hash is its address, so state can live in plain dictionaries and not in userData.
    """

    # Box2D calls these for every touching pair on every step: a builtin is the cheapest no-op.
    PreSolve = PostSolve = staticmethod(operator.is_)

    def __init__(self, report: Callable[[int, int, bool], None]) -> None:
        super().__init__()
        self._report = report

    def BeginContact(self, contact: b2Contact) -> None:
        self._report(hash(contact.fixtureA), hash(contact.fixtureB), True)

    def EndContact(self, contact: b2Contact) -> None:
        self._report(hash(contact.fixtureA), hash(contact.fixtureB), False)
