"""The rules, the observation, and whether the task can be solved but not by luck."""

import cmath
import math
import re
import runpy

import numpy as np
import pytest

from leakfree_envs.envs.terrain_drive import scenario
from tests.support import ROOT, run_python

DRIVER = ROOT / "examples" / "terrain_driver.py"
drive = runpy.run_path(str(DRIVER))["drive"]

OPEN_PLAIN = {"roughness": 0, "num_rocks": 0}


def finish(env, policy, seed=0):
    """The rewards of an episode, and what its last step returned."""
    state, info = env.reset(seed=seed)
    rewards = []
    while "reason" not in info:
        state, reward, terminated, truncated, info = env.step(policy(state))
        rewards.append(reward)
        assert (terminated or truncated) == ("reason" in info)
        assert state in env.observation_space
    return rewards, state, terminated, truncated, info


def goal_angle(state):
    return math.atan2(state[9], state[10])


def at_the_nearest_rock(state):
    return [(state[12:].argmin() - 15) / 4, 0.5]


def away_from_the_goal(state):
    return [-state[9] if state[10] < 0 else 1, 0.5]


def flat_out_then_full_lock(state):
    return [state[0] > 0.5 or state[8] > 0, 1]


@pytest.mark.parametrize(
    ("reason", "policy", "options", "final_reward"),
    [
        ("arrival", drive, {}, 100),
        ("collision", at_the_nearest_rock, {}, -50),
        ("off_map", away_from_the_goal, OPEN_PLAIN, -50),
        ("rollover", flat_out_then_full_lock, {"num_rocks": 0, "terrain_size": 200}, -50),
        ("time_limit", lambda state: [0, -1], {"time_limit": 2}, 0),
    ],
)
def test_each_ending(make, reason, policy, options, final_reward):
    rewards, _, terminated, truncated, info = finish(make(**options), policy, seed=1)
    assert (info["reason"], info["is_success"]) == (reason, reason == "arrival")
    assert (terminated, truncated) == (reason != "time_limit", reason == "time_limit")
    assert rewards[-1] == pytest.approx(final_reward, abs=1)


@pytest.mark.parametrize(
    ("options", "steps"), [({"terrain_size": 40}, 320), ({"time_limit": 1}, 20)]
)
def test_the_time_limit(make, options, steps):
    assert len(finish(make(**options), lambda state: [0, -1])[0]) == steps


def test_progress_adds_up_to_the_metres_gained(make):
    env = make()
    first, _ = env.reset(seed=2)
    rewards, last, *_ = finish(env, drive, seed=2)
    gained = (first[11] - last[11]) * 100 * math.sqrt(2)
    assert gained > 50
    assert sum(rewards) - 100 == pytest.approx(gained, abs=1e-3)


def test_the_controls_and_the_signs_of_the_state(make):
    env = make(**OPEN_PLAIN)
    env.reset(seed=0)

    def after(steps, action):
        return [env.step(action)[0] for _ in range(steps)][-1]

    assert after(10, [0, 0])[:3] == pytest.approx(0, abs=1e-3)
    accelerating = after(15, [0, 1])
    assert accelerating[0] > 0.15
    assert accelerating[6] > 0  # the nose lifts
    turning = after(10, [1, 0])
    assert (turning[8], turning[5] > 0.1, turning[7] < 0) == (1, True, True)  # it leans outward
    assert goal_angle(turning) < goal_angle(accelerating) - 0.2
    assert after(30, [0, -1])[0] * 20 == pytest.approx(0, abs=0.1)


def test_actions_beyond_the_bounds_are_clipped(make):
    bounded, _, _, _, _ = finish(make(time_limit=2), lambda state: [-1, 1])
    beyond, _, _, _, _ = finish(make(time_limit=2), lambda state: [-9, 1e300])
    assert bounded == beyond


def test_the_range_finder_agrees_with_walking_along_each_ray(make):
    env = make(terrain_size=60, num_rocks=30)
    state, _ = env.reset(seed=1)
    episode, walk = env.unwrapped._episode, np.arange(0, 25.001, 0.01)
    x, y, radii = episode.scenario.rocks.T
    seen = set()
    for step in range(60):
        state, *_ = env.step(drive(state))
        if step % 30:
            continue
        heading = cmath.phase(complex(*episode.motion.forward[:2]))
        for angle, reading in zip(np.radians(np.linspace(-90, 90, 31)), state[12:], strict=True):
            points = complex(*episode.motion.position[:2]) + walk * cmath.rect(1, heading - angle)
            in_rock = (np.abs(points[:, None] - (x + 1j * y)) <= radii).any(axis=1)
            off_map = np.maximum(np.abs(points.real), np.abs(points.imag)) >= 30
            stop = (in_rock | off_map | (walk >= 25)).argmax()
            assert reading * 25 == pytest.approx(walk[stop], abs=0.02)
            seen.add((in_rock[stop], off_map[stop]))
    assert len(seen) == 3  # rocks, the edge and open ground


@pytest.mark.parametrize(("size", "roughness"), [(40, 2), (100, 1), (57.3, 0)])
def test_the_car_drives_on_the_ground_that_is_drawn(size, roughness):
    bullet = pytest.importorskip("panda3d.bullet")
    built = scenario.build_course(scenario.MapOptions(size, roughness, 0), 5)
    world, ground = bullet.BulletWorld(), bullet.BulletRigidBodyNode("ground")
    ground.add_shape(built.shapes[0])
    world.attach(ground)
    for x, y in np.random.default_rng(0).uniform(-size / 2 - 5, size / 2 + 5, (50, 2)):
        hit = world.ray_test_closest((x, y, 50), (x, y, -50)).get_hit_pos()
        drawn = built.data.scenario.height_at(x, y)
        assert hit.z + built.data.ground_shape_height == pytest.approx(drawn, abs=2e-3)


@pytest.mark.parametrize("size", [40, 47.9, 100])
def test_even_the_fullest_map_has_a_way_through(size):
    count = scenario.max_rocks(size)
    for number in range(20):
        made = scenario.generate(scenario.MapOptions(size, 1, count), number)
        centres, radii = made.rocks[:, :2], made.rocks[:, 2]
        assert len(radii) == count
        gaps = np.linalg.norm(centres[:, None] - centres, axis=2) - radii - radii[:, None]
        assert gaps[~np.eye(count, dtype=bool)].min() > 3  # the car is 2 m wide
        for spot in (made.start, made.goal):
            assert (np.linalg.norm(centres - spot[:2], axis=1) - radii).min() > 4


def test_roughness_scales_the_hills():
    flat, usual, rough = (
        scenario.generate(scenario.MapOptions(100, roughness, 0), 3).heights[14:-14, 14:-14].std()
        for roughness in (0, 1, 2)
    )
    assert flat < 0.01 < 0.5 < usual
    assert rough == pytest.approx(2 * usual, rel=0.02)


def arrivals(*arguments):
    pytest.importorskip("panda3d")
    printed = run_python(
        f"import runpy, sys; sys.argv[1:] = {list(arguments)}; "
        f"runpy.run_path({str(DRIVER)!r}, run_name='__main__')"
    )
    endings = dict(re.findall(r"(\w+): (\d+) of 100", printed))
    assert sum(map(int, endings.values())) == 100
    return int(endings.get("arrival", 0))


@pytest.mark.slow
def test_the_scripted_driver_arrives():
    assert arrivals() >= 80


@pytest.mark.slow
def test_random_actions_do_not():
    assert arrivals("--random") <= 5


def test_the_rocks_stop_a_driver_who_ignores_them(make):
    env = make()
    endings = [
        finish(env, lambda s: [3 * goal_angle(s), 1], seed)[-1]["reason"] for seed in range(20)
    ]
    assert endings.count("collision") > 10
