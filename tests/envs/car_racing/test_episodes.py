"""Episodes on both engines equal Gymnasium's, to the bit."""

import gymnasium as gym
import numpy as np
import pytest

from tests.envs.car_racing.cars import Choice, blind, both_engines, cars, drive
from tests.envs.drivers import race


def test_whole_laps_equal_stock_across_unseeded_resets():
    with cars(max_episode_steps=3000) as (ours, stock):
        endings = [drive(ours, stock, seed, race)[3] for seed in (0, None, None, 7)]
    assert endings.count({"lap_finished": True}) >= 3


def test_leaving_the_field_equals_stock():
    with cars() as (ours, stock):
        outcome = drive(ours, stock, 1, lambda env: np.array([0, 0.4, 0], np.float32))
    assert outcome == [-100, True, False, {"lap_finished": False}]


@pytest.mark.parametrize("continuous", [True, False])
def test_random_driving_equals_stock_up_to_the_time_limit(continuous):
    with cars(continuous=continuous) as (ours, stock):
        stock.action_space.seed(0)
        as_action = np.asarray if continuous else Choice
        assert drive(ours, stock, 2, lambda env: as_action(env.action_space.sample()))[2]


def test_actions_beyond_the_bounds_and_no_action_equal_stock():
    rng = np.random.default_rng(0)

    def wild(env):
        return rng.normal((0, 1, -1), 2) if rng.random() < 0.9 else None

    with cars() as (ours, stock):
        drive([env.unwrapped for env in ours], stock.unwrapped, 3, wild, steps=400)
        assert ours[0].unwrapped.tile_visited_count > 2


@pytest.mark.parametrize("percent", [0.001, 0.005])
def test_a_tiny_lap_percent_ends_the_lap_at_once_as_in_stock(percent):
    with cars(lap_complete_percent=percent) as (ours, stock):
        assert drive(ours, stock, 0, race, steps=1)[3] == {"lap_finished": True}


def plan(env):
    return [(corners, list(color)) for corners, color in env.unwrapped.road_poly]


def test_tracks_and_kerbs_equal_stock():
    with cars(domain_randomize=True) as (ours, stock):
        blind(stock)
        for seed in range(40):
            stock.reset(seed=seed)
            for env in ours:
                env.reset(seed=seed)
                assert env.unwrapped.track == stock.unwrapped.track
                assert plan(env) == plan(stock)
                assert env.np_random.bit_generator.state == stock.np_random.bit_generator.state


@both_engines
def test_verbose_reports_the_track(env_id, capsys):
    with gym.make(env_id, verbose=True) as env:
        env.reset(seed=0)
        assert f"{len(env.unwrapped.track)} tiles" in capsys.readouterr().out
