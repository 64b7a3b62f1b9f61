"""The base class of environments that own native objects."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import gymnasium as gym

from leakfree_envs.pooling.scope import Scope
from leakfree_envs.stored_names import public

ObsType = TypeVar("ObsType")
ActType = TypeVar("ActType")


@public("leakfree_envs")
class PooledEnv(gym.Env[ObsType, ActType]):
    """A Gymnasium env with two scopes: one for the episode, one for the env's life.

    Call `super().reset(seed=seed)` first in `reset`, and `super().close()` in any `close`. If
    `reset` raises after that call, what it had acquired is released at once.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # One from another PooledEnv is guarded already, but a mixin's is not.
        owner = next(base for base in cls.__mro__ if "reset" in vars(base))
        if owner is cls or not issubclass(owner, PooledEnv):
            cls.reset = _releasing_on_failure(cls.reset)  # type: ignore[method-assign]

    @property
    def _env_scopes(self) -> "_EnvScopes":
        # Made on first use, since Gymnasium envs rarely call super().__init__().
        scopes = vars(self).get("_env_scopes", ())
        if not isinstance(scopes, _EnvScopes):
            scopes = vars(self)["_env_scopes"] = _EnvScopes(type(self).__name__, *scopes)
        return scopes

    @property
    def episode_scope(self) -> Scope:
        """Released by the next `reset()`, and by `close()`."""
        return self._env_scopes.episode

    @property
    def lifetime_scope(self) -> Scope:
        """Released by `close()`, after the episode's scope."""
        return self._env_scopes.lifetime

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Seed the env, release the last episode's resources and reopen a closed env."""
        super().reset(seed=seed)  # first, so that a bad seed leaves the episode as it was
        self._env_scopes.begin_episode()

    def close(self) -> None:
        """Release both scopes. Idempotent; `reset()` opens the env again."""
        self._env_scopes.close()


class _EnvScopes:
    """Both scopes of one env, and the safety net for an env that is never closed.

    The finalizer is here and not on the env because EzPickle and `copy.copy` move one env's
    attributes to another, and dropping the first must not release what the second now uses.
    """

    def __init__(
        self, owner: str, episode: Scope | None = None, lifetime: Scope | None = None
    ) -> None:
        self.episode = episode or Scope()
        self.lifetime = lifetime or Scope()
        self.episodes_begun = 0
        self._owner = owner

    def begin_episode(self) -> None:
        self.episodes_begun += 1
        self.lifetime._reopen()
        self.episode._reopen()
        self.episode.release()

    def close(self) -> None:
        try:
            self.episode.close()
        finally:
            self.lifetime.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, ([self.episode, self.lifetime],)  # so that no pickle names this class

    def __del__(self, _exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if _exiting():  # the engines may be half gone
            return
        neglected = (
            self.episode._filled_in_this_process() or self.lifetime._filled_in_this_process()
        )
        try:
            self.close()
        finally:
            if neglected:
                warnings.warn(f"{self._owner} was dropped without close()", ResourceWarning, 2)


def _releasing_on_failure(reset: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(reset)
    def guarded_reset(self: PooledEnv[Any, Any], *args: Any, **kwargs: Any) -> Any:
        episodes_before = self._env_scopes.episodes_begun
        try:
            return reset(self, *args, **kwargs)
        except BaseException:
            # A reset that refused its arguments before it began leaves the episode running.
            if self._env_scopes.episodes_begun != episodes_before:
                self.episode_scope.release()
            raise

    return guarded_reset
