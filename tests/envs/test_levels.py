"""A given level plays as Gymnasium's env does with that ground, on both engines."""

import json
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs.registration import STOCK_TWINS
from tests.envs import forks
from tests.envs.car_racing.cars import ENGINES, drive
from tests.envs.drivers import land, race, tow
from tests.envs.test_snapshots import some_actions
from tests.envs.twins import assert_same, both_engines, our_id, play_both
from tests.envs.vectors import assert_equal, closing, play, vector

LANDER, WALKER, CAR = "LunarLander-v3", "BipedalWalkerHardcore-v3", "CarRacing-v3"
every_task = pytest.mark.parametrize("stock_id", [LANDER, WALKER, CAR])
GROUND = 10 / 3


def loop(count=150, radius=80, lobes=0.3):
    turns = np.linspace(0, math.tau, count, endpoint=False)
    reach = radius * (1 + lobes * np.sin(3 * turns))
    return np.stack([reach * np.cos(turns), reach * np.sin(turns)], axis=1).tolist()


def boulder(dice, x):
    """A convex polygon of 3 to 16 corners, which starts anywhere and winds either way."""
    count = dice.integers(3, 17)
    turns = (np.arange(count) + dice.uniform(0, 0.5, count) + dice.uniform(0, 9)) * math.tau / count
    size = dice.uniform(0.3, 0.9, 2)
    corners = np.stack([x + size[0] * np.cos(turns), GROUND + size[1] * np.sin(turns)], axis=1)
    return corners[:: dice.choice([-1, 1])].tolist()


def own_level(stock_id, seed=0):
    dice = np.random.default_rng(seed)
    if stock_id == LANDER:
        return {"heights": dice.uniform(1, 5, 11).tolist(), "helipad": [10.0, 4.0]}
    if stock_id == CAR:
        return {"points": loop(radius=dice.uniform(60, 90))}
    heights = GROUND + np.cumsum(dice.normal(0, 0.03, 200))
    return {"heights": heights.tolist(), "obstacles": [boulder(dice, x) for x in range(7, 60, 2)]}


def episode(env, seed, level=None, steps=40):
    first = env.reset(seed=seed, options={"level": level})[0]
    return first, play(env, some_actions(env, steps)), env.np_random.random()


@both_engines
@pytest.mark.parametrize("stock_id", STOCK_TWINS)
def test_a_seed_with_its_own_level_gives_that_seeds_episode(stock_id, engine):
    with gym.make(our_id(stock_id, engine)) as env:
        assert env.unwrapped.level is None
        for seed in range(3):
            expected, level = episode(env, seed), env.unwrapped.level
            assert_equal(episode(env, seed, json.loads(json.dumps(level))), expected)
            episode(env, seed + 1, level, steps=1)
            assert env.unwrapped.level == level


@both_engines
@every_task
def test_a_level_reads_back_lasts_one_episode_and_draws_as_usual(stock_id, engine):
    level = own_level(stock_id)
    with gym.make(our_id(stock_id, engine)) as env, gym.make(our_id(stock_id, engine)) as plain:
        env.reset(seed=0, options={"level": level})
        plain.reset(seed=0)
        assert env.unwrapped.level == level != plain.unwrapped.level
        assert_equal(env.reset(), plain.reset())


@both_engines
@pytest.mark.parametrize("seed", range(3))
def test_a_landers_level_equals_stock_with_that_ground(engine, seed):
    level = own_level(LANDER, seed)
    stock = forks.limited(forks.lander_on(level["heights"], level["helipad"][1]), 400)
    with gym.make(our_id(LANDER, engine), max_episode_steps=400) as ours:
        play_both(ours, stock, seed, lambda seen: land(seen, False), {"level": level})


@both_engines
@pytest.mark.parametrize("seed", range(3))
def test_a_walkers_level_equals_stock_with_that_ground(engine, seed):
    level = own_level(WALKER, seed)
    stock = forks.walker_on(level["heights"], level["obstacles"], hardcore=True)
    with gym.make(our_id(WALKER, engine)).unwrapped as ours:
        assert_same(ours.reset(seed=seed, options={"level": level}), stock.reset(seed=seed))
        for action in some_actions(ours, 400):
            for env in (ours, stock):
                tow(env.hull, lambda x: GROUND + 0.3)
            assert_same(ours.step(action), stock.step(action))
        assert ours.hull.position.x > 20


@pytest.mark.parametrize(
    "points",
    [loop(), loop(40, 25, 0.5)[::-1], [(60, 0), (60, 40), (0, 40), (0, 0), (30, 0), (45, 0)]],
    ids=["lobes", "tight and clockwise", "corners"],
)
def test_a_cars_level_equals_stock_with_that_track(points):
    with gym.make(ENGINES[0]) as on_box2d, gym.make(ENGINES[1]) as batch:
        options = {"level": {"points": points}}
        batch.reset(options=options)
        stock = forks.car_on(list(batch.unwrapped.track))
        drive([on_box2d, batch], stock, 0, race, 250, options=options)
        assert stock.tile_visited_count > 2


def test_a_generated_track_is_the_same_road_under_any_seed():
    with gym.make(ENGINES[1]) as env:
        for seed in range(30):
            first, track = env.reset(seed=seed)[0], np.array(env.unwrapped.track)
            polygons, level = len(env.unwrapped.road_poly), env.unwrapped.level
            assert_equal(env.reset(seed=999, options={"level": level})[0], first)
            assert abs(env.unwrapped.track - track)[:, 1:].max() < 1e-11
            assert len(env.unwrapped.road_poly) == polygons


def test_a_key_that_is_left_out_is_generated():
    def played(stock_id, level):
        with gym.make(our_id(stock_id, "batch")) as env:
            return env.reset(seed=0, options={"level": level})[0], env.unwrapped.level

    usual, mine = played(WALKER, {})[1], own_level(WALKER)
    assert usual["obstacles"]
    assert played(WALKER, {"heights": mine["heights"]})[1] == {**mine, "obstacles": []}
    assert played(WALKER, {"obstacles": mine["obstacles"]})[1] == {
        **mine,
        "heights": usual["heights"],
    }
    observation, moved = played(LANDER, {"helipad": (4, 5)})
    assert moved["heights"][1:4] == [pytest.approx(5, rel=0.011)] * 3
    assert observation[0] == pytest.approx(0.6, abs=0.02)


def test_levels_as_users_type_them():
    square = [[20, 3], [21, 3], [21, 4], [20, 4]]
    with gym.make(our_id(WALKER, "batch")) as walker, gym.make(ENGINES[1]) as car:
        for polygon in (
            [*square, square[0]],
            [square[0], (20.5, 3), *square[1:]],
            np.float32(square),
        ):
            walker.reset(options={"level": {"heights": [3] * 200, "obstacles": (polygon,)}})
            assert walker.unwrapped.level["obstacles"] == [square]
        car.reset(options={"level": {"points": np.array([*loop(), loop()[0]])}})
        assert car.unwrapped.level == {"points": loop()}


def with_obstacle(*corners):
    return WALKER, {"obstacles": [[(1, 1), (2, 1), (2, 2)], corners]}


STAR = [(30 + math.cos(i * 4 * math.pi / 5), 5 + math.sin(i * 4 * math.pi / 5)) for i in range(5)]
BAD_LEVELS = [
    (LANDER, [1.0] * 11, "must be a dict|1 level or"),
    (LANDER, {"height": [1] * 11}, "the key 'height', and may have heights and helipad"),
    (LANDER, {"heights": [1] * 12}, r"11 numbers, but has the shape \(12,\)"),
    (LANDER, {"heights": ["1"] * 11}, "must be 11 numbers"),
    (LANDER, {"heights": None}, "must be 11 numbers"),
    (LANDER, {"heights": [1] * 10 + [math.nan]}, r"finite .*heights\[10\] has nan"),
    (LANDER, {"heights": [14] * 11}, "from 0 to 13.3"),
    (LANDER, {"helipad": (19, 3)}, "the helipad's x"),
    (WALKER, {"heights": [3] * 199 + [1e9]}, r"heights\[199\] has 1e\+09"),
    (WALKER, {"heights": [9] * 200}, "would start under the ground"),
    (WALKER, {"obstacles": 3}, "must be a list"),
    (WALKER, {"obstacles": [(1, 1), (2, 1), (2, 2)]}, r"obstacles\[0\] must be a polygon"),
    (WALKER, {"obstacles": [[(1, 1), (2, 1), (2, 2)]] * 257}, "may be 256 obstacles"),
    (*with_obstacle((0, 0), (4, 0), (1, 1), (0, 4)), r"obstacles\[1\] is not convex"),
    (*with_obstacle(*STAR), "is not convex"),
    (*with_obstacle((0, 0), (1, 1), (1, 0), (0, 1)), "not in order"),
    (*with_obstacle((0, 0), (1, 1), (2, 2)), "has no area"),
    (*with_obstacle((0, 0), (1, 0), (math.inf, 2)), "must be finite"),
    (*with_obstacle((0, 0), (0.002, 0), (0, 0.002)), "too small"),
    (*with_obstacle((0, 0), (900, 0), (900, 0.001)), "too thin"),
    (*with_obstacle(*loop(17, 1, 0)), "more than 16 corners"),
    (CAR, {"points": loop()[:2]}, "3 to 2500 points, not 2"),
    (CAR, {"points": loop(2501, 300, 0)}, "3 to 2500 points"),
    (CAR, {"points": loop(radius=400)}, "from -333.333 to 333.333"),
    (CAR, {"points": loop(2000)}, "must be at least 0.5 m"),
    (CAR, {"points": [(x, 0) for x in range(9)]}, "turns back on itself"),
    (CAR, {"points": [(0, 0, 0, 0)] * 9}, r"a list of \(x, y\)"),
    (CAR, {"points": loop(6, 1, 0) * 400}, "passes too often"),
    (CAR, {"seam": [0, 0]}, "points, which are missing"),
]


@pytest.mark.parametrize(("stock_id", "level", "message"), BAD_LEVELS, ids=lambda x: str(x)[:24])
def test_a_bad_level_names_its_fault_and_its_env_and_changes_nothing(stock_id, level, message):
    with gym.make(our_id(stock_id, "box2d")) as env, vector(stock_id, 2) as envs:
        env.reset(seed=0), envs.reset(seed=0)
        before, states = env.unwrapped.level, envs.clone_state()
        with pytest.raises(ValueError, match=f"cannot play the level: .*({message})"):
            env.reset(seed=1, options={"level": level})
        levels = [own_level(stock_id), level]
        with pytest.raises(ValueError, match=f"level for env 1: .*({message})"):
            envs.reset(seed=1, options={"level": levels})
        with pytest.raises(ValueError, match="level for env 1"):
            envs.set_autoreset_levels(levels)
        env.step(env.action_space.sample())
        assert (env.unwrapped.level, env.np_random_seed, envs.clone_state()) == (before, 0, states)


@every_task
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_plays_a_level_for_each_env_and_for_each_autoreset(stock_id, mode):
    first, later = ([own_level(stock_id, seed), None, own_level(stock_id, 5)] for seed in (0, 1))
    with (
        vector(stock_id, 3, autoreset_mode=mode, max_episode_steps=3, num_threads=2) as envs,
        gym.make(our_id(stock_id, "box2d")) as env,
    ):
        actions = some_actions(env, 3)
        observations = [envs.reset(seed=0, options={"level": first})[0]]
        envs.set_autoreset_levels(later[::-1], indices=[2, 1, 0])
        with closing(pickle.loads(pickle.dumps(envs))) as clone:
            for action in [*actions, *actions[: mode == "NextStep"]] * 2:
                observations.append(envs.step([action] * 3)[0])
                assert_equal(clone.step([action] * 3)[0], observations[-1])
        for index in range(3):
            starts = [env.reset(seed=index, options={"level": first[index]})[0]]
            for _ in range(2):
                play(env, actions)
                starts.append(env.reset(options={"level": later[index]})[0])
            assert_equal([each[index] for each in observations[:: len(observations) // 2]], starts)

        envs.reset(options={"level": first[0], "reset_mask": np.array([False, True, False])})
        assert envs.get_attr("level") == (later[0], first[0], later[2])
        envs.set_autoreset_levels(None)
        play(envs, [[actions[0]] * 3] * 4)
        assert not any(level in first + later for level in envs.get_attr("level"))


def test_autoreset_levels_need_autoresets():
    with vector(LANDER, 2, autoreset_mode="Disabled") as envs:
        with pytest.raises(ValueError, match="autoreset is disabled"):
            envs.set_autoreset_levels(own_level(LANDER))
        with pytest.raises(ValueError, match="1 level or 2, one an env, not 3"):
            envs.reset(options={"level": [None] * 3})


@every_task
def test_a_snapshot_holds_the_level_and_the_bodies(stock_id):
    physics = {"hull_scale_x": 1.4, "hull_density": 2.0}
    with (
        gym.make(our_id(stock_id, "batch"), physics=physics, render_mode="rgb_array") as env,
        gym.make(our_id(stock_id, "batch"), render_mode="rgb_array").unwrapped as other,
    ):
        episode(env, 0, own_level(stock_id), steps=5)
        env.unwrapped.physics = {"hull_scale_x": 0.7}  # for the next episode
        other.restore_state(env.unwrapped.clone_state())
        assert (other.level, other.physics) == (own_level(stock_id), env.unwrapped.physics)
        assert_equal(other.render(), env.render())
        assert_equal(*((play(e, some_actions(e, 30)), e.reset()) for e in (other, env)))
