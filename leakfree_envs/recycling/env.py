"""An ordinary Gymnasium env whose real env lives in a worker process."""

import copy
import functools
import multiprocessing
import random
import sys
import threading
import weakref
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np

from leakfree_envs.recycling.blueprint import EnvFactory
from leakfree_envs.recycling.settings import LoadState, SaveState, Settings
from leakfree_envs.recycling.supervisor import Info, Transition
from leakfree_envs.recycling.tasks import Result, Task, run
from leakfree_envs.recycling.team import Team
from leakfree_envs.recycling.worker import MIRRORED

DEFAULT_MAX_MEMORY = "2GB"

_GOLDEN_RATIO = (5**0.5 - 1) / 2

_open_envs: "weakref.WeakSet[Recycled]" = weakref.WeakSet()


class Recycled(gym.Env[Any, Any]):
    """An env in a worker process, which is replaced between episodes when it grows too large.

    A worker that crashes, hangs or passes the hard limit ends its episode as truncated, with
    the cause in `info["worker_failure"]`. Attributes and methods of the real env can be used
    as if they were this one's; values are copies.

    Args:
        env_factory: A Gymnasium id, an env class, or a function that returns an env.
        max_memory: The budget for the worker and its children, such as "2GB", or None.
        max_episodes: The most episodes for one worker. Whichever budget runs out first counts.
        hard_memory_limit: The size at which a worker is killed, even in an episode.
        step_timeout: How long a step may take, such as 5 or "2m".
        reset_timeout: How long anything else may take: start-up, a reset, a frame, a method.
        max_failures: How many workers may fail with no successful step between them, before
            `WorkerError` is raised.
        prewarm: Keep a spare worker ready. Turn it off if only one simulator can run at a time.
        save_state: `save_state(env)` runs in the worker, and returns state to carry over.
        load_state: `load_state(env, state)` gives that state to the next worker's env.

    Raises:
        ValueError: The env is larger than `max_memory` from the start.
    """

    def __init__(
        self,
        env_factory: EnvFactory,
        max_memory: str | float | None = DEFAULT_MAX_MEMORY,
        *,
        max_episodes: int | None = None,
        hard_memory_limit: str | float | None = None,
        step_timeout: str | float | None = None,
        reset_timeout: str | float | None = "10m",
        max_failures: int = 10,
        prewarm: bool = True,
        save_state: SaveState | None = None,
        load_state: LoadState | None = None,
    ) -> None:
        settings = Settings(
            max_memory,
            max_episodes=max_episodes,
            hard_memory_limit=hard_memory_limit,
            step_timeout=step_timeout,
            reset_timeout=reset_timeout,
            max_failures=max_failures,
            prewarm=prewarm,
            save_state=save_state,
            load_state=load_state,
        )
        # Mangled names, so that they hide no attribute of the real env.
        self.__team = Team([env_factory], settings, _first_share())
        self.__supervisor = self.__team.members[0]
        self.__lent_generator: np.random.Generator | None = None
        self.__turn = threading.RLock()
        vars(self).update(self.__team.description)
        _open_envs.add(self)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        observation, info = self.__run(self.__supervisor.reset(seed, options))
        return _callers_own(observation), info

    def step(self, action: Any) -> Transition:
        observation, reward, terminated, truncated, info = self.__run(
            self.__supervisor.step(action)
        )
        return _callers_own(observation), reward, terminated, truncated, info

    def render(self) -> Any:
        return self.__call("render")

    def close(self) -> None:
        _open_envs.discard(self)
        self.__team.close()

    @property
    def np_random(self) -> np.random.Generator:
        """The env's generator, on loan until the next call, so that wrappers can draw from it."""
        if self.__lent_generator is None:
            self.__lent_generator = self.__request("get_generator")
        return self.__lent_generator

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self.__request("set_generator", generator, False)
        self.__lent_generator = generator

    @property
    def np_random_seed(self) -> int:
        seed: int = self.get_wrapper_attr("np_random_seed")
        return seed

    @property
    def _np_random(self) -> np.random.Generator:  # type: ignore[override]
        return self.np_random  # Gymnasium's env checker reads this

    def has_wrapper_attr(self, name: str) -> bool:
        return name in vars(self) or bool(self.__request("has", name))

    def get_wrapper_attr(self, name: str) -> Any:
        if name in (*MIRRORED, "np_random", "reset", "step", "close"):
            return getattr(self, name)
        is_method, value = self.__request("get", name)
        return functools.partial(self.__call, name) if is_method else value

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        if force or self.has_wrapper_attr(name):
            setattr(self, name, value)
            return True
        return False

    def __getattr__(self, name: str) -> Any:
        if _is_local(name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self.get_wrapper_attr(name)

    def __setattr__(self, name: str, value: Any) -> None:
        # gym.make() gives a spec to the env it has made, and that describes this one.
        if _is_local(name) or name in ("np_random", "spec"):
            super().__setattr__(name, value)
            return
        self.__request("set", name, value)
        if name in MIRRORED:
            super().__setattr__(name, value)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Recycled env can't be pickled or copied, because it owns a process. "
            "Pass on a function that makes one."
        )

    def __call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return self.__request("call", name, args, kwargs)

    def __request(self, name: str, *args: Any) -> Any:
        return self.__run(self.__supervisor.request(name, *args))

    def __run(self, task: Task[Result]) -> Result:
        self.__supervisor.check_usable()  # first, as a fork may have copied the lock while held
        with self.__turn:
            if (generator := self.__lent_generator) is not None:
                self.__lent_generator = None
                run(self.__supervisor.request("set_generator", generator, True))
            return run(task)


def settings_for_many(max_memory: str | float | None, options: dict[str, Any]) -> Settings:
    """The settings of a vector, which takes the keywords of `Recycled` and their defaults."""
    defaults = Recycled.__init__.__kwdefaults__ or {}
    for name in options:
        if name not in defaults:
            raise TypeError(f"{name!r} is not an option of recycled envs: {', '.join(defaults)}")
    return Settings(max_memory, **{**defaults, **options})


def _is_local(name: str) -> bool:
    return name.startswith(("__", "_Recycled__"))


def _callers_own(observation: Any) -> Any:
    """A copy, as the original must stay intact to end the episode if the worker is lost."""
    return observation.copy() if type(observation) is np.ndarray else copy.deepcopy(observation)


def _first_share() -> float:
    """A part of the budget that differs from that of the envs which run beside this one."""
    if multiprocessing.parent_process() is not None or "ray" in sys.modules:
        return 1 - random.SystemRandom().random()  # they are in processes that we can't see
    return float(1 - len(_open_envs) * _GOLDEN_RATIO % 1)
