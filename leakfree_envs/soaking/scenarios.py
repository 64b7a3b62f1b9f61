"""What one operation is in each scenario.

Scenes differ in size by seed, so samples are best taken just after a reset with one fixed seed:
the scenario is then *aligned*. All other resets take a new seed, which shows up a cache that
keeps every scene.
"""

import abc
import itertools
import time
from typing import Any

import gymnasium as gym

from leakfree_envs.soaking import targets

_FIXED_SEED = 0


class Scenario(abc.ABC):
    """Operations on one target. It keeps nothing that the environment returns."""

    def __init__(self, factory: targets.Factory, kwargs: dict[str, Any], seeds: int | None) -> None:
        self._factory = factory
        self._kwargs = kwargs
        self._seeds = seeds
        self._resets = itertools.count(1)
        self._env: Any = None
        self.resetting_with: int | None = None  # the seed, while a reset is under way
        self.episodes = 0
        self.env_seconds = 0.0

    def open(self) -> None:
        self._env = targets.make(self._factory, self._kwargs)
        self._env.action_space.seed(_FIXED_SEED)
        self.align()

    def close(self) -> None:
        if self._env is not None:
            env, self._env = self._env, None
            targets.close(env)

    def describe(self) -> dict[str, Any]:
        mode = getattr(self._env, "render_mode", None)
        limit = getattr(getattr(self._env, "spec", None), "max_episode_steps", None)
        return {
            "render_mode": mode if isinstance(mode, str) else None,
            "has_time_limit": limit is not None,
        }

    def warm_up(self) -> None:
        self.operate(align=True)

    def align(self) -> None:
        """Go to the aligned state at once, outside any operation."""
        self._reset(align=True)

    @abc.abstractmethod
    def operate(self, align: bool) -> bool:
        """Do one operation, ending aligned if that is asked for and possible. Say if it did."""

    def _reset(self, align: bool) -> None:
        seed = _FIXED_SEED if align else next(self._resets)
        self.resetting_with = seed % self._seeds if self._seeds else seed
        started = time.perf_counter()
        self._env.reset(seed=self.resetting_with)
        self.env_seconds += time.perf_counter() - started
        self.resetting_with = None

    def _step(self) -> bool:
        """Take a random action, and say whether the episode needs a reset."""
        action = self._env.action_space.sample()
        started = time.perf_counter()
        outcome = self._env.step(action)
        self.env_seconds += time.perf_counter() - started
        if not isinstance(outcome, tuple | list) or len(outcome) != 5:
            raise targets.TargetError(
                "step() must return Gymnasium's five values:"
                " observation, reward, terminated, truncated, info"
            )
        resets_itself = isinstance(self._env, gym.vector.VectorEnv)
        return not resets_itself and bool(outcome[2] or outcome[3])


class Reset(Scenario):
    """A reset and two steps, or one if that ends the episode."""

    def operate(self, align: bool) -> bool:
        self._reset(align)
        if not self._step():
            self._step()
        return align

    def align(self) -> None:
        self.operate(align=True)


class Step(Scenario):
    """A step, and a reset if it ends the episode."""

    def warm_up(self) -> None:
        if not self.operate(align=True):
            self.align()

    def operate(self, align: bool) -> bool:
        if not self._step():
            return False
        self.episodes += 1
        self._reset(align)
        return align


class Render(Step):
    """A step and a frame."""

    def open(self) -> None:
        try:
            self._env = targets.make_rendering(self._factory, self._kwargs)
            self._env.action_space.seed(_FIXED_SEED)
            super()._reset(align=True)
            if getattr(self._env, "render_mode", None) is not None:
                self._env.render()
            elif not self._draws_without_a_mode():
                raise targets.NotApplicable("it has no render mode that works without a window")
        except gym.error.DependencyNotInstalled as error:
            raise targets.NotApplicable(f"it cannot render here: {error}") from None

    def _reset(self, align: bool) -> None:
        super()._reset(align)
        if align:  # or the renderer would still hold the last frame of the episode before
            self._env.render()

    def _step(self) -> bool:
        ended = super()._step()
        self._env.render()
        return ended

    def _draws_without_a_mode(self) -> bool:
        try:
            return self._env.render() is not None
        except Exception:  # environments refuse in many ways
            return False


class Lifecycle(Scenario):
    """A make, a reset and a close."""

    def open(self) -> None:
        self.align()

    def align(self) -> None:
        self.operate(align=True)

    def operate(self, align: bool) -> bool:
        self._env = targets.make(self._factory, self._kwargs)
        self._reset(align)
        self.close()
        return align


SCENARIOS: dict[str, type[Scenario]] = {
    "reset": Reset,
    "step": Step,
    "render": Render,
    "lifecycle": Lifecycle,
}
