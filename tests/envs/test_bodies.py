"""Other bodies, noise and generators equal a fork of Gymnasium's env with those numbers."""

import gymnasium as gym
import numpy as np
import pytest

from tests.envs import forks
from tests.envs.car_racing.cars import cars, drive, swerves
from tests.envs.twins import both_engines, our_id, play_both
from tests.envs.vectors import assert_equal, play, vector

LANDER, WALKER, CAR = "LunarLanderContinuous-v3", "BipedalWalkerHardcore-v3", "CarRacing-v3"
OUTLINE = "(x / SCALE, y / SCALE) for x, y in"
SCALED = (OUTLINE, "(x * 1.3 / SCALE, y * 0.6 / SCALE) for x, y in")
HULL = {"hull_scale_x": 1.3, "hull_scale_y": 0.6}
DENSITIES = [("density=5.0", "density=2.5"), ("density=1.0", "density=3.0")]
HEAVY_LEGS = {"hull_density": 2.5, "leg_density": 3.0}
SHIN = "box=(0.8 * LEG_W / 2, LEG_H / 2)"

FORKS = {
    "lander's hull": (LANDER, HULL, [SCALED]),
    "lander's densities": (LANDER, HEAVY_LEGS, DENSITIES),
    "engine noise": (
        LANDER,
        {"engine_noise": 2.5},
        [("+1.0) / SCALE for", "+1.0) / SCALE * 2.5 for")],
    ),
    "moon": (
        LANDER,
        {"terrain_roughness": 0.4},
        [("(CHUNKS + 1,))\n", "(CHUNKS + 1,))\n        height = H / 4 + (height - H / 4) * 0.4\n")],
    ),
    "walker's hull": (WALKER, HULL, [SCALED]),
    "walker's densities": (WALKER, HEAVY_LEGS, DENSITIES),
    "walker's legs": (
        WALKER,
        {
            "thigh_length": 1.5,
            "shin_length": 1.5,
            "thigh_width": 0.4,
            "shin_width": 0.1,
            "hip_drop": 0.1,
        },
        [
            ("= 8 / SCALE, 34 / SCALE", "= 0.4, 1.5"),
            (SHIN, "box=(0.1 / 2, LEG_H / 2)"),
            ("LEG_DOWN = -8 / SCALE", "LEG_DOWN = -0.1"),
        ],
    ),
    "walker's gravity": (
        WALKER,
        {"gravity": -4.0},
        [("Box2D.b2World()", "Box2D.b2World((0, -4))")],
    ),
    "course": (
        WALKER,
        {
            "terrain_roughness": 3.0,
            "terrain_grass": 4,
            "stump_size_min": 2,
            "stump_size_max": 4,
            "pit_width_min": 1,
            "pit_width_max": 7,
            "stair_count_min": 1,
            "stair_count_max": 6,
            "stair_width": 2,
            "pit_depth": 2.5,
        },
        [
            ("uniform(-1, 1) / SCALE", "uniform(-1, 1) / SCALE * 3.0"),
            ("TERRAIN_GRASS = 10", "TERRAIN_GRASS = 4"),
            ("counter = self.np_random.integers(1, 3)", "counter = self.np_random.integers(2, 5)"),
            ("counter = self.np_random.integers(3, 5)", "counter = self.np_random.integers(1, 8)"),
            ("steps = self.np_random.integers(3, 5)", "steps = self.np_random.integers(1, 7)"),
            ("integers(4, 5)", "integers(2, 3)"),
            (" 4 * TERRAIN_STEP", " 2.5 * TERRAIN_STEP"),
        ],
    ),
}


@both_engines
@pytest.mark.parametrize("name", FORKS)
def test_physics_equals_a_fork(name, engine):
    stock_id, physics, edits = FORKS[name]
    with gym.make(our_id(stock_id, engine), physics=physics, max_episode_steps=150) as ours:
        for seed in range(2):
            if stock_id == LANDER:
                stock = forks.fork("lunar_lander", edits).LunarLander(continuous=True)
            else:
                stock = forks.fork("bipedal_walker", edits).BipedalWalker(hardcore=True)
            play_both(ours, forks.limited(stock, 150), seed)
            ground = "sky_polys" if stock_id == LANDER else "terrain_y"
            assert getattr(ours.unwrapped, ground) == getattr(stock, ground)
            for mine, theirs in zip(
                *(getattr(e, "terrain", ()) for e in (ours.unwrapped, stock)), strict=True
            ):
                assert mine.fixtures[0].shape.vertices == theirs.fixtures[0].shape.vertices


def test_a_cars_physics_equals_a_fork():
    physics = {**HULL, "hull_density": 0.5, "wheel_density": 0.7, "track_checkpoints": 7}
    edits = [
        (
            "(x * SIZE, y * SIZE) for x, y in HULL",
            "(x * 1.3 * SIZE, y * 0.6 * SIZE) for x, y in HULL",
        ),
        ("wx * SIZE", "wx * 1.3 * SIZE"),
        ("wy * SIZE", "wy * 0.6 * SIZE"),
        ("density=1.0", "density=0.5"),
        ("density=0.1", "density=0.7"),
    ]
    car = forks.fork("car_dynamics", edits).Car
    stock = forks.fork("car_racing", [("CHECKPOINTS = 12", "CHECKPOINTS = 7")], Car=car).CarRacing()
    actions = iter(swerves(150) * (0.3, 1, 1))
    with cars(physics) as (ours, _):
        drive(ours, stock, 4, lambda env: next(actions), 150)


@pytest.mark.parametrize("stock_id", [LANDER, WALKER, CAR])
def test_both_engines_play_the_ends_of_every_range_alike_and_give_a_playable_level(stock_id):
    """Of all that shapes a body or a level."""
    dice = np.random.default_rng(0)
    with gym.make(our_id(stock_id, "box2d")) as one, gym.make(our_id(stock_id, "batch")) as other:
        stems = (
            "hull_",
            "leg_",
            "thigh_",
            "shin_",
            "hip_",
            "terrain_",
            "track_",
            "wheel_",
            "st",
            "pit",
        )
        ranges = {
            name: ends[1:]
            for name, ends in other.unwrapped._slot.physics().items()
            if name.startswith(stems) and not name.endswith(("torque", "inertia", "_min"))
        }
        for seed in range(25):
            physics = {name: dice.choice(ends) for name, ends in ranges.items()}
            physics |= {name[:-3] + "min": 0 for name in physics if name.endswith("_max")}
            actions = dice.uniform(0, 0.5, (10, *one.action_space.shape)) * (stock_id != LANDER)
            options = {"physics": physics}
            expected = other.reset(seed=seed, options=options)[0], play(other, actions)
            options["level"] = other.unwrapped.level
            assert_equal((one.reset(seed=seed, options=options)[0], play(one, actions)), expected)


def test_a_size_of_zero_leaves_that_obstacle_out():
    none = {
        f"{kind}_{end}": 0
        for kind in ("stump_size", "pit_width", "stair_count")
        for end in ("min", "max")
    }
    with vector(WALKER, 2, physics=none | {"stump_size_max": [0, 3]}) as envs:
        envs.reset(seed=0)
        assert [bool(level["obstacles"]) for level in envs.get_attr("level")] == [False, True]


@both_engines
def test_with_no_noise_every_seed_gives_one_flight(engine):
    physics = {"engine_noise": 0, "initial_random": 0}
    with gym.make(our_id(LANDER, engine), physics=physics) as env:
        flights = [(env.reset(seed=seed)[0], play(env, [[0.5, 0.9]] * 40)) for seed in range(2)]
    assert_equal(*flights)


@pytest.mark.parametrize("way", ["argument", "physics", "option", "attribute"])
def test_each_lander_can_have_its_own_gravity_and_wind(way):
    weather = {
        "gravity": np.linspace(-11, -2, 3),
        "enable_wind": np.array([True, False, True]),
        "wind_power": [3.0, 9.0, 19.0],
    }
    arguments = {"argument": weather, "physics": {"physics": weather}}.get(way, {})
    actions = np.zeros((20, 3, 2))
    with vector(LANDER, 3, **arguments) as envs:
        for name, values in weather.items() if way == "attribute" else ():
            envs.set_attr(name, values)
        envs.reset(seed=0, options={"physics": weather} if way == "option" else None)
        observations = play(envs, actions)[0]
    for index in range(3):
        with gym.make(
            LANDER, **{name: float(each[index]) for name, each in weather.items()}
        ) as stock:
            stock.reset(seed=index)
            assert_equal(observations[:, index], play(stock, actions[:, index])[0])
