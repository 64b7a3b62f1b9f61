"""The Gymnasium wrapper."""

import functools
import math
import os
import warnings
from collections.abc import Callable
from typing import Any, SupportsFloat, TypeVar

import gymnasium as gym

from leakfree_envs.diagnosis.monitor.alarm import Alarm
from leakfree_envs.diagnosis.monitor.ledger import KINDS, Ledger, complain
from leakfree_envs.stored_names import public
from leakfree_envs.units import parse_size
from leakfree_envs.wrapping import OldGymTwin, wrap

ObsType = TypeVar("ObsType")
ActType = TypeVar("ActType")
T = TypeVar("T")

_USUAL_EPISODE_STEPS = 1000
_SPACES = ("observation_space", "action_space")


@public("leakfree_envs")
class MemoryMonitor(
    gym.Wrapper[ObsType, ActType, ObsType, ActType], gym.utils.RecordConstructorArgs
):
    """Splits this process's growth between `reset`, `step`, `render` and outside the env.

    The last `info` of each episode gains `memory/rss`, and the bytes grown since the first reset
    as `memory/reset`, `memory/step`, `memory/render` and `memory/outside`. What the env returns
    and its caller keeps is growth outside the env. Steady growth gets one `RuntimeWarning`.

    Args:
        env: Any environment that runs in this process. Around the old gym's, this is one too.
        warn_above: Growth under this size is never warned of. With None, none is.
    """

    _old_gym_twin = OldGymTwin()

    def __init__(
        self, env: gym.Env[ObsType, ActType], warn_above: str | int | None = "10MB"
    ) -> None:
        wrap(self, env, warn_above=warn_above)
        self._threshold = None if warn_above is None else max(parse_size(warn_above), 1)
        self._ledger: Ledger | None = None
        self._alarm: Alarm | None = None

    @property
    def memory_growth(self) -> dict[str, int]:
        """Bytes grown since the first reset, under "reset", "step", "render" and "outside"."""
        if self._ledger is None:
            return dict.fromkeys((*KINDS, "outside"), 0)
        self._ledger.refresh()
        return self._ledger.growth()

    def reset(self, *args: Any, **kwargs: Any) -> tuple[ObsType, dict[str, Any]]:
        call = functools.partial(self.env.reset, *args, **kwargs)
        if (ledger := self._ledger) is not None:
            result = self._account_for("reset", call)
            ledger.after_reset()
        else:
            result = call()  # what the first reset loads is no growth
            self._open()
        return result

    def step(self, action: ActType) -> tuple[ObsType, SupportsFloat, bool, bool, dict[str, Any]]:
        ledger = self._ledger or self._open()
        if ledger is None:
            return self.env.step(action)
        account = ledger.accounts["step"]
        is_watched = ledger.followed or ledger.episodes.current
        if account.calls + 1 < account.next_sample and not is_watched:  # nearly every step
            account.calls += 1
            result = self.env.step(action)
        else:
            result = self._account_for("step", functools.partial(self.env.step, action))
        try:
            if result[2] or result[-2]:  # the old gym's steps may have only one flag
                return (*result[:-1], {**result[-1], **ledger.figures()})
        except Exception as error:
            complain(error)
        return result

    def render(self, *args: Any, **kwargs: Any) -> Any:
        return self._account_for("render", functools.partial(self.env.render, *args, **kwargs))

    def close(self) -> None:
        self._close_books()
        self.env.close()

    def __getstate__(self) -> dict[str, Any]:
        # Readings mean nothing in another process, so a copy starts afresh.
        return {**self.__dict__, "_ledger": None, "_alarm": None}

    def _account_for(self, kind: str, call: Callable[[], T]) -> T:
        if (ledger := self._ledger or self._open()) is None:
            return call()
        account = ledger.accounts[kind]
        account.calls += 1
        if not ledger.wants(kind):
            return ledger.follow(account, call) if ledger.followed else call()
        if ledger.gauge.pid != os.getpid():  # forked
            self._close_books()
            self._ledger = None
            self._open()
            return call()
        result = ledger.measure(kind, call)
        try:
            warning = self._alarm and self._alarm.check(kind == "reset")
        except Exception as error:
            complain(error)
        else:
            if warning:
                warnings.warn(warning, RuntimeWarning, stacklevel=3)
        return result

    def _open(self) -> Ledger | None:
        try:
            sizes = [
                math.prod(space.shape) * space.dtype.itemsize
                for space in (getattr(self, name, None) for name in _SPACES)
                if space is not None and space.shape is not None and space.dtype is not None
            ]
            spec = self.env.spec
            name = spec.id if spec else type(self.unwrapped).__name__
            self._ledger = Ledger(name, sizes, self._threshold)
        except Exception as error:
            complain(error)
            return None
        if self._threshold is not None:
            limit = spec.max_episode_steps if spec else None
            self._alarm = Alarm(self._ledger, self._threshold, limit or _USUAL_EPISODE_STEPS)
        return self._ledger

    def _close_books(self) -> None:
        if self._ledger is not None:
            self._ledger.close()
        if self._alarm is not None:
            self._alarm.close()
