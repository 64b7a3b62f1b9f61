"""The env that the program sees: Gymnasium's on the outside, and ours within."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from leakfree_envs.fixes.replacing.aliases import Alias, alias
from leakfree_envs.fixes.replacing.notices import say, say_stock_runs
from leakfree_envs.fixes.replacing.replacement import Replacement
from leakfree_envs.fixes.replacing.stock import PACKAGE, Task

# The stand-in keeps these itself, as no episode depends on them.
_OWN = (
    "observation_space",
    "action_space",
    "metadata",
    "spec",
    "_ezpickle_args",
    "_ezpickle_kwargs",
)


def creator_for(stock_class: Any, task: Task) -> Callable[..., Any]:
    """What `gym.make` calls in place of `stock_class`."""

    def create(**arguments: Any) -> Any:
        with task.making():
            env = stock_class(**arguments)  # which checks the arguments, in its own words
        reason = task.reason_to_distrust
        if arguments.get("render_mode") == "human":
            reason = "human mode shows pygame's window, which keyboard play needs"
        if reason is None:
            try:
                replacement = Replacement(env, task, arguments)
            except ValueError as error:
                reason = f"ours refuses its arguments ({error})"
            else:
                if (reason := replacement.take_changes()) is None:
                    for difference in task.differences(env.render_mode):
                        say(f"{task.name} runs on our env: {difference}.")
                    return _stand_in_for(env, replacement)
                replacement.ours.close()
        say_stock_runs(task.name, reason)
        return env

    create.metadata = stock_class.metadata  # type: ignore[attr-defined]
    return create


def _stand_in_for(env: Any, replacement: Replacement) -> Any:
    # The object stays the same, so that it can turn back under the wrappers that hold it.
    own = {name: value for name, value in vars(env).items() if name in (*_OWN, "render_mode")}
    env.__dict__ = {**own, "_replacement": replacement}
    env.__class__ = alias(replacement.stock_class, StandIn, replacement.stock_class)
    return env


def _or_stock(method: Callable[..., Any]) -> Callable[..., Any]:
    """A program can hold a bound method from before the stock env took over."""

    @functools.wraps(method)
    def dispatch(self: Any, *args: Any, **kwargs: Any) -> Any:
        if type(type(self)) is Alias:
            return method(self, *args, **kwargs)
        return getattr(type(self), method.__name__)(self, *args, **kwargs)

    return dispatch


class StandIn(gym.Env[Any, Any]):
    """Put before a stock class, it passes on to a `Replacement` all that the program does."""

    _replacement: Replacement

    @_or_stock
    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._replacement.reset(seed, options)

    @_or_stock
    def step(self, action: Any) -> Any:
        return self._replacement.step(action)

    @_or_stock
    def render(self) -> Any:
        return self._replacement.render()

    @_or_stock
    def close(self) -> None:
        self._replacement.close()

    @property  # type: ignore[misc]
    def np_random(self) -> Any:
        self._replacement.generator_is_shared = True
        return self._replacement.ours.np_random

    _np_random = np_random

    @property
    def _np_random_seed(self) -> Any:  # type: ignore[override]
        return self._replacement.ours.np_random_seed

    def __getattr__(self, name: str) -> Any:
        task = self._replacement.task
        if name not in task.env_attributes:
            raise AttributeError(f"{task.name!r} object has no attribute {name!r}")
        return self._replacement.get(name)

    def __setattr__(self, name: str, value: Any) -> None:
        replacement = self._replacement
        if name in ("np_random", "_np_random") and isinstance(value, np.random.Generator):
            replacement.generator_is_shared = True
            setattr(replacement.ours, name, value)
        elif self._is_stocks(name):
            replacement.set(name, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if self._is_stocks(name):
            self._replacement.hand_over(f"the program deleted {name}")
        object.__delattr__(self, name)

    def _is_stocks(self, name: str) -> bool:
        replacement = self._replacement
        is_stocks = name in replacement.task.env_attributes or hasattr(
            replacement.stock_class, name
        )
        return is_stocks and name not in _OWN

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._replacement.stock_class

    @property
    def __dict__(self) -> Any:  # type: ignore[override]
        return vars(self._replacement.hand_over("the program asked for its __dict__"))

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Made anew, as stock is, and by a function that a machine without this package has too.
        task, arguments = self._replacement.task, self._replacement.arguments
        entry_point = f"{PACKAGE}.{task.modules[0]}:{task.name}"
        spec = EnvSpec(
            task.name, entry_point, order_enforce=False, disable_env_checker=True, kwargs=arguments
        )
        return gym.make, (spec,)
