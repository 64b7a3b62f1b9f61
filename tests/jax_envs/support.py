"""Rollouts in JAX and in a vector, in one form."""

import numpy as np
import pytest

from tests.envs.vectors import vector

jax = pytest.importorskip("jax")

from leakfree_envs.jax import make  # noqa: E402, F401

LANDER, WALKER, CAR = "LunarLander-v3", "BipedalWalker-v3", "CarRacing-v3"
HARDCORE, CONTINUOUS = "BipedalWalkerHardcore-v3", "LunarLanderContinuous-v3"


def keys(seeds):
    return np.array([jax.random.PRNGKey(seed) for seed in seeds])


def actions_for(env, steps, count, seed=0):
    """Each is held for a few steps, which gets further than noise does."""
    rng, space = np.random.default_rng(seed), env.action_space()
    shape = (-(-steps // 4), count, *space.shape)
    if space.shape:
        drawn = rng.uniform(space.low, space.high, shape).astype(np.float32)
    else:
        drawn = rng.integers(space.n, size=shape, dtype=np.int32)
    if space.shape == (3,):
        drawn *= np.float32([0.3, 1, 0.1])
    return drawn.repeat(4, axis=0)[:steps]


def start(env, seeds, params=None):
    return jax.vmap(env.reset, (0, None))(keys(seeds), params)


def step_all(env, states, actions, params=None):
    return jax.vmap(env.step, (None, 0, 0, None))(None, states, actions, params)


def columns(observations, rewards, info):
    last = info["final_observation"]
    return observations, rewards, info["terminated"], info["truncated"], last


def scan(env, states, actions, params=None):
    def advance(states, row):
        observations, states, rewards, _, info = step_all(env, states, row, params)
        return states, columns(observations, rewards, info)

    states, played = jax.lax.scan(advance, states, actions)
    return states, [np.asarray(column) for column in played]


def step_vector(envs, actions):
    observations, rewards, terminated, truncated, infos = envs.step(actions)
    last = observations.copy()
    for index in np.flatnonzero(terminated | truncated):
        last[index] = infos["final_obs"][index]
    return observations, rewards.astype(np.float32), terminated, truncated, last


def in_a_vector(stock_id, seeds, actions, **arguments):
    with vector(stock_id, len(seeds), autoreset_mode="SameStep", **arguments) as envs:
        first, _ = envs.reset(seed=list(seeds))
        steps = [step_vector(envs, row) for row in actions]
    return first, [np.array(column) for column in zip(*steps, strict=True)]
