"""`readings()` gives as arrays what views give one by one, the reward's terms and the endings."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded

from tests.envs.drivers import land, race
from tests.envs.test_snapshots import STORED, some_actions
from tests.envs.twins import both_engines, our_id, twins
from tests.envs.vectors import assert_equal, vector

LANDER, WALKER, CAR = "LunarLander-v3", "BipedalWalker-v3", "CarRacing-v3"
every_task = pytest.mark.parametrize("stock_id", [LANDER, WALKER, CAR])


def of_stock(env):
    if hasattr(env, "car"):
        bodies = [env.car.hull, *env.car.wheels]
    else:
        bodies = [getattr(env, "lander", None) or env.hull, *env.legs]
    joints = getattr(env, "joints", None) or [body.joint for body in bodies[1:]]
    return {
        "position": [list(body.position) for body in bodies],
        "angle": [body.angle for body in bodies],
        "linear_velocity": [list(body.linearVelocity) for body in bodies],
        "angular_velocity": [body.angularVelocity for body in bodies],
        "contact": [any(edge.contact.touching for edge in body.contacts) for body in bodies],
        "joint_angle": [joint.angle for joint in joints],
        "joint_speed": [joint.speed for joint in joints],
    }


def causes(readings, *index):
    return {name for name, ended in readings["endings"].items() if ended[index]}


@both_engines
@every_task
def test_readings_equal_stocks_bodies_and_the_terms_add_up(stock_id, engine):
    with twins(stock_id, engine) as (ours, stock):
        ours.reset(seed=2), stock.reset(seed=2)
        assert not any(ours.unwrapped.readings()["reward_terms"].values())
        touched = False
        for action in some_actions(ours, 20 if stock_id == CAR else 200):
            ours.step(action)
            _, reward, terminated, _, _ = stock.step(action)
            readings, expected = ours.unwrapped.readings(), of_stock(stock.unwrapped)
            assert {name: readings[name].tolist() for name in expected} == expected
            assert sum(readings["reward_terms"].values()) == pytest.approx(reward, abs=1e-6)
            assert len(causes(readings)) == terminated
            touched |= any(expected["contact"])
            if terminated:
                break
        assert touched


def test_each_term_is_what_its_name_says():
    def terms_after(stock_id, action):
        with gym.make(our_id(stock_id, "batch")) as env:
            before = env.reset(seed=0)[0], env.unwrapped.readings()["position"][0, 0]
            after = env.step(action)[0], env.unwrapped.readings()["position"][0, 0]
            return before, after, env.unwrapped.readings()["reward_terms"]

    (a, _), (b, _), terms = terms_after(LANDER, 3)
    expected = {
        "distance": 100 * (np.hypot(*a[:2]) - np.hypot(*b[:2])),
        "speed": 100 * (np.hypot(*a[2:4]) - np.hypot(*b[2:4])),
        "tilt": 100 * (abs(a[4]) - abs(b[4])),
        "legs": 0,
        "main_engine": 0,
        "side_engine": -0.03,
        "ending": 0,
    }
    assert terms == pytest.approx(expected, abs=1e-4)
    (a, x0), (b, x1), terms = terms_after(WALKER, [1, -0.5, 0, 0])
    expected = {"progress": (x1 - x0) * 13 / 3, "tilt": 5 * (abs(a[0]) - abs(b[0]))}
    assert terms == pytest.approx({**expected, "effort": -0.042, "ending": 0}, abs=1e-5)
    terms = terms_after(CAR, [0, 0, 0])[2]
    assert (terms["tiles"] > 3, terms["time"], terms["ending"]) == (True, -0.1, 0)


def moved_to(x):
    def move(env):
        bodies = [env.car.hull, *env.car.wheels] if hasattr(env, "car") else [*env.legs]
        bodies += [getattr(env, name) for name in ("hull", "lander") if hasattr(env, name)]
        for body in bodies:
            body.position += (x, 3)

    return move


@pytest.mark.parametrize(
    ("stock_id", "change", "policy", "cause", "paid"),
    [
        (LANDER, None, lambda env, seen: land(seen, False), "at_rest", 100),
        (LANDER, None, lambda env, seen: 0, "crashed", -100),
        (LANDER, moved_to(11), lambda env, seen: 0, "left_screen", -100),
        (WALKER, None, lambda env, seen: np.zeros(4), "fell", -100),
        (WALKER, moved_to(-6), lambda env, seen: np.zeros(4), "backed_off", -100),
        (WALKER, moved_to(85), lambda env, seen: np.zeros(4), "finished", 0),
        (CAR, moved_to(200), lambda env, seen: np.zeros(3), "left_field", -100),
        (CAR, None, lambda env, seen: race(env), "lap_finished", 0),
    ],
)
def test_each_ending_is_named(stock_id, change, policy, cause, paid):
    with gym.make(our_id(stock_id, "batch")).unwrapped as env:
        result = env.reset(seed=1)
        if change:
            change(env)
        for _ in range(3000):
            if (result := env.step(policy(env, result[0])))[2]:
                break
        assert causes(env.readings()) == {cause}
        assert env.readings()["reward_terms"]["ending"] == paid


@every_task
def test_a_vectors_rows_are_its_envs_and_final_shows_what_a_reset_replaced(stock_id):
    def row(readings, index):
        return {k: row(v, index) if isinstance(v, dict) else v[index] for k, v in readings.items()}

    with (
        vector(stock_id, 3, autoreset_mode="SameStep", max_episode_steps=4) as envs,
        gym.make(our_id(stock_id, "box2d")).unwrapped as env,
    ):
        with pytest.raises(ResetNeeded):
            envs.readings()
        envs.reset(seed=0), env.reset(seed=2)
        for step, action in enumerate(some_actions(env, 4), 1):
            envs.step([action] * 3), env.step(action)
            expected = env.readings()
            expected["endings"]["time_limit"] = step == 4
            assert_equal(row(envs.readings(final=True), 2), expected)
        env.reset()
        outcome = {name: expected[name] for name in ("reward_terms", "endings")}
        assert_equal(row(envs.readings(), 2), env.readings() | outcome)
        envs.reset()
        assert causes(envs.readings(final=True), 2) == set()


@pytest.mark.parametrize(
    ("stock_id", "file"), [(LANDER, "lander"), (WALKER, "walker"), (CAR, "car")]
)
def test_a_snapshot_of_format_1_brings_the_usual_bodies_and_its_terms(stock_id, file):
    env_id, state = our_id(stock_id, "batch"), (STORED / f"{file}-1.snapshot").read_bytes()
    with gym.make(env_id) as plain, gym.make(env_id, physics={"hull_scale_x": 2}) as changed:
        for env in (plain.unwrapped, changed.unwrapped):
            env.restore_state(state)
        assert plain.unwrapped.clone_state() == changed.unwrapped.clone_state()
        plain.unwrapped.step(some_actions(plain, 1)[0])
        assert max(map(abs, plain.unwrapped.readings()["reward_terms"].values())) < 5
