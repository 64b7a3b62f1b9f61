"""The options that every kind of recycled env takes, checked and in bytes and seconds."""

import numbers
from collections.abc import Callable
from typing import Any, TypeVar

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from leakfree_envs.processes.gpu import gpu_memory
from leakfree_envs.units import parse_duration, parse_size

FITTED = "auto"
LARGEST_DEFAULT = 2_000_000_000  # bytes

_CLOSING_TIMEOUT = 30.0  # seconds for an env's close(), which may have a video to write

_Amount = TypeVar("_Amount", int, float)

EnvFactory = str | EnvSpec | Callable[[], gym.Env[Any, Any]]
SaveState = Callable[[gym.Env[Any, Any]], Any]
LoadState = Callable[[gym.Env[Any, Any], Any], object]


class Settings:
    """See `Recycled` for the meaning and the default of each."""

    def __init__(
        self,
        max_memory: str | float | None,
        *,
        max_gpu_memory: str | float | None,
        max_episodes: int | None,
        hard_memory_limit: str | float | None,
        step_timeout: str | float | None,
        reset_timeout: str | float | None,
        max_failures: int,
        prewarm: bool,
        resume: bool,
        save_state: SaveState | None,
        load_state: LoadState | None,
    ) -> None:
        self.fits_memory = max_memory == FITTED
        given = LARGEST_DEFAULT if self.fits_memory else max_memory
        self.max_memory = _limit("max_memory", given, parse_size)
        self.max_gpu_memory = _limit("max_gpu_memory", max_gpu_memory, parse_size)
        if self.max_gpu_memory is not None and gpu_memory([]) is None:
            raise ValueError(
                "max_gpu_memory needs an NVIDIA GPU whose driver lets this user read its memory,"
                " and `pip install nvidia-ml-py`"
            )
        self.said: set[str] = set()  # what was warned of, so that a vector's envs say it once
        self.max_episodes = _limit("max_episodes", max_episodes, _whole_number)
        self.hard_memory_limit = _limit("hard_memory_limit", hard_memory_limit, parse_size)
        self.step_timeout = _limit("step_timeout", step_timeout, parse_duration)
        self.reset_timeout = _limit("reset_timeout", reset_timeout, parse_duration)
        self.closing_timeout = min(self.reset_timeout or _CLOSING_TIMEOUT, _CLOSING_TIMEOUT)
        self.max_failures = _positive("max_failures", max_failures, _whole_number)
        self.prewarm = prewarm
        self.resume = resume
        hooks = (save_state, load_state)
        if hooks != (None, None) and not all(map(callable, hooks)):
            raise TypeError("give both save_state(env) and load_state(env, state), or neither")
        self.save_state = save_state
        self.load_state = load_state


def _limit(name: str, value: Any, parse: Callable[[Any], _Amount]) -> _Amount | None:
    return None if value is None else _positive(name, value, parse)


def _positive(name: str, value: Any, parse: Callable[[Any], _Amount]) -> _Amount:
    try:
        amount = parse(value)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if amount <= 0:
        raise ValueError(f"{name} must be above zero, not {value!r}")
    return amount


def _whole_number(value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ValueError(f"{value!r} is not a whole number")
    return int(value)
