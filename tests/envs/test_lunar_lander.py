import random

import gymnasium as gym
import numpy as np
import pytest

from tests.envs.drivers import land
from tests.envs.twins import (
    assert_same,
    both_engines,
    motion,
    pixel_error,
    play_both,
    shapes,
    twins,
)

WEATHER = {"gravity": -7.5, "enable_wind": True, "wind_power": 9.0, "turbulence_power": 1.0}


@both_engines
@pytest.mark.parametrize("weather", [{}, WEATHER], ids=["calm", "windy"])
@pytest.mark.parametrize("stock_id", ["LunarLander-v3", "LunarLanderContinuous-v3"])
def test_landings_and_crashes_equal_stock(stock_id, weather, engine):
    def pilot(observation):
        return land(observation, continuous="Continuous" in stock_id)

    last_rewards = set()
    with twins(stock_id, engine, **weather) as (ours, stock):
        for seed, policy in zip([*range(16), None, None], [None, pilot] * 9, strict=True):
            last_rewards.add(play_both(ours, stock, seed, policy)[1])
            mine, theirs = ours.unwrapped, stock.unwrapped
            assert (motion(mine.lander), mine.game_over) == (
                motion(theirs.lander),
                theirs.game_over,
            )
            for leg, twin in zip(mine.legs, theirs.legs, strict=True):
                assert (motion(leg), leg.ground_contact) == (motion(twin), twin.ground_contact)
    assert {100, -100} <= last_rewards


def test_an_unsigned_action_is_its_number():
    steps = []
    for action in (1, np.uint8(1)):
        with gym.make("LeakFreeLunarLander-v0") as env:
            env.reset(seed=0)
            steps.append(env.step(action)[0].tolist())
    assert steps[0] == steps[1]


def test_actions_beyond_the_bounds_equal_stock():
    rng = np.random.default_rng(0)
    with twins("LunarLanderContinuous-v3") as (ours, stock):
        assert play_both(ours, stock, 0, lambda _: rng.normal(0, 3, 2))[2]


@both_engines
def test_frames_look_like_stock_with_their_sparks(engine):
    def sparks(frame):
        return np.count_nonzero(frame[..., 0] > frame[..., 1].astype(int) + 40)

    ours_lit = stock_lit = 0
    with twins("LunarLander-v3", engine, render_mode="rgb_array") as (ours, stock):
        ours.reset(seed=1)
        observation, _ = stock.reset(seed=1)
        for _ in range(80):
            action = land(observation, continuous=False)
            ours.step(action)
            observation = stock.step(action)[0]
            frame, theirs = ours.render(), stock.render()
            assert pixel_error(frame, theirs) < 0.6
            ours_lit, stock_lit = ours_lit + sparks(frame), stock_lit + sparks(theirs)
    assert stock_lit > 500
    assert ours_lit == pytest.approx(stock_lit, rel=0.35)


@both_engines
def test_a_random_state_gives_stocks_episode(engine):
    with twins("LunarLander-v3", engine) as (ours, stock):
        ours.np_random, stock.np_random = np.random.RandomState(3), np.random.RandomState(3)
        assert_same(ours.reset(), stock.reset())
        for action in np.arange(60, dtype=np.int8) % 4:
            assert_same(ours.step(action), stock.step(action))
        assert ours.np_random.rand() == stock.np_random.rand()
        with pytest.raises(TypeError, match="np_random must be"):
            ours.np_random = random.Random(3)


def test_the_sky_and_the_moon_equal_stock():
    with twins("LunarLander-v3") as (ours, stock):
        for seed in (0, 1):
            assert_same(ours.reset(seed=seed), stock.reset(seed=seed))
            assert ours.unwrapped.sky_polys == stock.unwrapped.sky_polys
            assert shapes(ours.unwrapped.moon) == shapes(stock.unwrapped.moon)


@pytest.mark.parametrize(
    "arguments", [{"gravity": 0}, {"gravity": -12}, {"gravity": "-9"}, {"wind_power": np.nan}]
)
def test_bad_physics_is_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        gym.make("LeakFreeLunarLander-v0", **arguments)


def test_a_gale_warns_as_in_stock():
    with pytest.warns(UserWarning, match="wind_power"):
        gym.make("LeakFreeLunarLander-v0", wind_power=25.0)
