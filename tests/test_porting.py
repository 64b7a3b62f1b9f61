"""The two envs of docs/guides/porting.md: one leaks, the other doesn't, and they play alike."""

import runpy

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from leakfree_envs.testing import assert_leak_free
from tests.support import FLAT, ROOT, heap_per_op

pytest.importorskip("pybullet")

LEAKY, POOLED = (ROOT / "examples" / f"pybullet_{name}.py" for name in ("leaky", "pooled"))


def make(path):
    return runpy.run_path(str(path))["Slalom"]()


def play(env, seed):
    actions = np.random.default_rng(seed)
    frames, touched, ended = [env.reset(seed=seed)[0]], False, False
    while not ended:
        observation, _, terminated, truncated, _ = env.step(actions.uniform((0, -1), (1, 1)))
        frames.append(observation)
        touched |= bool(env.sim.getContactPoints())
        ended = terminated or truncated
    return np.array(frames), touched


def heap_per_reset(path):
    with make(path) as env:
        return heap_per_op(lambda: (env.reset(), env.step(np.ones(2))), ops=40)


@pytest.mark.slow
def test_only_the_leaky_env_loses_memory_on_reset():
    assert heap_per_reset(LEAKY) > 10_000
    assert heap_per_reset(POOLED) < FLAT


def test_a_used_pooled_env_plays_like_a_new_leaky_one():
    collisions = 0
    with make(POOLED) as pooled:
        for seed in range(12):
            with make(LEAKY) as leaky:
                expected, touched = play(leaky, seed)
            np.testing.assert_array_equal(play(pooled, seed)[0], expected)
            collisions += touched
    assert collisions >= 3


@pytest.mark.filterwarnings("ignore:.*(infinity|not having a spec)")
def test_the_pooled_env_follows_the_api_and_reopens():
    with make(POOLED) as env:
        check_env(env)
        env.close()
        env.reset(seed=0)
        assert env.pillars.stats.live == len(env.offsets)
    assert env.pillars.stats.destroyed == env.pillars.stats.created


@pytest.mark.slow
def test_the_guard_fails_on_the_leaky_env_and_passes_on_the_pooled():
    with pytest.raises(AssertionError, match="reset: leak"):
        assert_leak_free(f"{LEAKY}:Slalom", scenarios="reset")
    assert_leak_free(f"{POOLED}:Slalom")
