"""Gymnasium: the track that CarRacing's close() keeps, and the frames that RecordVideo saved."""

import functools
import sys
from typing import Any

from leakfree_envs.fixes.fix import Edits, Fix, require

_CAR_RACING = "gymnasium.envs.box2d.car_racing"
_RENDERING = "gymnasium.wrappers.rendering"


def _mend_car_racing(edits: Edits) -> None:
    """close() destroys no bodies, and each one is its own userData."""
    module = sys.modules[_CAR_RACING]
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


def _mend_record_video(edits: Edits) -> None:
    """MoviePy's clip refers to itself, so its list of frames waits for a full collection."""
    module = sys.modules[_RENDERING]
    require(module, "RecordVideo")
    require(module.RecordVideo, "stop_recording")
    stock_stop = module.RecordVideo.stop_recording

    @functools.wraps(stock_stop)
    def stop_recording(self: Any) -> None:
        # The clip gets a list of its own, since the program may hold the wrapper's.
        frames = self.recorded_frames = list(self.recorded_frames)
        stock_stop(self)
        frames.clear()

    edits.set(module.RecordVideo, "stop_recording", stop_recording)


FIX = Fix(
    versions={"gymnasium": ("1.0", "1.1", "1.2", "1.3", "1.4")},
    mends={_CAR_RACING: _mend_car_racing, _RENDERING: _mend_record_video},
)
