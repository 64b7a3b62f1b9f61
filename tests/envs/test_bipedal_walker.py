import gymnasium as gym
import numpy as np
import pytest

from tests.envs.drivers import tow
from tests.envs.twins import (
    assert_same,
    both_engines,
    motion,
    our_id,
    pixel_error,
    play_both,
    shapes,
    twins,
)

both_courses = pytest.mark.parametrize("stock_id", ["BipedalWalker-v3", "BipedalWalkerHardcore-v3"])


def towed(ours, stock):
    """A policy that also pulls both walkers along, with the same forces."""

    def ground(x):
        xs, ys = np.array(stock.unwrapped.terrain_x), np.array(stock.unwrapped.terrain_y)
        return float(ys[np.abs(xs - x) < 3].max())

    def policy(observation):
        tow(ours.unwrapped.hull, ground)
        tow(stock.unwrapped.hull, ground)
        return stock.action_space.sample()

    return policy


@both_engines
@both_courses
def test_a_used_env_falls_as_a_new_stock_one_does(stock_id, engine):
    falls = 0
    with gym.make(our_id(stock_id, engine), max_episode_steps=400) as ours:
        for seed in range(8):
            with gym.make(stock_id, max_episode_steps=400) as stock:
                falls += play_both(ours, stock, seed)[1] == -100
                mine, theirs = ours.unwrapped, stock.unwrapped
                for body, twin in zip(
                    [mine.hull, *mine.legs], [theirs.hull, *theirs.legs], strict=True
                ):
                    assert motion(body) == motion(twin)
                assert mine.legs[3].ground_contact == theirs.legs[3].ground_contact
                assert [j.speed for j in mine.joints] == [j.speed for j in theirs.joints]
    assert falls >= 2


@pytest.mark.parametrize("engine", ["box2d", pytest.param("batch", marks=pytest.mark.slow)])
@both_courses
def test_the_whole_course_equals_stock(stock_id, engine):
    finishes = 0
    for seed in range(4):
        with twins(stock_id, engine) as (ours, stock):
            _, reward, terminated, *_ = play_both(ours, stock, seed, towed(ours, stock))
            finishes += terminated and reward != -100
    assert finishes >= 1


@both_courses
def test_terrain_equals_stock(stock_id):
    for seed in range(60):
        with twins(stock_id) as (ours, stock):
            assert_same(ours.reset(seed=seed), stock.reset(seed=seed))
            mine, theirs = ours.unwrapped, stock.unwrapped
            assert (mine.terrain_x, mine.terrain_y) == (theirs.terrain_x, theirs.terrain_y)
            if seed < 3:
                assert list(map(shapes, mine.terrain)) == list(map(shapes, theirs.terrain))
            assert ours.np_random.random() == stock.np_random.random()


@both_engines
def test_the_range_finders_equal_stock(engine):
    def rays(env):
        return [(tuple(ray.p1), tuple(ray.p2), ray.fraction) for ray in env.unwrapped.lidar]

    with twins("BipedalWalkerHardcore-v3", engine, max_episode_steps=150) as (ours, stock):
        pull = towed(ours, stock)

        def look_and_pull(observation):
            assert rays(ours) == rays(stock)
            return pull(observation)

        play_both(ours, stock, 1, look_and_pull)


def test_the_lowest_int8_is_no_effort_as_in_stock():
    action = np.array([-128, 127, -1, 0], np.int8)
    with twins("BipedalWalker-v3", max_episode_steps=30) as (ours, stock):
        play_both(ours, stock, 0, lambda _: action)


@pytest.mark.parametrize("kind", [np.float64, np.float32, np.float16, np.int64, np.int8, list])
def test_actions_of_any_type_and_size_equal_stock(kind):
    rng = np.random.default_rng(0)

    def wild(observation):
        action = rng.normal(0, 1.5, 4)
        return (
            [*action[:2].astype(np.float32), *action[2:].tolist()]
            if kind is list
            else action.astype(kind)
        )

    with twins("BipedalWalker-v3", max_episode_steps=150) as (ours, stock):
        assert any(play_both(ours, stock, 0, wild)[2:4])


def test_frames_look_like_stock():
    with twins("BipedalWalkerHardcore-v3", render_mode="rgb_array") as (ours, stock):
        policy = towed(ours, stock)
        stock.action_space.seed(0)
        for env in (ours, stock):
            env.reset(seed=1)
        for step in range(200):
            action = policy(None)
            ours.step(action)
            stock.step(action)
            if step % 20 == 0:
                assert pixel_error(ours.render(), stock.render()) < 1
        assert ours.unwrapped.hull.position.x > 10
