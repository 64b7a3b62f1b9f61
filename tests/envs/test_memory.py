"""Our envs lose nothing, by a meter that catches stock's losses."""

import itertools
import json

import gymnasium as gym
import psutil
import pytest

from leakfree_envs.registration import STOCK_TWINS
from tests.support import FLAT, heap_per_op, run_python

NEAR_REPEATS = {"LunarLanderContinuous-v3", "BipedalWalker-v3"}  # the others cover their code
SEEDS = 4
FRAMES = 10
# Python's small objects go through malloc too, and freed chunks stop counting as in use.
EXACT_HEAP = {"PYTHONMALLOC": "malloc", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


def measure(env_id, scenario, ops):
    """Growth of the heap and of RSS per operation. Every round plays the same seeds."""
    seeds = itertools.cycle(range(SEEDS))
    episodes = itertools.count()
    env = gym.make(env_id, render_mode=scenario if scenario.endswith(("array", "pixels")) else None)
    actions = [env.action_space.sample() for _ in range(250 if scenario == "step" else FRAMES)]

    def reset():
        env.reset(seed=next(seeds))

    def play():
        reset()
        for action in actions:
            env.step(action)
            if env.render_mode:
                env.render()

    def curriculum():
        """Each episode has a body that no other had, and a program that looks at it."""
        reset()
        core, physics = env.unwrapped, {"hull_density": 2 + next(episodes) / 1024}
        env.reset(seed=0, options={"level": core.level, "physics": physics})
        for body in core.car.wheels if hasattr(core, "car") else core.legs:
            body.linearVelocity.x = body.fixtures[0].density

    def lifecycle():
        with gym.make(env_id) as other:
            other.reset(seed=next(seeds))

    operation = {"reset": reset, "curriculum": curriculum, "lifecycle": lifecycle}.get(
        scenario, play
    )
    per_call = len(actions) if operation is play else 1
    heap_per_op(operation, ops, rounds=1, warmup=0)
    rss = psutil.Process().memory_info().rss
    heap = heap_per_op(operation, ops, warmup=0) / per_call
    return heap, psutil.Process().memory_info().rss - rss


def in_fresh_process(env_id, cases):
    printed = run_python(
        f"""
        import gc, json, sys
        from tests.envs.test_memory import measure

        # Python 3.10 gives a function a cache on its 1,024th call, which would read as growth.
        getattr(sys, "_deactivate_opcache", lambda: None)()
        gc.freeze()  # the imports, so that each sample's collection is quick
        print(json.dumps({{name: measure({env_id!r}, name, ops) for name, ops in {cases}.items()}}))
    """,
        env=EXACT_HEAP,
    )
    return json.loads(printed.splitlines()[-1])


@pytest.mark.parametrize(
    "env_id",
    [
        pytest.param(ours, marks=pytest.mark.slow if stock in NEAR_REPEATS else ())
        for stock, ours in STOCK_TWINS.items()
    ],
)
def test_ours_are_flat(env_id):
    cases = {"reset": 32, "lifecycle": 32, "step": SEEDS, "rgb_array": 2 * SEEDS}
    cases["curriculum"] = 16
    if "CarRacing" in env_id:
        cases["state_pixels"] = 2 * SEEDS
        # The slack in its many chunks wanders by some 600 bytes a round.
        cases["reset"] = cases["curriculum"] = 96
    for scenario, (heap, rss) in in_fresh_process(env_id, cases).items():
        assert heap < FLAT, scenario
        assert rss < 2**21, scenario


@pytest.mark.parametrize(
    ("stock_id", "scenario", "ops", "at_least"),
    [
        ("CarRacing-v3", "reset", 2 * SEEDS, 1500),
        ("CarRacing-v3", "lifecycle", SEEDS, 50_000),
        ("LunarLander-v3", "reset", 32, 1000),
        ("BipedalWalker-v3", "lifecycle", 32, 200),
    ],
)
def test_the_same_meter_catches_stock(stock_id, scenario, ops, at_least):
    heap, _ = in_fresh_process(stock_id, {scenario: ops})[scenario]
    assert heap > at_least
