"""The batch engine's speed beside EnvPool's, and how it grows with threads and with envs.

    pip install envpool
    python benchmarks/batch_speed.py [--seconds 0.3] [--rounds 7] [STOCK_ID ...]

Actions are random, and resets are included. EnvPool runs on one thread, at the batch size that
suits it best. The peers take turns, and each figure is the median (lowest–highest) of the rounds.
The threads' column is wall-clock time, so it needs two idle cores.
"""

import contextlib
import itertools
import math
import statistics
import time
from collections.abc import Callable

import envpool
import gymnasium as gym
import numpy as np
import psutil
from isolation import in_a_fresh_process
from speed import batch_sizes, parse_arguments, random_actions, started_batch, stepper
from timing import interleaved, ratios, spread

from leakfree_envs.registration import STOCK_TWINS

POOL_SIZES = (4, 16, 64)
WARM_UP = 60  # steps: past CarRacing's opening zoom, and to a walker's first contacts


def warmed(work: Callable[[], int]) -> Callable[[], int]:
    for _ in range(WARM_UP):
        work()
    return work


def batch_stepper(
    stack: contextlib.ExitStack, stock_id: str, count: int, threads: int = 1
) -> Callable[[], int]:
    envs, actions = started_batch(stack, stock_id, count, threads)

    def work() -> int:
        envs.step(next(actions))
        return count

    return warmed(work)


def pool_stepper(env_id: str, space: gym.Space, size: int) -> Callable[[], int]:
    known = envpool.list_all_envs()
    name = next(n for n in (env_id, env_id.replace("-v3", "-v2")) if n in known)
    pool = envpool.make_gymnasium(name, num_envs=size, num_threads=1, seed=0)
    pool.reset()
    actions = np.array(random_actions(space, 499 * size))
    batches = itertools.cycle(np.split(actions, 499))

    def work() -> int:
        pool.step(next(batches))  # resets by itself
        return size

    return work


def best_pool(stock_id: str, space: gym.Space, seconds: float) -> tuple[int, Callable[[], int]]:
    pools = {size: warmed(pool_stepper(stock_id, space, size)) for size in POOL_SIZES}
    rates = interleaved(pools, 3, seconds / 2)
    best = max(POOL_SIZES, key=lambda size: statistics.median(rates[size]))
    return best, pools[best]


def speed_row(stock_id: str, rounds: int, seconds: float) -> list[str]:
    with contextlib.ExitStack() as stack:
        single = stack.enter_context(gym.make(f"LeakFreeBatch/{stock_id}"))
        on_box2d = stack.enter_context(gym.make(STOCK_TWINS[stock_id]))
        pool_size, pool = best_pool(stock_id, single.action_space, seconds)
        peers = {
            "pool": pool,
            "batch": batch_stepper(stack, stock_id, batch_sizes(stock_id)[0]),
            "sixteen": batch_stepper(stack, stock_id, 16),
            "single": stepper(single, 100),
            "on_box2d": stepper(on_box2d, 100),
        }
        rates = interleaved(peers, rounds, seconds)
    compared = [("batch", "pool"), ("sixteen", "pool"), ("single", "on_box2d")]
    return [
        f"{statistics.median(rates['batch']):,.0f} at {batch_sizes(stock_id)[0]}",
        f"{statistics.median(rates['pool']):,.0f} at {pool_size}",
        *(spread(ratios(rates[ours], rates[peer]), 1) for ours, peer in compared),
    ]


def kilobytes_per_env(stock_id: str, count: int) -> float:
    with contextlib.ExitStack() as stack:
        batch_stepper(stack, stock_id, 1)  # loads the libraries
        before = psutil.Process().memory_info().rss
        warmed(batch_stepper(stack, stock_id, count))
        return (psutil.Process().memory_info().rss - before) / count / 1024


def scaling_row(stock_id: str, rounds: int, seconds: float) -> list[str]:
    """Each pair takes the same number of steps, since a step's cost changes as episodes go on."""
    usual, large = batch_sizes(stock_id)
    with contextlib.ExitStack() as stack:
        small, big = (batch_stepper(stack, stock_id, count) for count in (usual, large))
        slowdowns = [repeat_rate(small, 20) / repeat_rate(big, 20) for _ in range(rounds)]
        steps = math.ceil(seconds * repeat_rate(small, 20) / (2 * usual))
    with contextlib.ExitStack() as stack:
        one, two = (batch_stepper(stack, stock_id, 2 * usual, threads) for threads in (1, 2))
        gains = [
            repeat_rate(two, steps, time.perf_counter) / repeat_rate(one, steps, time.perf_counter)
            for _ in range(rounds)
        ]
    return [
        f"{spread(gains, 2)} at {2 * usual}",
        f"{spread(slowdowns, 2)} from {usual} to {large:,}",
        f"{in_a_fresh_process(kilobytes_per_env, stock_id, 4 * usual):.0f}",
    ]


def repeat_rate(
    work: Callable[[], int], times: int, clock: Callable[[], float] = time.process_time
) -> float:
    start = clock()
    return sum(work() for _ in range(times)) / (clock() - start)


def main() -> None:
    args = parse_arguments(__doc__, seconds=0.3)

    tables = {
        "steps per CPU-second | a batch | EnvPool | × EnvPool | 16 envs, × EnvPool"
        " | one env, × ours on Box2D": speed_row,
        "scaling | two threads, × one | time per env, × | KB per env": scaling_row,
    }
    for heading, row in tables.items():
        print(f"\n| {heading} |\n|{'---|' * (heading.count('|') + 1)}")
        for stock_id in args.ids:
            cells = row(stock_id, args.rounds, args.seconds)
            print(f"| {stock_id} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
