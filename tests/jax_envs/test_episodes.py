"""The pure functions give Gymnasium's episodes, and the vector's."""

import gymnasium as gym
import numpy as np
import pytest

from tests.envs.drivers import land, race
from tests.envs.vectors import assert_equal, vector
from tests.jax_envs.support import (
    CAR,
    CONTINUOUS,
    HARDCORE,
    LANDER,
    WALKER,
    actions_for,
    columns,
    in_a_vector,
    jax,
    make,
    scan,
    start,
    step_all,
    step_vector,
)

pytestmark = pytest.mark.jax

PIXELS = {"grayscale": True, "observation_size": (42, 42), "frame_stack": 3, "frame_skip": 4}


@pytest.mark.parametrize(
    ("stock_id", "arguments", "steps"),
    [
        (LANDER, {}, 900),
        (CONTINUOUS, {"enable_wind": True, "wind_power": 7.3, "gravity": -9.81}, 900),
        (WALKER, {}, 300),
        (HARDCORE, {}, 300),
        (CAR, {}, 30),
    ],
)
def test_a_key_starts_gymnasiums_episode_and_its_stream_goes_on(stock_id, arguments, steps):
    env, params = make(stock_id, **arguments)
    observation, state = env.reset(jax.random.PRNGKey(7), params)
    stock = gym.make(stock_id, **arguments)
    expected, _ = stock.reset(seed=7)
    endings = 0
    for action in actions_for(env, steps, 1)[:, 0]:
        if stock_id == CAR:  # whose pixels are only nearly stock's
            assert np.abs(np.asarray(observation, int) - expected).mean() < 3
        else:
            assert_equal(np.asarray(observation), expected)
        if stock_id in (LANDER, CONTINUOUS):
            action = land(expected, stock_id == CONTINUOUS)
            action = np.float32(action) if stock_id == CONTINUOUS else action
        observation, state, reward, done, info = env.step(None, state, action, params)
        expected, paid, terminated, truncated, _ = stock.step(action)
        assert (reward, info["terminated"]) == (np.float32(paid), terminated)
        assert (done, info["truncated"]) == (terminated or truncated, truncated)
        if done:
            assert_equal(np.asarray(info["final_observation"]), expected)
            stream, stock = stock.unwrapped.np_random, gym.make(stock_id, **arguments)
            stock.unwrapped.np_random = stream  # a new env, as a used walker's episodes can differ
            expected, _ = stock.reset()
            endings += 1
    assert endings > 0 or stock_id == CAR


@pytest.mark.parametrize(
    ("stock_id", "arguments", "count", "steps"),
    [
        (LANDER, {"enable_wind": True}, 300, 200),
        (LANDER, {"continuous": True, "max_episode_steps": 70}, 20, 300),
        (WALKER, {"physics": {"lidar_range": 10 / 3, "friction": 0.7}}, 20, 300),
        (HARDCORE, {"max_episode_steps": 100}, 20, 300),
        (CAR, {"max_episode_steps": 40, "domain_randomize": True}, 3, 100),
        (CAR, {"continuous": False, "max_episode_frames": 150, **PIXELS}, 3, 100),
    ],
)
def test_a_scan_equals_the_vector(stock_id, arguments, count, steps):
    env, params = make(stock_id, **arguments)
    actions = actions_for(env, steps, count)
    first, states = start(env, range(count), params)
    _, played = scan(env, states, actions, params)
    assert_equal(
        (np.asarray(first), played), in_a_vector(stock_id, range(count), actions, **arguments)
    )
    assert (played[2] | played[3]).any()


def test_a_lap_ends_as_in_the_vector_and_says_so():
    env, _ = make(CAR, max_episode_steps=-1)
    _, state = env.reset(jax.random.key(1))
    with gym.make(f"LeakFreeBatch/{CAR}", max_episode_steps=-1) as twin:
        expected, _ = twin.reset(seed=1)
        for time in range(2000):
            assert state.time == time
            action = race(twin)
            _, state, reward, done, info = env.step(None, state, action)
            expected, paid, *_, told = twin.step(action)
            assert reward == np.float32(paid)
            assert info["lap_finished"] == told.get("lap_finished", False)
            if done:
                break
            if time % 100 == 0:
                env._kind.empty_cache()
    assert_equal(np.asarray(info["final_observation"]), expected)
    assert (info["lap_finished"], info["discount"], state.time) == (True, 0, 0)


def test_any_key_is_the_seed_that_its_two_words_spell():
    env, _ = make(HARDCORE)
    for key in jax.random.split(jax.random.key(3), 4):
        high, low = map(int, jax.random.key_data(key))
        with gym.make(f"LeakFreeBatch/{HARDCORE}") as twin:
            assert_equal(np.asarray(env.reset(key)[0]), twin.reset(seed=high << 32 | low)[0])
    assert_equal(
        *(np.asarray(env.reset(jax.random.key(5, impl=impl))[0]) for impl in ("rbg", None))
    )


def random_physics(rng, params, limits):
    """Singles for some of the constants, near their usual values."""
    drawn = {}
    for name, usual in params.physics.items():
        if rng.random() < 0.4 and not name.endswith(("_min", "_max")):
            value = np.clip(usual * rng.uniform(0.7, 1.3), *limits[name][1:])
            drawn[name] = np.float32(value if isinstance(usual, float) else round(value))
    return {**drawn, "enable_wind": rng.integers(2)} if "enable_wind" in limits else drawn


@pytest.mark.parametrize("stock_id", [LANDER, HARDCORE, CAR])
def test_physics_that_is_mapped_over_and_changed_is_the_vectors(stock_id):
    count, rng = 4, np.random.default_rng(0)
    env, params = make(stock_id, max_episode_steps=30)
    step = jax.jit(jax.vmap(env.step, (None, 0, 0, 0)))
    with vector(stock_id, count, autoreset_mode="SameStep", max_episode_steps=30) as envs:

        def change():
            limits = envs._slots[0].physics()
            drawn = [random_physics(rng, params, limits) for _ in range(count)]
            printed = [{name: float(str(value)) for name, value in each.items()} for each in drawn]
            envs.set_attr("physics", [{**params.physics, **each} for each in printed])
            each = [params.replace(physics=own) for own in drawn]
            stacked = jax.tree.map(lambda *leaves: np.float32(leaves), *each)
            return stacked.replace(max_steps_in_episode=np.full(count, 30))

        mapped = change()
        observations, states = jax.vmap(env.reset)(
            jax.vmap(jax.random.key)(np.arange(count)), mapped
        )
        assert_equal(np.asarray(observations), envs.reset(seed=0)[0])
        for time, row in enumerate(actions_for(env, 100, count)):
            if time % 13 == 12:
                mapped = change()
            if time % 7 == 6:
                env._kind.empty_cache()
            observations, states, rewards, _, info = step(None, states, row, mapped)
            ours = [np.asarray(each) for each in columns(observations, rewards, info)]
            assert_equal(ours, step_vector(envs, row))


def test_in_64_bit_mode_doubles_stay_doubles():
    with jax.enable_x64() if hasattr(jax, "enable_x64") else jax.experimental.enable_x64():
        env, params = make(WALKER)
        params = params.replace(physics={"friction": 1 / 3})
        actions = actions_for(env, 100, 2).astype(float) / 3
        _, (observations, rewards, *_) = scan(env, start(env, [0, 1], params)[1], actions, params)
    with vector(WALKER, 2, autoreset_mode="SameStep", physics={"friction": 1 / 3}) as envs:
        envs.reset(seed=0)
        for time, row in enumerate(actions):
            assert_equal((observations[time], rewards[time]), envs.step(row)[:2])


def test_the_tiniest_numbers_count_although_xla_takes_them_for_zero():
    env, _ = make(CONTINUOUS)
    actions = np.float32([[[1e-40, 0], [0, 0]]] * 5)
    _, played = scan(env, start(env, [0, 0])[1], actions)
    assert_equal(played, in_a_vector(CONTINUOUS, [0, 0], actions)[1])
    assert (played[0][:, 0] != played[0][:, 1]).any()


def test_a_time_limit_for_each_env():
    env, params = make(LANDER)
    _, states = start(env, [0, 0, 0])
    limited = jax.vmap(lambda limit: params.replace(max_steps_in_episode=limit))(np.arange(1, 4))
    _, states, *_ = step_all(env, states, np.zeros(3, int))
    _, states, _, done, info = jax.vmap(env.step, (None, 0, None, 0))(None, states, 0, limited)
    assert done.tolist() == info["truncated"].tolist() == [True, True, False]
    assert (states.time.tolist(), info["discount"].tolist()) == ([0, 0, 2], [1, 1, 1])
