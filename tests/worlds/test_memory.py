"""Worlds lose nothing, by a meter that catches a loop which does."""

import contextlib
import json

import gymnasium as gym
import pytest

import tests.worlds.tasks  # noqa: F401
from tests.envs.test_memory import EXACT_HEAP
from tests.support import FLAT, heap_per_op, run_python

WALKERS = "LeakFreeBatch/Multiwalker-v10"


def growth(env_id):
    """Each operation repeats exactly, so that any growth is a loss. The last is the leaky twin."""
    kept, envs = [], gym.make_vec(env_id, 3, max_episode_steps=6, render_mode="rgb_array")
    actions = envs.action_space.sample()

    def reset():
        envs.reset(seed=0)

    def steps():
        reset()
        for _ in range(10):
            envs.step(actions)

    def senses():
        envs.restore_state(envs.clone_state())
        envs.task.worlds.contacts(), envs._picture.frame(0)

    def lifecycle():
        with contextlib.closing(gym.make_vec(env_id, 2)) as other:
            other.reset(seed=0)

    def never_closed():
        kept.append(gym.make_vec(env_id, 1))

    each = reset, steps, senses, lifecycle, never_closed
    return {run.__name__: heap_per_op(run, ops=8, warmup=4) for run in each}


@pytest.mark.parametrize("env_id", ["Careless-v0", pytest.param(WALKERS, marks=pytest.mark.slow)])
def test_resets_steps_snapshots_and_closing_are_flat(env_id):
    printed = run_python(
        f"""
        import gc, json, sys
        from tests.worlds.test_memory import growth

        getattr(sys, "_deactivate_opcache", lambda: None)()  # Python 3.10's would read as growth
        gc.freeze()
        print(json.dumps(growth({env_id!r})))
        """,
        env=EXACT_HEAP,
    )
    found = json.loads(printed.splitlines()[-1])
    assert found.pop("never_closed") > 2000
    assert {name: bytes_ for name, bytes_ in found.items() if bytes_ >= FLAT} == {}
