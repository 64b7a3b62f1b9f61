"""What the Gator example loses on each reset, before and after patch("chrono").

python benchmarks/gator_memory.py    (in an environment with pychrono 7.0.0)
"""

import itertools
import sys
from pathlib import Path

import leakfree_envs

sys.path.append(str(Path(__file__).parents[1]))
from patches.meter import bytes_per_call, restart_with_an_exact_heap

SEEDS = 4  # each sample follows one episode of each


def heap_per_reset(ground, samples, warm_up):
    from examples.gator import GatorEnv

    seeds = itertools.cycle(range(SEEDS))
    with GatorEnv(ground) as env:

        def short_episode():
            env.reset(seed=next(seeds))
            for _ in range(2):  # long enough for the wheels to land
                env.step([0.5, 1.0])

        for _ in range(warm_up):
            short_episode()
        return bytes_per_call(short_episode, SEEDS, samples)


def stock_and_patched(ground, samples=30, warm_up=100):
    stock = heap_per_reset(ground, samples=5, warm_up=0)
    leakfree_envs.patch("chrono")
    try:
        # The heap shrinks over the first 80 episodes, which would hide a small leak.
        return stock, heap_per_reset(ground, samples, warm_up)
    finally:
        leakfree_envs.unpatch("chrono")


if __name__ == "__main__":
    restart_with_an_exact_heap()
    for ground in ("rigid", "scm"):
        stock, patched = stock_and_patched(ground)
        print(f"{ground}: {stock:,.0f} B per reset, {patched:.1f} B patched", flush=True)
