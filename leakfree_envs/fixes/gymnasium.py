"""Gymnasium: CarRacing's close() destroys no bodies, and each one is its own userData."""

import functools
import sys
from typing import Any

from leakfree_envs.fixes.fix import Edits, Fix, require

_MODULE = "gymnasium.envs.box2d.car_racing"


def _mend(edits: Edits) -> None:
    module = sys.modules[_MODULE]
    require(module, "CarRacing")
    stock_close = module.CarRacing.close

    @functools.wraps(stock_close)
    def close(self: Any) -> None:
        try:
            _destroy_track_and_car(self)
        finally:
            stock_close(self)

    edits.set(module.CarRacing, "close", close)


def _destroy_track_and_car(env: Any) -> None:
    if not getattr(env, "road", None):
        return
    # Not env._destroy(): after Ctrl-C in a reset, `road` and `car` name bodies that are gone.
    # Proxies compare by address, so asking the world which are left reads none of them.
    named = set(env.road)
    if env.car is not None:
        named.update([env.car.hull, *env.car.wheels])
    env.road, env.car = [], None

    bodies = [body for body in env.world.bodies if body in named]
    # This mutes the contact listener. Detaching it would not be safe: box2d-py keeps one
    # listener for all worlds, and we might drop the last reference to another world's.
    for body in bodies:
        body.userData = None
    for body in bodies:
        env.world.DestroyBody(body)


FIX = Fix(module=_MODULE, versions={"gymnasium": ("1.0", "1.1", "1.2", "1.3", "1.4")}, mend=_mend)
