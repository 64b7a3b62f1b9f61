"""A user's plain loop stays flat. The control calls Gymnasium's lander back from the same loop."""

import pytest

from tests.jax_envs.support import CAR, HARDCORE, LANDER
from tests.support import run_python

pytestmark = pytest.mark.jax

# Episodes are short, so that a round has many. Nothing is collected or trimmed.
METER = """
    import gymnasium as gym, jax, numpy as np, psutil
    import leakfree_envs.jax

    PAINTER = 400_000  # each of XLA's threads makes one when it first steps a car, maybe late

    def rise(operation, count, stretches=1):
        lows = []
        for _ in range(2 + stretches):  # the first warms up
            sizes = []
            for _ in range(count):
                jax.block_until_ready(operation())
                heap = psutil.heap_info()
                sizes.append(heap.heap_used + heap.mmap_used)
            lows.append(min(sizes))
        rises = np.diff(lows[1:])
        if stretches == 1:
            return rises[0] / count
        # Painters come in few of the stretches, and all that is not a painter counts.
        beside_painters = abs(rises - PAINTER * np.round(rises / PAINTER))
        return max(np.median(rises), beside_painters.mean()) / count
"""
SCAN = """
    COUNT, STEPS, LIMIT = {count}, 16, 4
    env, params = leakfree_envs.jax.make({stock_id!r}, max_episode_steps=LIMIT)
    stock = gym.make("LunarLander-v3")

    def advance(states, key):
        actions = jax.vmap(env.action_space().sample)(jax.random.split(key, COUNT))
        _, states, _, done, _ = jax.vmap(env.step, (None, 0, 0, None))(key, states, actions, params)
        if {control}:
            jax.debug.callback(lambda done: [stock.reset() for _ in range(done.sum())], done)
        return states, None

    @jax.jit
    def play(states, key):
        key, *keys = jax.random.split(key, STEPS + 1)
        return jax.lax.scan(advance, states, jax.numpy.stack(keys))[0], key

    key = jax.random.key(0)
    _, states = jax.vmap(env.reset, (0, None))(jax.random.split(key, COUNT), params)

    def operation():
        global states, key
        states, key = play(states, key)
        return states

    print(rise(operation, {rounds}, {stretches}) / (COUNT * STEPS / LIMIT))
"""


def per_episode(stock_id, count, rounds, stretches=1, control=False):
    return float(run_python(METER + SCAN.format_map(locals())))


def test_the_meter_catches_gymnasiums_lander():
    assert per_episode(LANDER, 16, 15, control=True) > 1000
    assert per_episode(LANDER, 16, 8, stretches=3, control=True) > 1000


def test_the_meter_catches_a_leak_that_strikes_in_few_stretches():
    code = """
    kept, rounds = [], iter(range(10**6))

    def operation():
        if next(rounds) % 150 == 99:
            kept.append(bytearray(200_000))

    print(rise(operation, 50, 7) / 64)  # the car's episodes in a round
    """
    assert float(run_python(METER + code)) > 16


@pytest.mark.parametrize(
    ("stock_id", "count", "rounds", "stretches"),
    [(LANDER, 256, 40, 1), (HARDCORE, 32, 80, 1), (CAR, 16, 50, 7)],
)
def test_a_scan_is_flat(stock_id, count, rounds, stretches):
    assert per_episode(stock_id, count, rounds, stretches) < 16


def test_new_episodes_stepped_one_by_one_and_envs_that_are_dropped_are_flat():
    code = """
    seeds = iter(range(10**6))
    held, _ = leakfree_envs.jax.make("LunarLander-v3")

    def an_episode(env=held):
        return env.step(None, env.reset(jax.random.key(next(seeds)))[1], 0)

    def an_env():
        return an_episode(leakfree_envs.jax.make("LunarLander-v3", enable_wind=True)[0])

    print(rise(an_episode, 1000))
    del held, an_episode.__defaults__
    print(rise(an_env, 500))
    """
    assert max(map(float, run_python(METER + code).split())) < 100
