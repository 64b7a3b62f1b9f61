"""What programs change in the car and the road has the effect that it has in Gymnasium's env."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.box2d import car_dynamics, car_racing

from tests.envs.car_racing.cars import BATCH, both_engines, cars, drive, state, swerves
from tests.envs.drivers import race

CONSTANTS = {
    "engine_power": (car_dynamics, 65_000.0),
    "wheel_moment_of_inertia": (car_dynamics, 0.9),
    "friction_limit": (car_dynamics, 150.0),
    "wheel_r": (car_dynamics, 35.5),
    "wheel_w": (car_dynamics, 9.0),
    "track_width": (car_racing, 3.0),
    "track_rad": (car_racing, 101.0),
    "track_turn_rate": (car_racing, 0.6),
}


def ending(meddle=lambda env, step: None, physics=None):
    """The state after a short drive, which must be stock's all the way."""
    actions = iter(swerves(100) * (0.3, 1, 1))
    with cars(physics) as (ours, stock):
        drive(ours, stock, 4, lambda env: next(actions), 100, meddle)
        return state(ours[0])


@pytest.fixture(scope="module")
def unchanged():
    return ending()


def test_the_physics_are_stocks_constants():
    with gym.make(BATCH) as env:
        for name, (module, _) in CONSTANTS.items():
            assert env.unwrapped.physics[name] == getattr(module, name.upper())


@pytest.mark.parametrize("name", CONSTANTS)
def test_physics_equal_stock_with_that_constant_changed(name, unchanged, monkeypatch):
    module, value = CONSTANTS[name]
    monkeypatch.setattr(module, name.upper(), value)
    assert ending(physics={name: value}) != unchanged


def ice(env):
    for tile in env.road[2:]:
        tile.road_friction = 0.7 if tile.idx % 2 else 0.1


def glue_under_a_wheel(env):
    for tile in env.car.wheels[2].tiles:
        tile.road_friction = 3.0


def tiles_already_taken(env):
    for tile in env.road[:9]:
        tile.road_visited = True


def move_along_the_track(env):
    _, heading, x, y = env.track[150]
    shift = np.subtract((x, y), tuple(env.car.hull.position))
    for body in (env.car.hull, *env.car.wheels):
        body.position = tuple(shift + tuple(body.position))
        body.angle = heading


def ballast(env):
    for fixture in env.car.hull.fixtures[1:3]:
        fixture.density = 3.0
    env.car.hull.ResetMassData()


def drag(env):
    env.car.hull.linearDamping, env.car.hull.angularDamping = 0.5, 2.0


def locked_wheel(env):
    wheel = env.car.wheels[3]
    wheel.omega, wheel.gas, wheel.phase = 0.0, 0.0, 1.0


def slope(env):
    env.world.gravity = (3, -4)


def shove(env):
    env.car.hull.ApplyLinearImpulse((80, 0), env.car.hull.GetWorldPoint((0, 1)), True)


def forget_the_score(env):
    env.reward, env.tile_visited_count = 500.0, 0


@pytest.mark.parametrize(
    "change",
    [
        ice,
        glue_under_a_wheel,
        tiles_already_taken,
        move_along_the_track,
        ballast,
        drag,
        locked_wheel,
        slope,
        shove,
        forget_the_score,
    ],
)
def test_a_change_in_mid_episode_equals_stock(change, unchanged):
    assert ending(lambda env, step: step == 20 and change(env)) != unchanged


def test_driving_by_the_cars_own_controls_equals_stock():
    controls = swerves(100).tolist()

    def press(env, step):
        steer, gas, brake = controls[step]
        env.car.steer(steer)
        env.car.gas(2 * gas)
        env.car.brake(brake)

    with cars() as (ours, stock):
        drive([env.unwrapped for env in ours], stock.unwrapped, 0, lambda env: None, 100, press)
        assert stock.unwrapped.car.hull.linearVelocity.length > 5


def test_the_road_reads_as_in_stock():
    def road(env):
        env = env.unwrapped
        return (
            [(t.idx, t.road_visited, t.road_friction, t.color.tolist()) for t in env.road],
            [sorted(t.fixtures[0].shape.vertices) for t in env.road],
            [(corners, list(color)) for corners, color in env.road_poly],
            [sorted(tile.idx for tile in wheel.tiles) for wheel in env.car.wheels],
        )

    with cars() as (ours, stock):
        assert ours[0].unwrapped.road == []
        for seed in (0, 1):
            drive(ours, stock, seed, race, 60)
            assert road(ours[0]) == road(ours[1]) == road(stock)


@both_engines
def test_changes_that_could_not_work_are_refused(env_id):
    with gym.make(env_id) as env:
        env.reset(seed=0)
        env = env.unwrapped
        car, tile = env.car, env.road[0]
        for misuse in (
            lambda: car.gas(float("nan")),
            lambda: car.steer("left"),
            lambda: setattr(car.wheels[0], "omega", float("inf")),
            lambda: setattr(tile, "road_friction", 1e6),
            lambda: env.reset(options={"physics": {"track_width": 50}}),
        ):
            with pytest.raises(ValueError, match=r"must be|cannot be"):
                misuse()
        for change in (tile.color.fill, env.road_poly[0][1].fill, env.road_poly.append):
            with pytest.raises(TypeError, match="cannot be changed"):
                change(0)
        env.reset()
        for stale in (lambda: car.gas(1), lambda: tile.road_visited):
            with pytest.raises(ReferenceError):
                stale()
