"""Gives other libraries' environments Gymnasium's `reset`, `step` and `render`.

An adapter's `action_space` has only `seed()` and `sample()`, and draws actions that are allowed
in the present state. No library is imported to recognise an environment: its maker has done that.
"""

import inspect
import sys
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

_MASK = "action_mask"
_MASKABLE = (gym.spaces.Discrete, gym.spaces.MultiDiscrete)

Step = tuple[Any, Any, bool, bool, Any]


def adapt(env: Any) -> Any | None:
    """`env` as the scenarios drive it, or None if it is no kind of environment that we know."""
    if _is(env, "pettingzoo", "ParallelEnv"):
        if not hasattr(env, "metadata"):  # which only the converter insists on
            env.metadata = {}
        return _PettingZoo(sys.modules["pettingzoo.utils"].parallel_to_aec(env))
    if _is(env, "pettingzoo", "AECEnv"):
        return _PettingZoo(env)
    if _is(env, "dm_env", "Environment"):
        return _DmEnv(env)
    if _is(env, "stable_baselines3.common.vec_env", "VecEnv"):
        return _VecEnv(env)
    is_gymnasium = isinstance(env, gym.Env | gym.vector.VectorEnv)
    inner = getattr(env, "unwrapped", env)
    if not is_gymnasium and _is(inner, "robosuite.environments.base", "MujocoEnv"):
        return _Robosuite(env)
    if not all(hasattr(env, name) for name in ("reset", "step", "action_space")):
        return None
    if not is_gymnasium and (_is(env, "gym", "Env") or not takes(env.reset, "seed")):
        return _OldGym(env)
    return _Masked(env) if isinstance(env.action_space, _MASKABLE) else env


def resets_itself(env: Any) -> bool:
    """Whether an adapted `env` is a vector, whose `step` gives a flag for each member."""
    inner = env._env if isinstance(env, _Adapter) else env
    return isinstance(env, _VecEnv) or isinstance(inner, gym.vector.VectorEnv)


def takes(function: Callable[..., Any], argument: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{argument: None})
    except (TypeError, ValueError):
        return False
    return True


def _takes_anything(function: Callable[..., Any]) -> bool:
    """Whether it has `*args` and `**kwargs`, and nothing else."""
    kinds = [each.kind for each in inspect.signature(function).parameters.values()]
    return kinds == [inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD]


def _is(env: Any, module: str, name: str) -> bool:
    return isinstance(env, getattr(sys.modules.get(module), name, ()))


def _find_mask(*places: Any) -> Any:
    return next((p[_MASK] for p in places if isinstance(p, Mapping) and _MASK in p), None)


def _sample(space: Any, mask: Any) -> Any:
    """A random action. A mask that doesn't fit the space means something else, and is ignored."""
    if mask is None:
        return space.sample()
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple) and isinstance(mask, dict | tuple):
        return space.sample(mask)  # type: ignore[arg-type]
    # By attribute, so that the old gym's spaces count too.
    sizes = np.ravel(getattr(space, "nvec", getattr(space, "n", 0)))
    allowed = np.concatenate([np.ravel(part) for part in mask]) if isinstance(mask, tuple) else mask
    if isinstance(space, gym.spaces.MultiBinary) or np.size(allowed) != sizes.sum():
        return space.sample()
    action = np.array(space.sample())
    rows = np.split(np.ravel(allowed), np.cumsum(sizes)[:-1])
    picks = [space.np_random.choice(np.flatnonzero(row)) if row.any() else 0 for row in rows]
    action[...] = np.reshape(picks, action.shape) + getattr(space, "start", 0)
    return action[()]


class _Adapter:
    """Whatever a subclass doesn't define, such as `render` and `close`, is the env's own."""

    def __init__(self, env: Any, space: Any) -> None:
        self._env = env
        self._space = space
        self._mask: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    @property
    def action_space(self) -> SimpleNamespace:
        # Made on demand: stored, it would put the env in a cycle that is not of its own making.
        return SimpleNamespace(seed=self._seed_actions, sample=self._choose)

    def _seed_actions(self, seed: int) -> None:
        self._space.seed(seed)

    def _choose(self) -> Any:
        return _sample(self._space, self._mask)


class _Masked(_Adapter):
    """Discrete actions, with a mask in the observation, the info or an `action_masks()` method."""

    def __init__(self, env: Any) -> None:
        super().__init__(env, env.action_space)
        self._ask_for_mask = _mask_method(env)
        self._reads_steps = isinstance(env, gym.vector.VectorEnv)

    def reset(self, seed: int | None = None) -> Any:
        outcome = self._env.reset(seed=seed)
        self._mask = _find_mask(*outcome) if isinstance(outcome, tuple) else None
        self._reads_steps |= self._mask is not None
        return outcome

    def step(self, action: Any) -> Any:
        outcome = self._env.step(action)
        # Most envs have no mask, and their speed is being measured.
        if not self._reads_steps or len(outcome) != 5:
            return outcome
        self._mask = _find_mask(outcome[0], outcome[4])
        return outcome

    def _choose(self) -> Any:
        mask = self._ask_for_mask() if self._ask_for_mask else self._mask
        return _sample(self._env.action_space, mask)  # the space may change as the env runs


def _mask_method(env: Any) -> Callable[[], Any] | None:
    try:
        find = env.get_wrapper_attr if isinstance(env, gym.Env) else env.__getattribute__
        method = find("action_masks")
    except AttributeError:
        return None
    return method if callable(method) else None


class _OldGym(_Masked):
    """The `gym` package, whose API changed piece by piece from 0.22 to 0.26."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        inner = getattr(env, "unwrapped", env)
        render = getattr(inner, "render", lambda: None)
        # A method that takes any keyword, as a proxy's does, tells nothing. The attributes that
        # came and went with these two arguments do.
        self._reset_takes_seed = takes(inner.reset, "seed") and not (
            _takes_anything(inner.reset) and hasattr(inner, "seed")
        )
        self._render_takes_mode = takes(render, "mode") and not (
            _takes_anything(render) and hasattr(inner, "render_mode")
        )
        metadata = getattr(env, "metadata", None) or {}
        self._modes = metadata.get("render.modes") or metadata.get("render_modes") or ()
        self.metadata = {} if self._render_takes_mode else metadata

    def reset(self, seed: int | None = None) -> Any:
        if self._reset_takes_seed:
            outcome = self._env.reset(seed=seed)
        else:
            if seed is not None and hasattr(self._env, "seed"):
                self._env.seed(seed)
            outcome = self._env.reset()
        self._mask = _find_mask(*outcome) if isinstance(outcome, tuple) else _find_mask(outcome)
        return outcome

    def step(self, action: Any) -> Any:
        outcome = self._env.step(action)
        if isinstance(outcome, tuple | list) and len(outcome) == 4:
            observation, reward, done, info = outcome
            outcome = observation, reward, done, False, info
        if isinstance(outcome, tuple | list) and len(outcome) == 5:
            self._mask = _find_mask(outcome[0], outcome[4])
        return outcome

    def render(self) -> Any:
        if not self._render_takes_mode:
            return self._env.render()
        # Never the default mode, which opens a window.
        return self._env.render(mode="rgb_array") if "rgb_array" in self._modes else None


class _Robosuite(_Adapter):
    """Its own Gymnasium wrapper can't be imported without h5py, which it doesn't install."""

    def __init__(self, env: Any) -> None:
        super().__init__(env, gym.spaces.Box(*env.action_spec, dtype=np.float64))

    def reset(self, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
        return self._env.reset(), {}  # it is seeded when it is made

    def step(self, action: Any) -> Step:
        observation, reward, done, info = self._env.step(action)
        return observation, reward, done, False, info

    def render(self) -> None:
        """Its cameras draw in `step`. Its own `render` is for a window."""


class _PettingZoo(_Adapter):
    """One step is a turn for each agent, so that a parallel env also takes exactly one step."""

    def __init__(self, env: Any) -> None:
        super().__init__(env, space=None)

    def reset(self, seed: int | None = None) -> tuple[None, dict[str, Any]]:
        self._env.reset(seed=seed)
        return None, {}

    def step(self, _: None) -> Step:
        env = self._env
        for _agent in range(len(env.agents)):
            observation, *_rest, info = env.last()
            space = env.action_space(env.agent_selection)
            env.step(_sample(space, _find_mask(observation, info)))
            while env.agents and any(env.last(observe=False)[2:4]):
                env.step(None)  # an agent that is done leaves with a last, empty turn
            if not env.agents:
                break
        return None, 0.0, not env.agents, False, {}

    def _seed_actions(self, seed: int) -> None:
        for offset, agent in enumerate(getattr(self._env, "possible_agents", ())):
            self._env.action_space(agent).seed(seed + offset)

    def _choose(self) -> None:
        """Each agent's mask is known only once the agent before it has moved."""


class _DmEnv(_Adapter):
    def __init__(self, env: Any) -> None:
        super().__init__(env, _space_of(env.action_spec()))

    def reset(self, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
        # dm_env has no seeds. dm_control's composer and its suite each keep a RandomState.
        task = getattr(self._env, "task", None)
        random = getattr(self._env, "random_state", None) or getattr(task, "random", None)
        if seed is not None and isinstance(random, np.random.RandomState):
            random.seed(seed)
        observation = self._env.reset().observation
        self._mask = _find_mask(observation)
        return observation, {}

    def step(self, action: Any) -> Step:
        moment = self._env.step(action)
        self._mask = _find_mask(moment.observation)
        return moment.observation, moment.reward, moment.last(), False, {}

    def render(self) -> Any:
        physics = getattr(self._env, "physics", None)
        return None if physics is None else physics.render()


def _space_of(spec: Any) -> gym.Space[Any]:
    if isinstance(spec, Mapping):
        return gym.spaces.Dict({name: _space_of(part) for name, part in spec.items()})
    if isinstance(spec, list | tuple):
        return gym.spaces.Tuple([_space_of(part) for part in spec])
    if hasattr(spec, "num_values"):
        return _Choice(spec.num_values, spec.dtype)
    low, high = getattr(spec, "minimum", 0), getattr(spec, "maximum", 1)
    low, high = (np.full(spec.shape, bound, spec.dtype) for bound in (low, high))
    return gym.spaces.Box(low, high, spec.shape, spec.dtype.type)


class _Choice(gym.spaces.Discrete):  # type: ignore[type-arg, unused-ignore]
    """A dm_env checks an action's dtype, and `Discrete` takes one only in later Gymnasiums."""

    def __init__(self, count: int, dtype: Any) -> None:
        super().__init__(count)
        self._scalar = np.dtype(dtype).type

    def sample(self, *args: Any, **kwargs: Any) -> Any:
        return self._scalar(super().sample(*args, **kwargs))


class _VecEnv(_Adapter):
    """Stable-Baselines3's vectors, which reset each env by themselves."""

    def __init__(self, env: Any) -> None:
        super().__init__(env, env.action_space)
        self._has_masks = hasattr(env, "has_attr") and env.has_attr("action_masks")

    def reset(self, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._env.seed(seed)
        return self._env.reset(), {}

    def step(self, actions: Any) -> Step:
        observations, rewards, dones, _ = self._env.step(actions)
        return observations, rewards, dones, dones, {}

    def _choose(self) -> Any:
        env = self._env
        masks = env.env_method("action_masks") if self._has_masks else [None] * env.num_envs
        return np.array([_sample(env.action_space, mask) for mask in masks])
