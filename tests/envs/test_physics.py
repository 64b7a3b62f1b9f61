"""What users change in an env's physics has stock's effect, to the bit, on both engines."""

import importlib
import math

import gymnasium as gym
import numpy as np
import pytest

from tests.envs.drivers import land
from tests.envs.twins import assert_same, both_engines, motion, our_id, play_both, twins

LANDER, WALKER = "LunarLanderContinuous-v3", "BipedalWalkerHardcore-v3"
MODULES = {LANDER: "lunar_lander", WALKER: "bipedal_walker"}
both_tasks = pytest.mark.parametrize("stock_id", [LANDER, WALKER])


def hull(env):
    return getattr(env, "lander", None) or env.hull


def ground(env):
    return [
        fixture for body in getattr(env, "terrain", None) or [env.moon] for fixture in body.fixtures
    ]


def reweigh(body, factor):
    body.fixtures[0].density *= factor
    body.ResetMassData()


def reroughen(fixtures):
    for fixture in fixtures:
        fixture.friction = 0.01


def shift(env):
    for body in (hull(env), *env.legs):
        body.position += (0.75, 0.25)


def push_asleep(env):
    for body in (hull(env), *env.legs):
        body.awake = False
    hull(env).ApplyTorque(50.0, False)


CHANGES = {
    "position": shift,
    "angle": lambda env: setattr(hull(env), "angle", 0.4),
    "velocity": lambda env: setattr(hull(env), "linearVelocity", (2.0, -1.0)),
    "velocity in place": lambda env: hull(env).linearVelocity.Set(2.0, -1.0),
    "spin": lambda env: setattr(env.legs[1], "angularVelocity", 9.0),
    "damping": lambda env: setattr(hull(env), "linearDamping", 0.7),
    "angular damping": lambda env: setattr(hull(env), "angularDamping", 3.0),
    "force": lambda env: hull(env).ApplyForce((90, 30), hull(env).GetWorldPoint((0.3, 0)), True),
    "central force": lambda env: hull(env).ApplyForceToCenter(force=(50, 0), wake=True),
    "torque": lambda env: hull(env).ApplyTorque(25.0, True),
    "impulse": lambda env: hull(env).ApplyLinearImpulse((1, 2), env.legs[0].worldCenter, True),
    "angular impulse": lambda env: hull(env).ApplyAngularImpulse(0.5, True),
    "sleep": push_asleep,
    "heavier": lambda env: reweigh(hull(env), 1.5),
    "lighter leg": lambda env: reweigh(env.legs[1], 0.8),
    "slippery feet": lambda env: reroughen(leg.fixtures[0] for leg in env.legs),
    "slippery ground": lambda env: reroughen(ground(env)),
    "gravity": lambda env: setattr(env.world, "gravity", (0.5, -4.0)),
}


def readings(env):
    body = hull(env)
    vectors = [
        env.world.gravity,
        body.worldCenter,
        body.localCenter,
        *(method((0.3, -2)) for method in (body.GetWorldPoint, body.GetWorldVector)),
        *(method((0.3, -2)) for method in (body.GetLocalPoint, body.GetLocalVector)),
    ]
    numbers = [body.mass, body.inertia, body.linearDamping, body.angularDamping, body.awake]
    material = body.fixtures[0].density, body.fixtures[0].friction
    return motion(body), list(map(tuple, vectors)), numbers, material


def changing(ours, stock, change, steps=(0, 30)):
    """A random policy that makes `change` to both envs before some of its steps."""
    count = iter(range(10_000))

    def policy(observation):
        if next(count) in steps:
            change(ours.unwrapped)
            change(stock.unwrapped)
            assert readings(ours.unwrapped) == readings(stock.unwrapped)
        return stock.action_space.sample()

    return policy


@both_engines
@both_tasks
@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_body_or_world_equals_stock(stock_id, engine, change):
    limit = {"max_episode_steps": 300 if stock_id == LANDER else 80}  # enough to touch the ground
    with twins(stock_id, engine, **limit) as (ours, stock):
        last = play_both(ours, stock, 1, changing(ours, stock, CHANGES[change]))
    with gym.make(our_id(stock_id, "batch"), **limit) as plain:
        assert last[0].tolist() != last_observation(plain, 1)


def last_observation(env, seed):
    env.action_space.seed(seed)
    env.reset(seed=seed)
    while not any((result := env.step(env.action_space.sample()))[2:4]):
        pass
    return result[0].tolist()


@both_engines
@both_tasks
def test_gravity_outlasts_a_reset_where_stocks_does(stock_id, engine):
    with twins(stock_id, engine, max_episode_steps=20) as (ours, stock):
        for env in (ours, stock):
            env.unwrapped.world.gravity = (0, -3)
        play_both(ours, stock, 0)
        assert readings(ours.unwrapped) == readings(stock.unwrapped)
        assert ours.unwrapped.world.gravity.y == (-3 if stock_id == WALKER else -10)


@both_engines
@pytest.mark.parametrize(
    "attributes",
    [
        {"helipad_y": 5.0},
        {"wind_power": 3.0, "turbulence_power": 0.2, "wind_idx": 7, "gravity": -5.0},
        {"enable_wind": False, "prev_shaping": None},
        {"game_over": True},
    ],
    ids=lambda attributes: next(iter(attributes)),
)
def test_the_landers_attributes_can_be_set(engine, attributes):
    def change(env):
        for name, value in attributes.items():
            setattr(env, name, value)

    with twins(LANDER, engine, enable_wind=True) as (ours, stock):
        for seed in (0, 1):
            play_both(ours, stock, seed, changing(ours, stock, change, steps=[5]))


def constants():
    for stock_id, module in MODULES.items():
        stock = vars(importlib.import_module(f"gymnasium.envs.box2d.{module}"))
        with gym.make(our_id(stock_id, "batch")) as env:
            physics = env.unwrapped.physics
            yield from (
                (stock_id, name, physics[name]) for name in physics if name.upper() in stock
            )


@both_engines
@pytest.mark.filterwarnings("ignore:Gymnasium's .* has been changed")
@pytest.mark.parametrize(("stock_id", "name", "default"), list(constants()))
def test_physics_equals_stock_with_that_constant_changed(
    stock_id, engine, name, default, monkeypatch
):
    module = importlib.import_module(f"gymnasium.envs.box2d.{MODULES[stock_id]}")
    assert getattr(module, name.upper()) == default
    physics = {name: type(default)(default * 0.6)}
    monkeypatch.setattr(module, name.upper(), physics[name])
    limit = {"max_episode_steps": 40, "disable_env_checker": True}
    with (
        gym.make(our_id(stock_id, engine), physics=physics, **limit) as ours,
        gym.make(our_id(stock_id, engine), **limit) as later,
        gym.make(stock_id, **limit) as stock,
    ):
        last = play_both(ours, stock, 2)[0].tolist()
        assert last_observation(later, 2) != last
        later.reset(options={"physics": physics})
        assert last_observation(later, 2) == last


@both_engines
def test_physics_can_change_in_the_middle_of_an_episode(engine, monkeypatch):
    from gymnasium.envs.box2d import lunar_lander

    with twins("LunarLander-v3", engine) as (ours, stock):
        assert_same(ours.reset(seed=0), stock.reset(seed=0))
        ours.unwrapped.physics = {"main_engine_power": 26}
        monkeypatch.setattr(lunar_lander, "MAIN_ENGINE_POWER", 26)
        assert_same(result := ours.step(2), stock.step(2))
        assert_same(ours.step(action := land(result[0], False)), stock.step(action))
        with pytest.raises(TypeError):
            ours.unwrapped.physics["main_engine_power"] = 13


@both_engines
@pytest.mark.parametrize(
    ("physics", "message"),
    [
        ({"initial_random": 0, "power": 1}, "no physics named 'power'.*motors_torque, pit_depth"),
        ({"friction": math.nan}, "friction must be a finite number"),
        ({"friction": -1}, "from 0 to"),
        ({"friction": "1"}, "friction must be"),
        ({"friction": [1, 2]}, "one number"),
        ({"stair_width": 2.5}, "stair_width must be a whole number"),
        ({"pit_width_min": 5}, "pit_width_min would be 5, above pit_width_max at 4"),
        ([1.0], "must be a dict"),
    ],
)
def test_bad_physics_is_refused_and_changes_nothing(engine, physics, message):
    with pytest.raises(ValueError, match=message):
        gym.make(our_id(WALKER, engine), physics=physics)
    with gym.make(our_id(WALKER, engine)) as env:
        env.reset(seed=0)
        before, body = dict(env.unwrapped.physics), env.unwrapped.hull
        with pytest.raises(ValueError, match=message):
            env.reset(options={"physics": physics})
        assert env.unwrapped.physics == before
        assert body.mass > 0


@both_engines
@pytest.mark.parametrize("bad", [math.nan, -math.inf, 1e39, 10**400, None, "1"], ids=type)
def test_a_value_that_is_not_finite_is_refused(engine, bad):
    with twins(LANDER, engine) as (ours, stock):
        assert_same(ours.reset(seed=0), stock.reset(seed=0))
        env, body = ours.unwrapped, ours.unwrapped.lander
        attempts = [
            *((setattr, body, name, (0, bad)) for name in ("position", "linearVelocity")),
            *((setattr, body, name, bad) for name in ("angle", "angularVelocity", "linearDamping")),
            *((setattr, body.fixtures[0], name, bad) for name in ("density", "friction")),
            (setattr, env.moon.fixtures[0], "friction", bad),
            (setattr, env.world, "gravity", (bad, 0)),
            (setattr, env, "helipad_y", bad),
            (body.ApplyForce, (1, 1), (bad, 0), True),
            (body.ApplyForceToCenter, (bad, 0), True),
            (body.ApplyLinearImpulse, (bad, 0), (0, 0), True),
            (body.ApplyTorque, bad, True),
            (body.ApplyAngularImpulse, bad, True),
        ]
        for function, *arguments in attempts:
            with pytest.raises(ValueError, match=r"must be|cannot be"):
                function(*arguments)
        assert_same(ours.step([1.0, 1.0]), stock.step(np.ones(2)))


@both_engines
def test_a_vector_has_box2ds_arithmetic_and_moves_with_its_body(engine):
    def sums(vector):
        results = [vector + (0.1, 3), vector - vector * 0.3, 0.7 * -vector / 3, vector.copy()]  # noqa: RUF005
        numbers = vector.length, vector.lengthSquared, vector.dot((0.3, 2)), vector.cross((2, 0.1))
        return list(map(tuple, results)), numbers, vector[1], len(vector), vector.tuple

    with twins(LANDER, engine) as (ours, stock):
        assert_same(ours.reset(seed=0), stock.reset(seed=0))
        velocity = ours.unwrapped.lander.linearVelocity
        assert sums(velocity) == sums(stock.unwrapped.lander.linearVelocity)
        assert np.array(velocity).tolist() == list(velocity)
        theirs = stock.unwrapped.lander.linearVelocity
        velocity.x = theirs.x = 5
        assert_same(ours.step(np.ones(2)), stock.step(np.ones(2)))
        assert velocity == theirs == stock.unwrapped.lander.linearVelocity


@both_engines
def test_no_view_reaches_into_a_later_episode(engine):
    with gym.make(our_id(WALKER, engine)) as env:
        env.reset(seed=0)
        walker = env.unwrapped
        body, joint, ray = walker.hull, walker.joints[0], walker.lidar[0]
        fixture, edge = body.fixtures[0], walker.terrain[0].fixtures[0]
        attempts = [
            lambda: setattr(body, "position", (1, 1)),
            lambda: body.ApplyTorque(1, True),
            body.ResetMassData,  # held from before
            lambda: setattr(fixture, "density", 2),
            lambda: setattr(edge, "friction", 2),
            lambda: setattr(joint, "motorSpeed", 2),
            lambda: ray.fraction,
        ]
        for ending in (env.reset, env.close):
            ending()
            for attempt in attempts:
                with pytest.raises(ReferenceError, match="episode that is over"):
                    attempt()
