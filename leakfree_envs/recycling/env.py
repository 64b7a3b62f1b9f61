"""An ordinary Gymnasium env whose real env lives in a worker process."""

import copy
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np

from leakfree_envs.recycling.attributes import GYMNASIUMS_CHOICE, Home
from leakfree_envs.recycling.hosts import MIRRORED, SPACES
from leakfree_envs.recycling.old_gym import IS_OLD_GYM, EitherHost, OldGymCalls
from leakfree_envs.recycling.remote import RemoteEnv, callers_own, is_local, unpicklable
from leakfree_envs.recycling.remote_object import RemoteObject
from leakfree_envs.recycling.settings import FITTED, EnvFactory, LoadState, SaveState, Settings
from leakfree_envs.recycling.stats import RecyclingStats
from leakfree_envs.recycling.supervisor import Info, Transition
from leakfree_envs.stored_names import public
from leakfree_envs.wrapping import OldGymTwin, become_old_gym_twin

_OWN = (*MIRRORED, "np_random", "reset", "step", "close", "recycling_stats")


@public("leakfree_envs")
class Recycled(gym.Env[Any, Any]):
    """An env in a worker process, which is replaced between episodes when it grows too large.

    A worker that crashes, hangs or passes the hard limit ends its episode as truncated, with
    the cause in `info["worker_failure"]`, unless the episode can be resumed. Attributes and
    methods of the real env can be used as if they were this one's. All of its Python state goes
    on in each new worker. If the factory returns an env of the old gym, this is one too.

    Args:
        env_factory: A Gymnasium id, an env class, or a function that returns an env.
        max_memory: The budget for the worker and its children, such as "2GB", or None. By
            default it is fitted into the memory that the job has, up to 2 GB.
        max_gpu_memory: The same for their memory on NVIDIA GPUs. It needs the `gpu` extra.
        max_episodes: The most episodes for one worker. Whichever budget runs out first counts.
        hard_memory_limit: The size at which a worker is killed, even in an episode.
        step_timeout: How long a step may take, such as 5 or "2m".
        reset_timeout: How long anything else may take: start-up, a reset, a frame, a method.
        max_failures: How many workers may fail with no successful step between them, before
            `WorkerError` is raised.
        prewarm: Keep a spare worker ready. Turn it off if only one simulator can run at a time.
        resume: When a worker is lost in mid-episode, have a new one replay the episode so far and
            go on. That repeats the env's side effects.
        save_state: `save_state(env)` runs in the worker, and returns native state to carry over.
        load_state: `load_state(env, state)` gives that state to the next worker's env.

    Raises:
        ValueError: The env is larger than `max_memory` from the start.
    """

    _old_gym_twin = OldGymTwin(OldGymCalls)

    def __init__(
        self,
        env_factory: EnvFactory,
        max_memory: str | float | None = FITTED,
        *,
        max_gpu_memory: str | float | None = None,
        max_episodes: int | None = None,
        hard_memory_limit: str | float | None = None,
        step_timeout: str | float | None = None,
        reset_timeout: str | float | None = "10m",
        max_failures: int = 10,
        prewarm: bool = True,
        resume: bool = False,
        save_state: SaveState | None = None,
        load_state: LoadState | None = None,
    ) -> None:
        settings = Settings(
            max_memory,
            max_gpu_memory=max_gpu_memory,
            max_episodes=max_episodes,
            hard_memory_limit=hard_memory_limit,
            step_timeout=step_timeout,
            reset_timeout=reset_timeout,
            max_failures=max_failures,
            prewarm=prewarm,
            resume=resume,
            save_state=save_state,
            load_state=load_state,
        )
        self.__remote = RemoteEnv(env_factory, settings, EitherHost)
        description = dict(self.__remote.group.description)
        if description.pop(IS_OLD_GYM, False):
            try:
                become_old_gym_twin(self)
            except BaseException:
                self.__remote.group.close()
                raise
        vars(self).update(description)
        self.__mirror(*SPACES, "metadata")

    @property
    def stats(self) -> Any:
        """The real env's `stats` if it has any, and otherwise `recycling_stats`."""
        return self.__remote.stats()

    @property
    def recycling_stats(self) -> RecyclingStats:
        """The workers so far, and the size of the present one."""
        return self.__remote.group.stats()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        return self.__reset(seed, options)

    def step(self, action: Any) -> Transition:
        remote = self.__remote
        observation, reward, terminated, truncated, info = remote.run(
            remote.supervisor.step(action)
        )
        return callers_own(observation), reward, terminated, truncated, info

    def render(self) -> Any:
        return self.__remote.call("render")

    def close(self) -> None:
        self.__remote.group.close()

    @property
    def np_random(self) -> np.random.Generator:
        generator: np.random.Generator = self.__remote.get("np_random")
        return generator

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self.__remote.request("set", "np_random", "core", values=[generator])

    @property
    def np_random_seed(self) -> int:
        seed: int = self.get_wrapper_attr("np_random_seed")
        return seed

    @property
    def _np_random(self) -> np.random.Generator:  # type: ignore[override]
        return self.np_random  # Gymnasium's env checker reads this

    def has_wrapper_attr(self, name: str) -> bool:
        return name in _OWN or bool(self.__remote.request("has", name))

    def get_wrapper_attr(self, name: str) -> Any:
        if name in _OWN or name == "stats":
            return getattr(self, name)
        return self.__remote.get(name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        if force or self.has_wrapper_attr(name):
            self.__set(name, value, GYMNASIUMS_CHOICE)
            return True
        return False

    def __getattr__(self, name: str) -> Any:
        if is_local(name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self.__remote.get(name)

    def __setattr__(self, name: str, value: Any) -> None:
        self.__set(name, value, "core")  # as this is what `unwrapped` gives

    def __reduce__(self) -> NoReturn:
        raise unpicklable(self)

    def __reset(self, seed: int | None, options: Info | None) -> tuple[Any, Info]:
        observation, info = self.__remote.run(self.__remote.supervisor.reset(seed, options))
        if (liaison := self.__remote.supervisor.liaison).has_new_spaces:
            liaison.has_new_spaces = False
            self.__mirror(*SPACES)
        return callers_own(observation), info

    def __set(self, name: str, value: Any, home: Home) -> None:
        # gym.make() gives a spec to the env it has made, and that describes this one.
        if is_local(name) or name in ("np_random", "spec"):
            object.__setattr__(self, name, value)
            return
        self.__remote.request("set", name, home, values=[value])
        if name in MIRRORED:
            object.__setattr__(self, name, self.__remote.resting(value))

    def __mirror(self, *names: str) -> None:
        for name in names:
            value = self.__remote.get(name)
            if type(value) is RemoteObject:  # a copy is quicker, and can be passed on
                value = copy.copy(value)
            vars(self)[name] = self.__remote.resting(value)


def settings_from(max_memory: str | float | None, options: dict[str, Any]) -> Settings:
    """For the other kinds of recycled env, which take the keywords of `Recycled`."""
    defaults = Recycled.__init__.__kwdefaults__ or {}
    for name in options:
        if name not in defaults:
            raise TypeError(f"{name!r} is not an option of recycled envs: {', '.join(defaults)}")
    return Settings(max_memory, **{**defaults, **options})
