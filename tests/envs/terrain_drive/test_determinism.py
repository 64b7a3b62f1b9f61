"""One seed gives one episode, bit for bit, whatever else the process has done."""

import concurrent.futures
import hashlib
import pickle

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs.engines import panda3d as engine
from tests.support import run_python

STEPS = 40
CAMERA = {"observation": "camera", "image_size": 48}
every_mode = pytest.mark.parametrize(
    "options", [{}, CAMERA, {**CAMERA, "pipe": "egl"}], ids=["state", "software", "egl"]
)


def play(env, seed, steps=STEPS):
    """Yields a digest of what the reset returns, then of each step."""
    actions = np.random.default_rng(seed).uniform([-0.4, 0.2], [0.4, 1], (steps, 2))
    yield digest(env, *env.reset(seed=seed))
    for action in actions:
        yield digest(env, *env.step(action))


def digest(env, observation, *rest):
    flat = gym.spaces.flatten(env.observation_space, observation)
    return hashlib.sha1(flat.tobytes() + repr(rest).encode()).hexdigest()


@every_mode
def test_a_used_env_and_any_state_of_the_cache_give_the_same_episode(make, options):
    engine.shutdown()
    env = make(**options)
    cold = list(play(env, 1))
    assert list(play(env, 2)) != cold
    misses = engine.terrain_cache_stats().misses
    assert list(play(env, 1)) == cold
    assert engine.terrain_cache_stats().misses == misses
    env.close()
    engine.set_terrain_cache_size(0)
    assert list(play(env, 1)) == cold
    assert engine.terrain_cache_stats().misses > misses
    with pickle.loads(pickle.dumps(env.unwrapped)) as copy:
        assert list(play(copy, 1)) == cold


@every_mode
def test_sixteen_live_envs_each_play_as_they_would_alone(make, options):
    seeds = [seed % 6 for seed in range(16)]  # some share their terrain
    alone = {seed: tuple(play(make(**options), seed, steps=12)) for seed in set(seeds)}
    engine.set_terrain_cache_size(0)
    in_turns = zip(*(play(make(**options), seed, steps=12) for seed in seeds), strict=True)
    assert list(zip(*in_turns, strict=True)) == [alone[seed] for seed in seeds]


@pytest.mark.slow
@every_mode
def test_envs_in_threads_do_too(make, options):
    seeds = [1, 1, 2, 3]
    envs = [make(**options) for _ in seeds]
    alone = [list(play(envs[0], seed)) for seed in seeds]
    with concurrent.futures.ThreadPoolExecutor(len(seeds)) as threads:
        assert list(threads.map(list, map(play, envs, seeds))) == alone


def test_rendering_and_shutdown_in_mid_episode_change_nothing(make):
    expected = list(play(make(**CAMERA), 1, steps=6))
    env, played = make(**CAMERA, render_mode="rgb_array"), []
    for step in play(env, 1, steps=6):
        played.append(step)
        env.render()
        engine.shutdown()
    assert played == expected


def test_the_camera_does_not_change_the_drive(make):
    blind, seeing = make(), make(**CAMERA)
    assert (blind.reset(seed=1)[0] == seeing.reset(seed=1)[0]["state"]).all()
    for _ in range(20):
        assert (blind.step([0.3, 1])[0] == seeing.step([0.3, 1])[0]["state"]).all()


def first_frame_and_episode(env):
    env.reset(seed=1)
    return [hashlib.sha1(env.render()).hexdigest(), *play(env, 1)]


def test_a_fresh_process_with_garbage_in_its_memory_agrees(make):
    code = """
        import gymnasium as gym
        from tests.envs.terrain_drive.test_determinism import CAMERA, first_frame_and_episode

        env = gym.make("LeakFreeTerrainDrive-v0", **CAMERA, render_mode="rgb_array")
        print(*first_frame_and_episode(env))
    """
    printed = run_python(code, env={"MALLOC_PERTURB_": "190", "DISPLAY": None})
    assert printed.split() == first_frame_and_episode(make(**CAMERA, render_mode="rgb_array"))
