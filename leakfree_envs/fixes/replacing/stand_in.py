"""The env that the program sees: Gymnasium's on the outside, and ours within."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from leakfree_envs.fixes.replacing import proxies
from leakfree_envs.fixes.replacing.replacement import Call, Replacement, say_stock_runs
from leakfree_envs.fixes.replacing.stock import PACKAGE, Task

# The stand-in keeps these itself, as no episode depends on them.
_OWN = ("observation_space", "action_space", "metadata", "spec")


def creator_for(stock_class: Any, task: Task) -> Callable[..., Any]:
    """What `gym.make` calls in place of `stock_class`."""

    def create(**arguments: Any) -> Any:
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
                    return _stand_in_for(env, replacement)
                replacement.active.close()
        say_stock_runs(task, reason)
        return env

    create.metadata = stock_class.metadata  # type: ignore[attr-defined]
    return create


def _stand_in_for(env: Any, replacement: Replacement) -> Any:
    # The object stays the same, so that it can turn back under the wrappers that hold it.
    own = {name: value for name, value in vars(env).items() if name in (*_OWN, "render_mode")}
    env.__dict__ = {**own, "_replacement": replacement}
    env.__class__ = _named_as(env.__class__)
    return env


@functools.cache
def _named_as(stock_class: Any) -> type:
    members = {"__module__": __name__, "metadata": stock_class.metadata}
    return type(stock_class.__name__, (StandIn,), members)


def _or_stock(method: Callable[..., Any]) -> Callable[..., Any]:
    """A program can hold a bound method from before the stock env took over."""

    @functools.wraps(method)
    def dispatch(self: Any, *args: Any, **kwargs: Any) -> Any:
        if issubclass(type(self), StandIn):
            return method(self, *args, **kwargs)
        return getattr(type(self), method.__name__)(self, *args, **kwargs)

    return dispatch


class StandIn(gym.Env[Any, Any]):
    """Passes on to a `Replacement` all that the program does."""

    _replacement: Replacement

    @_or_stock
    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._replacement.reset(seed, options)

    @_or_stock
    def step(self, action: Any) -> Any:
        return self._replacement.step(action)

    @_or_stock
    def render(self) -> Any:
        return self._replacement.for_this_moment().render()

    @_or_stock
    def close(self) -> None:
        self._replacement.attempt(Call((), "close"), "closed it")

    @property  # type: ignore[misc]
    def np_random(self) -> Any:
        self._replacement.generator_is_shared = True
        return self._replacement.active.np_random

    _np_random = np_random

    @property
    def _np_random_seed(self) -> Any:  # type: ignore[override]
        return self._replacement.active.np_random_seed

    def __getattr__(self, name: str) -> Any:
        replacement = self._replacement
        is_stock = name in replacement.task.env_attributes or hasattr(replacement.stock_class, name)
        if name.startswith("__") or not (is_stock or name.startswith("_ezpickle")):
            raise AttributeError(f"{replacement.task.name!r} object has no attribute {name!r}")
        if name.startswith("_"):
            replacement.hand_over(f"the program asked for {name}")
        return proxies.read(replacement, (name,))

    def __setattr__(self, name: str, value: Any) -> None:
        replacement, task = self._replacement, self._replacement.task
        if name in ("np_random", "_np_random") and isinstance(value, np.random.Generator):
            replacement.generator_is_shared = True
            setattr(replacement.active, name, value)
        elif name in task.settings:
            replacement.attempt(Call((), "__setattr__", (name, value)), f"set {name}")
        elif name not in _OWN and (
            name in task.env_attributes or hasattr(replacement.stock_class, name)
        ):
            setattr(replacement.hand_over(f"the program set {name}"), name, value)
        else:
            super().__setattr__(name, value)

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
