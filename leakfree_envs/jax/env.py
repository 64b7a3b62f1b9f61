"""An id as a pair of pure functions."""

import functools
import hashlib
import inspect
import json
import weakref
from typing import Any

import gymnasium as gym
import jax
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from leakfree_envs.envs.runner.batch_env import BatchEnv
from leakfree_envs.envs.runner.members import time_limit
from leakfree_envs.jax import calls, spaces
from leakfree_envs.jax._kernel import Kind
from leakfree_envs.jax.trees import EnvParams, EnvState
from leakfree_envs.registration import BATCH_SPECS, STOCK_TWINS
from leakfree_envs.stored_names import public

_PREFIX = "LeakFreeBatch/"
_NO_LIMIT = 2**31 - 1
_kinds: "weakref.WeakValueDictionary[int, Kind]" = weakref.WeakValueDictionary()


@public("leakfree_envs.jax")
class Environment:
    """Has no state of its own: see `make`."""

    def __init__(
        self,
        env_id: str,
        *,
        max_episode_steps: int | None = None,
        separate_truncation: bool = False,
        **arguments: Any,
    ) -> None:
        spec = _spec(env_id)
        for name in ("render_mode", "verbose"):
            if arguments.get(name):
                raise ValueError(
                    f"a pure function has no {name}: play the same seed in gym.make({spec.id!r})"
                )
        limit = time_limit(
            spec.max_episode_steps if max_episode_steps is None else max_episode_steps
        )
        self._name, self._separate_truncation = spec.id.removeprefix(_PREFIX), separate_truncation
        self._options = {"max_episode_steps": max_episode_steps, **arguments}
        create: Any = load_env_creator(str(spec.entry_point))
        with create(**{**spec.kwargs, **arguments}) as pattern:
            kind = _kind_of(pattern)
            self._kind = _kinds[kind] = _kinds.get(kind) or Kind(kind, pattern._slot)
            self._params = EnvParams(limit or _NO_LIMIT, dict(pattern.physics))
            self._observations, self._actions = pattern.observation_space, pattern.action_space
            self._signature = calls.Signature(
                kind,
                jax.ShapeDtypeStruct((self._kind.state_bytes // 4,), np.uint32),
                jax.ShapeDtypeStruct(self._observations.shape, self._observations.dtype),
                self._actions.shape,
                tuple(pattern.physics.items()),
                pattern._slot.batch.info_key,
            )

    @property
    def name(self) -> str:
        return self._name

    @property
    def default_params(self) -> EnvParams:
        """Those that `make` returned."""
        return self._params.replace()

    @property
    def num_actions(self) -> int:
        """How many choices there are, or how many numbers a continuous action has."""
        return gym.spaces.flatdim(self._actions)

    def action_space(self, params: EnvParams | None = None) -> Any:
        return spaces.from_gymnasium(self._actions)

    def observation_space(self, params: EnvParams | None = None) -> Any:
        return spaces.from_gymnasium(self._observations)

    def reset(self, key: jax.Array, params: EnvParams | None = None) -> tuple[jax.Array, EnvState]:
        """The first observation and state. `PRNGKey(s)` gives Gymnasium's episode for seed `s`."""
        started: tuple[jax.Array, EnvState] = calls.reset(
            self._signature, key, self._or_own(params)
        )
        return started

    def step(
        self, key: Any, state: EnvState, action: Any, params: EnvParams | None = None
    ) -> tuple[Any, ...]:
        """The next observation and state, the reward, whether the episode is done, and `info`.

        When it is done, the observation and the state are the next episode's. `key` is not used,
        as the random stream is in the state.
        """
        *results, info = calls.step(self._signature, state, action, self._or_own(params))
        if self._separate_truncation:
            return *results, info["terminated"], info["truncated"], info
        return *results, info["terminated"] | info["truncated"], info

    def _or_own(self, params: EnvParams | None) -> EnvParams:
        return self._params if params is None else params

    def __reduce__(self) -> tuple[Any, ...]:
        options = {"separate_truncation": self._separate_truncation, **self._options}
        return functools.partial(Environment, **options), (self._name,)

    def __repr__(self) -> str:
        return f"<leakfree_envs.jax.Environment {self._name}>"


@public("leakfree_envs.jax")
def make(
    env_id: str,
    *,
    max_episode_steps: int | None = None,
    separate_truncation: bool = False,
    **arguments: Any,
) -> tuple[Environment, EnvParams]:
    """An env for `jit`, `scan` and `vmap` on the CPU, and its params.

    Args:
        env_id: Gymnasium's, such as "LunarLander-v3".
        max_episode_steps: The time limit. None is the id's, and -1 is none.
        separate_truncation: `step` gives `terminated, truncated` for `done`, as gymnax 1 does.
        arguments: Those of the id, `physics` among them.
    """
    env = Environment(
        env_id,
        max_episode_steps=max_episode_steps,
        separate_truncation=separate_truncation,
        **arguments,
    )
    return env, env.default_params


def _spec(env_id: str) -> EnvSpec:
    # Not the v2 ids: that lander's wind comes from NumPy's global stream, and no key decides it.
    if (name := str(env_id).removeprefix(_PREFIX)) not in STOCK_TWINS:
        raise ValueError(f"there is no JAX env {env_id!r}; there are {', '.join(STOCK_TWINS)}")
    return BATCH_SPECS[name]


def _kind_of(pattern: BatchEnv) -> int:
    """A number for the task and the arguments that `params` doesn't hold.

    Stored states are checked against it, so it must stay the same from release to release.
    """
    usual = inspect.signature(type(pattern)).parameters
    chosen = {
        name: np.asarray(value, float).tolist()
        for name, value in pattern._ezpickle_kwargs.items()
        if name not in ("physics", *pattern.physics) and value != usual[name].default
    }
    text = json.dumps([type(pattern).__name__, chosen], sort_keys=True)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")
