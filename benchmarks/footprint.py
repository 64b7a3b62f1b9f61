"""The size of a process with one env, and the time and memory per env from 10 to 100 of them.

python benchmarks/footprint.py
"""

import itertools
import multiprocessing
import statistics
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import psutil
from timing import interleaved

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


def rss_as_envs_are_added(env_id: str, counts: tuple[int, ...]) -> list[int]:
    alive, sizes = [], []
    for before, count in itertools.pairwise((0, *counts)):
        alive.append(in_turn(env_id, count - before))
        sizes.append(psutil.Process().memory_info().rss)
    return sizes


def microseconds_a_step(env_id: str) -> list[float]:
    """With COUNTS envs each, in turns, and every env doing the same number of steps."""
    groups = {str(count): in_turn(env_id, count) for count in COUNTS}
    rates: dict[str, list[float]] = {name: [] for name in groups}
    for _ in range(5):
        for name, work in groups.items():
            rates[name] += interleaved({name: work}, 1, seconds=int(name) / 150)[name]
    return [1e6 / statistics.median(values) for values in rates.values()]


def in_a_fresh_process(function: Callable[..., Any], *args: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as worker:
        return worker.apply(function, args)


def main() -> None:
    counts = " / ".join(map(str, COUNTS))
    print(f"| | ours | Gymnasium | KB per env, at {counts} | µs a step, at {counts} |")
    print("|---|---|---|---|---|")
    for stock_id in STOCK:
        (stock,) = in_a_fresh_process(rss_as_envs_are_added, stock_id, (1,))
        one, *sizes = in_a_fresh_process(rss_as_envs_are_added, ours(stock_id), (1, *COUNTS))
        each = [
            f"{(size - one) / (n - 1) / 1e3:.0f}" for size, n in zip(sizes, COUNTS, strict=True)
        ]
        times = [f"{time:.0f}" for time in in_a_fresh_process(microseconds_a_step, ours(stock_id))]
        cells = (
            f"{one / 1e6:.1f} MB",
            f"{stock / 1e6:.1f} MB",
            " / ".join(each),
            " / ".join(times),
        )
        print(f"| {stock_id.removesuffix('-v3')} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
