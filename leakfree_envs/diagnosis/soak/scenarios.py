"""What one operation is in each scenario.

A trainer seeds its environment once, and so does a scenario, unless it is asked for a `seeded`
operation. Scenes differ in size, so samples are best taken just after a reset to one fixed scene:
the scenario is then *aligned*. With no seed, it gets there by rewinding the env's generator.
"""

import abc
import itertools
import time
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

import gymnasium as gym
import numpy as np

from leakfree_envs.diagnosis.soak import adapters, targets

_FIXED_SEED = 0
_FAR_SEEDS = 2**40  # beyond any that a reset is given


class Scenario(abc.ABC):
    """Operations on one target. It keeps nothing that the environment returns.

    Attributes:
        takes_seeds: Whether seeded operations are worth a part of the run.
        resetting: The call, while a reset is under way.
        episodes: How many have begun; in a vector, on average.
    """

    takes_seeds = False

    def __init__(self, factory: targets.Factory, kwargs: dict[str, Any], seeds: int | None) -> None:
        self._factory = factory
        self._kwargs = kwargs
        self._seeds = seeds
        self._new_seeds = (count % seeds if seeds else count for count in itertools.count(1))
        self._env: Any = None
        self.resetting: str | None = None
        self.episodes = 0.0
        self.env_seconds = 0.0

    def open(self) -> None:
        self._start(targets.make(self._factory, self._kwargs))

    def close(self) -> None:
        if self._env is not None:
            env, self._env = self._env, None
            targets.close(env)

    def describe(self) -> dict[str, Any]:
        mode = getattr(self._env, "render_mode", self._kwargs.get("render_mode"))
        limit = getattr(getattr(self._env, "spec", None), "max_episode_steps", None)
        return {
            "render_mode": mode if isinstance(mode, str) else None,
            "has_time_limit": limit is not None,
            "resets_itself": adapters.resets_itself(self._env),
        }

    def roots(self) -> dict[str, object]:
        """The names by which `--explain` tells who holds an object."""
        unwrapped = getattr(self._env, "unwrapped", None)
        own = {"env": self._env, "env.unwrapped": unwrapped}
        brought = targets.variables_brought_by(self._factory, type(unwrapped))
        return own | {name: value for name, value in brought.items() if name not in own}

    def add_rendering(self) -> str:
        """Draw from now on, if that is an optional part of this scenario. Says why it could not."""
        return ""

    def warm_up(self, seeded: bool = False) -> None:
        """Do one operation, and end aligned."""
        if not self.operate(align=True, seeded=seeded):
            self.align()

    def align(self) -> None:
        """Go to the aligned state at once, outside any operation."""
        self._reset(align=True, seeded=False)

    @abc.abstractmethod
    def operate(self, align: bool, seeded: bool) -> bool:
        """Do one operation, ending aligned if that is asked for and possible. Say if it did."""

    def _start(self, env: Any) -> None:
        self._env = env
        env.action_space.seed(_FIXED_SEED)
        self._reset(align=True, seeded=True)

    def _start_rendering(self) -> None:
        """Start on an env that can draw, and draw once. Raises `NotApplicable` if none can."""
        try:
            env, self._kwargs = targets.make_rendering(self._factory, self._kwargs)
            self._start(env)
            if getattr(env, "render_mode", None) is not None:
                env.render()
            elif not _draws_without_a_mode(env):
                raise targets.NotApplicable("it has no render mode that works without a window")
        except gym.error.DependencyNotInstalled as error:
            raise targets.NotApplicable(f"it cannot render here: {error}") from None

    def _reset(self, align: bool, seeded: bool) -> None:
        seed = None
        if seeded or self._seeds:
            seed = _FIXED_SEED if align else next(self._new_seeds)
        elif align:
            self._wind_generator(_FIXED_SEED)

        self.resetting = f"reset(seed={seed})"
        started = time.perf_counter()
        self._env.reset(seed=seed)
        self.env_seconds += time.perf_counter() - started
        self.resetting = None
        self.episodes += 1
        if align and not self._seeds:  # or the same scenes would follow each sample
            self._wind_generator(_FAR_SEEDS + int(self.episodes))

    def _wind_generator(self, seed: int) -> None:
        generator = getattr(getattr(self._env, "unwrapped", None), "np_random", None)
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(seed).state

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
        if not adapters.resets_itself(self._env):
            return bool(outcome[2] or outcome[3])
        self.episodes += np.count_nonzero(outcome[2] | outcome[3]) / np.size(outcome[2])
        return False


class Reset(Scenario):
    """A reset and two steps, or one if that ends the episode."""

    takes_seeds = True

    def operate(self, align: bool, seeded: bool) -> bool:
        self._reset(align, seeded)
        if not self._step():
            self._step()
        return align


class Step(Scenario):
    """A step, and a reset if it ends the episode."""

    def operate(self, align: bool, seeded: bool) -> bool:
        if not self._step():
            return False
        self._reset(align, seeded)
        return align


class Render(Step):
    """A step and a frame."""

    _started = False

    def open(self) -> None:
        self._start_rendering()
        self._started = True

    def _reset(self, align: bool, seeded: bool) -> None:
        super()._reset(align, seeded)
        if align and self._started:  # or the renderer would hold the last frame of another episode
            self._env.render()

    def _step(self) -> bool:
        ended = super()._step()
        self._env.render()
        return ended


class Lifecycle(Scenario):
    """A make, a reset, a step, a frame and a close. Solvers and renderers are made lazily."""

    takes_seeds = True
    _renders = False

    def open(self) -> None:
        self.operate(align=True, seeded=True)

    def add_rendering(self) -> str:
        given, failure = self._kwargs, ""
        try:
            self._start_rendering()
            self._renders = True
        except Exception as error:
            failure = str(error)[:200] if self._kwargs.get("render_mode") else ""
            self._kwargs = given
        self.close()
        return failure

    def operate(self, align: bool, seeded: bool) -> bool:
        self._env = targets.make(self._factory, self._kwargs)
        self._reset(align, seeded)
        self._step()
        if self._renders:
            self._env.render()
        self.close()
        return align


class Call(Scenario):
    """A call of the target, which need not make an environment."""

    def open(self) -> None:
        self.operate(align=True, seeded=False)

    def operate(self, align: bool, seeded: bool) -> bool:
        made = self._factory(**self._kwargs)
        if isinstance(made, CoroutineType | GeneratorType | AsyncGeneratorType):
            raise targets.TargetError(
                f"calling it only makes a {type(made).__name__} object, and runs none of its body:"
                " soak a plain function that awaits it or iterates over it"
            )
        self.episodes += 1
        return align


def _draws_without_a_mode(env: Any) -> bool:
    try:
        return env.render() is not None
    except Exception:  # environments refuse in many ways
        return False


SCENARIOS: dict[str, type[Scenario]] = {
    "reset": Reset,
    "step": Step,
    "render": Render,
    "lifecycle": Lifecycle,
    "call": Call,
}
DEFAULT_SCENARIOS = ("reset", "step", "render", "lifecycle")
