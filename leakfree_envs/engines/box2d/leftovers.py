"""Makes harmless the bodies and joints that an env still holds once its scope has destroyed them.

Nearly every Box2D env starts its reset with a `_destroy()` of the last episode's, and pybox2d
would follow their pointers into freed memory.
"""

import weakref
from typing import Any, NoReturn

from Box2D import b2World


class Destroyed:
    """What such a body or joint turns into. It keeps its hash, and the env's own attributes."""

    _hash: int
    _kind: type

    def __hash__(self) -> int:
        return self._hash

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__") or name == "this":
            raise AttributeError(name)
        raise _refusal(name)

    def __setattr__(self, name: str, value: object) -> None:
        if name != "userData" and hasattr(self._kind, name):  # a `_destroy()` may clear that one
            raise _refusal(name)
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return "<a body or joint that the scope has destroyed>"


def _refusal(name: str) -> ReferenceError:
    return ReferenceError(
        f"cannot use {name}: the scope has destroyed this body or joint along with its world, as "
        "PooledEnv's reset() and close() do. Copy what you need first, as in tuple(body.position)"
    )


class TrackingWorld(b2World):  # type: ignore[misc]
    """A `b2World` in which it does nothing to destroy what a scope has destroyed already."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._made: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._is_emptied = False

    # Each of pybox2d's Create methods ends in one of these two.
    def _b2World__CreateBody(self, definition: Any) -> Any:
        return self._track(super()._b2World__CreateBody(definition))

    def _b2World__CreateJoint(self, definition: Any) -> Any:
        return self._track(super()._b2World__CreateJoint(definition))

    def DestroyBody(self, body: Any) -> None:
        if not (self._is_emptied or isinstance(body, Destroyed)):
            super().DestroyBody(body)

    def DestroyJoint(self, joint: Any) -> None:
        if not (self._is_emptied or isinstance(joint, Destroyed)):
            super().DestroyJoint(joint)

    def _track(self, proxy: Any) -> Any:
        if proxy is not None:  # as it is while the world is locked
            self._made[id(proxy)], self._is_emptied = proxy, False
        return proxy

    def _disarm_proxies(self) -> None:
        self._is_emptied = True
        for proxy in list(self._made.values()):
            vars(proxy).update(_hash=hash(proxy), _kind=type(proxy))  # the hash is its address
            del vars(proxy)["this"]
            proxy.__class__ = Destroyed
        self._made.clear()
