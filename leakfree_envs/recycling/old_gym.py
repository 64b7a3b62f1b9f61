"""A lone recycled env of the old gym, in the worker and in the trainer.

Calls and results keep the form that the caller and the env gave them. On the way between, they
have Gymnasium's, with None for a reset's info or a step's `truncated` that the env didn't give.
"""

import sys
import weakref
from typing import Any

from leakfree_envs.recycling.hosts import MIRRORED, Host
from leakfree_envs.recycling.packing import Flat, flatten, unflatten
from leakfree_envs.recycling.remote import RemoteEnv, callers_own
from leakfree_envs.wrapping import is_old_gym

IS_OLD_GYM = "is of the old gym"  # in a description

_REUSED_WORLD = (
    "is a Box2D world that is used for every episode, and orders contacts by its history, so a new"
    " worker's episodes can differ slightly unless each reset makes a new world"
)


class EitherHost(Host):
    """Of an env of Gymnasium or of the old gym."""

    def reset(self, seed: int | None, options: Any, entropy: int, room: float) -> Any:
        worlds = self._box2d_worlds() if self._is_old else {}
        result = super().reset(seed, options, entropy, room)
        for name, world in worlds.items():
            if world() is vars(self._state.layers[-1]).get(name, self):
                self._state.note_native(f"env.{name}", _REUSED_WORLD)
        return result

    def step(self, action: Flat) -> Any:
        if not self._is_old:
            return super().step(action)
        outcome = self._env.step(unflatten(action))
        if len(outcome) == 4:
            outcome = (*outcome[:3], None, outcome[3])
        observation, reward, terminated, truncated, info = outcome
        if terminated or truncated:
            self._end_episode()
        return flatten(observation), reward, terminated, truncated, info

    def _box2d_worlds(self) -> dict[str, weakref.ref[Any]]:
        """Weakly, so that a reset frees one when it would have."""
        kind = getattr(sys.modules.get("Box2D"), "b2World", ())
        held = vars(self._state.layers[-1]).items()
        return {name: weakref.ref(value) for name, value in held if isinstance(value, kind)}

    def _description(self) -> dict[str, Any]:
        if not self._is_old:
            return super()._description()
        found = {name: getattr(self._env, name) for name in MIRRORED if hasattr(self._env, name)}
        return {**found, IS_OLD_GYM: True}

    def _check_kind(self) -> None:
        self._is_old = is_old_gym(self._env)
        if not self._is_old:
            super()._check_kind()


class OldGymCalls:
    """What differs in the twin of `Recycled`."""

    _Recycled__remote: RemoteEnv
    _Recycled__reset: Any
    # As the latest step had it, or before any step, as the reset suggests. A lost one needs it.
    _Recycled__gives_five: bool | None = None

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        seed = None if kwargs.get("seed") is None else kwargs.pop("seed")
        others = {"args": args, "kwargs": kwargs} if args or kwargs else None
        observation, info = self._Recycled__reset(seed, others)
        if self._Recycled__gives_five is None:
            self._Recycled__gives_five = info is not None and "return_info" not in kwargs
        return observation if info is None else (observation, info)

    def step(self, action: Any) -> Any:
        remote = self._Recycled__remote
        observation, reward, done, truncated, info = remote.run(remote.supervisor.step(action))
        if not remote.supervisor.has_reported_a_loss:
            self._Recycled__gives_five = truncated is not None
        if self._Recycled__gives_five:
            return callers_own(observation), reward, done, truncated, info
        if truncated:
            done, info = True, {**info, "TimeLimit.truncated": True}
        return callers_own(observation), reward, done, info

    def render(self, *args: Any, **kwargs: Any) -> Any:
        return self._Recycled__remote.request("render", args, kwargs)

    # `gym.Env` has defaults for these, which would hide the real env's.
    seed = property(lambda self: self._Recycled__remote.get("seed"))
    reward_range = property(lambda self: self._Recycled__remote.get("reward_range"))
