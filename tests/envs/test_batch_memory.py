"""Batches and snapshots lose nothing, by meters that catch a loop which does."""

import contextlib
import itertools
import json

import gymnasium as gym
import numpy as np
import psutil
import pytest

from tests.envs.test_memory import EXACT_HEAP
from tests.envs.vectors import BATCH_IDS, closing, vector
from tests.support import FLAT, heap_in_use, heap_per_op, run_python

STEPS = 25


def operations(env_id, stack, kept):
    """Each repeats exactly, so that any growth is a loss. The last two are the leaky twins."""
    settings = {"num_threads": 2, "autoreset_mode": "SameStep", "max_episode_steps": 10}
    envs = stack.enter_context(closing(gym.make_vec(env_id, 4, **settings)))
    env = stack.enter_context(gym.make(env_id, render_mode="rgb_array")).unwrapped
    actions, action = envs.action_space.sample(), env.action_space.sample()
    env.reset(seed=0)
    state, level, densities = env.clone_state(), env.level, itertools.cycle([2, 3])

    def play():
        envs.reset(seed=0)
        for _ in range(STEPS):
            envs.step(actions)

    def play_one():
        env.reset(seed=0)
        env.step(action)
        env.world.gravity = (0, -1)
        env.render()

    def snapshot():
        envs.restore_state(state)
        envs.restore_state(envs.clone_state())
        with pytest.raises(ValueError, match="damaged"):
            env.restore_state(state[:-1])

    def own_levels():
        envs.reset(seed=0, options={"level": level, "physics": {"hull_density": next(densities)}})
        envs.set_autoreset_levels(list(envs.get_attr("level")))
        for _ in range(11):
            envs.step(actions)
            envs.readings(final=True)
        envs.set_autoreset_levels(None)

    def lifecycle():
        with closing(gym.make_vec(env_id, 3, num_threads=2)) as other:
            other.reset(seed=0)

    def never_closed():
        kept.append(gym.make_vec(env_id, 1))
        kept[-1].reset(seed=0)

    def hoarding():
        kept.append(env.clone_state()[:100])

    return [play, play_one, snapshot, own_levels, lifecycle, never_closed, hoarding]


def growth(env_id):
    with contextlib.ExitStack() as stack:
        each = operations(env_id, stack, kept=[])
        return {run.__name__: heap_per_op(run, ops=8, warmup=4) for run in each}


@pytest.mark.parametrize(
    "env_id",
    [
        pytest.param(id_, marks=() if "LunarLander-" in id_ else pytest.mark.slow)
        for id_ in BATCH_IDS
    ],
)
def test_steps_resets_snapshots_and_closing_are_flat(env_id):
    printed = run_python(
        f"""
        import gc, json, sys
        from tests.envs.test_batch_memory import growth

        getattr(sys, "_deactivate_opcache", lambda: None)()  # Python 3.10's would read as growth
        gc.freeze()
        print(json.dumps(growth({env_id!r})))
        """,
        env=EXACT_HEAP,
    )
    found = json.loads(printed.splitlines()[-1])
    assert found.pop("never_closed") > 2000
    assert found.pop("hoarding") > 100
    assert {name: bytes_ for name, bytes_ in found.items() if bytes_ >= FLAT} == {}


def plain_loop(stock_id, steps, hoard):
    """The growth of RSS over the second half of an unseeded run, with no forced collection."""
    readings, kept = [], []
    with vector(stock_id, 64) as envs:
        envs.reset()
        for step in range(1, steps + 1):
            observations = envs.step(envs.action_space.sample())[0]
            if step % 10 == 0:  # half of the envs are given the others' levels
                envs.set_autoreset_levels(envs.get_attr("level")[32:], range(32))
                envs.readings()
            if step % 50 == 0:
                envs.restore_state(envs.clone_state())
            if hoard:
                kept.append(observations)
            if step % (steps // 2) == 0:
                readings.append(psutil.Process().memory_info().rss)
    return readings[1] - readings[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stock_id", "steps"), [("LunarLander-v3", 3000), ("BipedalWalkerHardcore-v3", 1200)]
)
def test_a_plain_loop_is_flat(stock_id, steps):
    printed = run_python(f"""
        from tests.envs.test_batch_memory import plain_loop
        print(*(plain_loop({stock_id!r}, {steps}, hoard) for hoard in (False, True)))
    """)
    clean, hoarding = map(int, printed.split())
    assert clean < 2**20 < hoarding


@pytest.mark.parametrize("stock_id", ["LunarLander-v3", "BipedalWalkerHardcore-v3"])
def test_an_env_takes_under_64_kb_and_closing_gives_it_back(stock_id):
    count, before = 512, heap_in_use()
    with vector(stock_id, count) as envs:
        envs.reset(seed=0)
        for actions in itertools.repeat(np.ones_like(envs.action_space.sample()), 20):
            envs.step(actions)
        taken = heap_in_use() - before
    del envs
    assert 1000 < taken / count < 64_000
    assert heap_in_use() - before < taken / 4


@pytest.mark.slow
def test_a_large_vector_that_is_closed_and_still_held_gives_its_memory_to_the_system():
    printed = run_python("""
        import gymnasium as gym, psutil

        def resident():
            return psutil.Process().memory_info().rss

        gym.make_vec("leakfree_envs:LeakFreeBatch/BipedalWalker-v3", 1).close()
        before = resident()
        envs = gym.make_vec("LeakFreeBatch/BipedalWalker-v3", 4000)
        envs.reset()
        hull, taken = envs.get_attr("hull")[0], resident() - before
        envs.close()
        print(taken, resident() - before)
    """)
    taken, kept = map(int, printed.split())
    assert kept < taken / 10 and taken > 100e6


def test_a_dropped_vector_gives_its_storage_back():
    printed = run_python("""
        import warnings, gymnasium as gym
        from leakfree_envs.pooling.pool import stats_by_name

        warnings.simplefilter("ignore")
        envs = gym.make_vec("leakfree_envs:LeakFreeBatch/LunarLander-v3", 4, num_threads=2)
        envs.reset()
        body = envs.get_attr("lander")[1]
        del envs
        try:
            body.position
        except ReferenceError:
            print("lent:", stats_by_name()["batch storage"].live)
    """)
    assert printed.strip() == "lent: 0"
