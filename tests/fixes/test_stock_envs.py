"""Gymnasium's own Box2D envs under the fixes, and ours."""

import gymnasium as gym
import numpy as np
import pytest

import leakfree_envs
from leakfree_envs.registration import STOCK_TWINS
from patches.meter import EXACT_HEAP
from tests.support import FLAT, run_python


def stock_and_patched(env_id, scenario, fixes=()):
    code = f"""
        from benchmarks.patched_envs import stock_and_patched
        print(*stock_and_patched({env_id!r}, {scenario!r}, {fixes!r}, stock_samples=4))
    """
    return map(float, run_python(code, env=EXACT_HEAP).splitlines()[-1].split())


@pytest.mark.parametrize(
    ("env_id", "scenario", "stock_loses"),
    [
        pytest.param("CarRacing-v3", "reset", 2000, marks=pytest.mark.slow),
        ("CarRacing-v3", "make", 50_000),
        ("LunarLander-v3", "reset", 1000),
        ("LunarLander-v3", "make", 1000),
        ("BipedalWalker-v3", "reset", None),  # recycles its definitions, and is flat already
        ("BipedalWalker-v3", "make", 200),
    ],
)
def test_stock_envs_are_flat(env_id, scenario, stock_loses):
    stock, patched = stock_and_patched(env_id, scenario)
    assert patched < FLAT
    assert stock_loses is None or stock > stock_loses


@pytest.mark.slow
def test_the_gymnasium_fix_alone_leaves_only_the_shapes():
    stock, patched = stock_and_patched("CarRacing-v3", "make", fixes=("gymnasium",))
    assert patched < 4000 < 50_000 < stock


def episodes(env_id, steps, before_step=lambda step: None):
    record = []
    with gym.make(env_id) as env:
        env.action_space.seed(0)
        for seed in range(2):
            record.append(env.reset(seed=seed)[0].tobytes())
            for step in range(steps):
                before_step(step)
                observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
                record.append((observation.tobytes(), reward, terminated, truncated))
                if terminated or truncated:
                    record.append(env.reset()[0].tobytes())
    return record


def switch_now_and_then(step):
    if step % 7 == 0:
        leakfree_envs.unpatch("box2d", "gymnasium") or leakfree_envs.patch("box2d", "gymnasium")


@pytest.mark.parametrize("env_id", [*STOCK_TWINS, *STOCK_TWINS.values()])
def test_episodes_are_the_same_with_the_fixes_off_on_or_switched(env_id):
    steps = 15 if env_id == "CarRacing-v3" else 150
    unpatched = episodes(env_id, steps)
    assert leakfree_envs.patch("box2d", "gymnasium") == ["box2d", "gymnasium"]
    assert episodes(env_id, steps) == unpatched
    assert episodes(env_id, steps, switch_now_and_then) == unpatched


def test_a_closed_car_racing_holds_no_bodies_and_can_be_reset():
    leakfree_envs.patch("gymnasium")
    env = gym.make("CarRacing-v3").unwrapped
    env.close()  # before any reset
    first, _ = env.reset(seed=0)
    visited = env.tile_visited_count
    env.close()
    env.close()
    assert env.world.bodyCount == 0
    with pytest.raises(AssertionError):
        env.step(np.zeros(3))
    assert np.array_equal(env.reset(seed=0)[0], first)
    assert env.tile_visited_count == visited > 0
    env.close()


def test_car_racing_closes_after_an_interrupted_reset():
    leakfree_envs.patch("gymnasium")
    env = gym.make("CarRacing-v3").unwrapped
    env.reset(seed=0)
    create_track = env._create_track

    def interrupted():
        create_track()
        raise KeyboardInterrupt

    env._create_track = interrupted
    with pytest.raises(KeyboardInterrupt):
        env.reset(seed=1)
    env.close()
    assert env.world.bodyCount == 0
