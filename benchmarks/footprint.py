"""The size of a process with one env, and the time and memory per env from 10 to 100 of them.

python benchmarks/footprint.py
"""

import itertools
import os
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

import gymnasium as gym
import psutil
from isolation import in_a_fresh_process
from timing import interleaved

sys.path.append(str(Path(__file__).resolve().parent.parent))

from tests.support import heap_in_use

STOCK = ("CarRacing-v3", "LunarLander-v3", "BipedalWalker-v3")
COUNTS = (10, 30, 100)


def ours(stock_id: str) -> str:
    return f"leakfree_envs:LeakFree{stock_id.replace('-v3', '-v0')}"


def in_turn(env_id: str, count: int) -> Callable[[], int]:
    """Make `count` envs, and return a function that steps each of them once."""
    envs = [gym.make(env_id) for _ in range(count)]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    envs[0].action_space.seed(0)
    actions = itertools.cycle([envs[0].action_space.sample() for _ in range(997)])

    def work() -> int:
        for env, action in zip(envs, actions, strict=False):
            if any(env.step(action)[2:4]):
                env.reset()
        return count

    for _ in range(60):  # past CarRacing's opening zoom
        work()
    return work


def rss_with_one(env_id: str) -> int:
    work = in_turn(env_id, 1)
    work()
    return psutil.Process().memory_info().rss


def heap_per_env(env_id: str) -> list[float]:
    """By the heap, since the first few envs fit in resident memory that start-up left free."""
    alive, sizes = [in_turn(env_id, 1)], []
    for count in COUNTS:
        before = heap_in_use()
        alive.append(in_turn(env_id, count))
        sizes.append((heap_in_use() - before) / count)
    return sizes


def slowdowns(env_id: str) -> list[float]:
    """A step's time among each of COUNTS envs, over that among the fewest."""
    groups = {str(count): in_turn(env_id, count) for count in COUNTS}
    rates: dict[str, list[float]] = {name: [] for name in groups}
    for _ in range(5):
        for name, work in groups.items():
            rates[name] += interleaved({name: work}, 1, seconds=int(name) / 150)[name]
    medians = [statistics.median(values) for values in rates.values()]
    return [medians[0] / median for median in medians]


def main() -> None:
    counts = " / ".join(map(str, COUNTS))
    print(f"| | ours | Gymnasium | KB per env, at {counts} | time per step, at {counts} |")
    print("|---|---|---|---|---|")
    for stock_id in STOCK:
        one, stock = (in_a_fresh_process(rss_with_one, i) for i in (ours(stock_id), stock_id))
        os.environ["PYTHONMALLOC"] = "malloc"  # so that the heap counts Python's objects too
        each = [f"{size / 1e3:.0f}" for size in in_a_fresh_process(heap_per_env, ours(stock_id))]
        del os.environ["PYTHONMALLOC"]
        times = [f"{time:.2f}" for time in in_a_fresh_process(slowdowns, ours(stock_id))]
        cells = (
            f"{one / 1e6:.1f} MB",
            f"{stock / 1e6:.1f} MB",
            " / ".join(each),
            " / ".join(times),
        )
        print(f"| {stock_id.removesuffix('-v3')} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
