"""Steps per CPU-second of our Box2D envs and Gymnasium's, and where our time goes.

    python benchmarks/speed.py [--seconds 1] [--rounds 7] [STOCK_ID ...]

Everything runs through `gym.make` on random actions, resets included. The peers take turns,
and each figure is the median (lowest–highest) of the rounds.
"""

import argparse
import contextlib
import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import Box2D
import gymnasium as gym
import numpy as np
from timing import interleaved, ratios, spread

from leakfree_envs.registration import STOCK_TWINS


def random_actions(space: gym.Space, count: int) -> list[Any]:
    space.seed(0)
    return [space.sample() for _ in range(count)]


def stepper(env: gym.Env, batch: int) -> Callable[[], int]:
    env.reset(seed=0)
    actions = itertools.cycle(random_actions(env.action_space, 4999))

    def work() -> int:
        for action in itertools.islice(actions, batch):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return batch

    return work


def batch_sizes(stock_id: str) -> tuple[int, int]:
    """A usual batch, and a very large one."""
    return (64, 512) if stock_id == "CarRacing-v3" else (256, 4096)


def started_batch(
    stack: contextlib.ExitStack, stock_id: str, count: int, threads: int = 1
) -> tuple[Any, Iterator[Any]]:
    """A vector that has been reset, and endless random actions for it."""
    envs = gym.make_vec(f"LeakFreeBatch/{stock_id}", count, num_threads=threads)
    stack.callback(envs.close)
    envs.reset(seed=0)
    actions = np.array(random_actions(envs.single_action_space, 4999 + count))
    starts = np.random.default_rng(0).permutation(4999).tolist()
    return envs, (actions[start : start + count] for start in itertools.cycle(starts))


def resetter(env: gym.Env) -> Callable[[], int]:
    env.reset(seed=0)

    def work() -> int:
        env.reset()
        return 1

    return work


def clock_cost() -> float:
    """What timing nothing reads. Left in, it would flatter the solver's share of a short step."""
    return statistics.median(-time.thread_time() + time.thread_time() for _ in range(101))


@contextlib.contextmanager
def clocked(owner: type, method: str, spent: Counter[str]) -> Iterator[None]:
    """Add the time in `owner.method` to `spent`, unless it is called from inside a reset."""
    owner = next(base for base in owner.__mro__ if method in vars(base))
    stored, call = vars(owner)[method], getattr(owner, method)
    overhead = clock_cost()

    def timed(*args: Any, **kwargs: Any) -> Any:
        outside, start = spent.copy() if method == "reset" else None, time.thread_time()
        result = call(*args, **kwargs)
        elapsed = time.thread_time() - start - overhead
        if outside is not None:
            spent.subtract(spent - outside)
        spent[method] += elapsed
        return result

    setattr(owner, method, timed)
    try:
        yield
    finally:
        setattr(owner, method, stored)


def breakdown(env_id: str, steps: int = 20_000, batch: int = 500) -> list[float]:
    """The shares of the solver, resets and the rest. An env with no clocks gives the total."""
    plain, probed = gym.make(env_id), gym.make(env_id)
    spent: Counter[str] = Counter()
    plain_work = stepper(plain, batch)
    with clocked(Box2D.b2World, "Step", spent):  # an episode keeps the method that it began with
        probed_work = stepper(probed, batch)
    total = 0.0
    for _ in range(steps // batch):
        start = time.thread_time()
        plain_work()
        total += time.thread_time() - start
        with (
            clocked(Box2D.b2World, "Step", spent),
            clocked(type(probed.unwrapped), "reset", spent),
        ):
            probed_work()
    plain.close()
    probed.close()
    solver, resets = spent["Step"] / total, spent["reset"] / total
    return [solver, resets, 1 - solver - resets]


def parse_arguments(doc: str, seconds: float) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=doc.splitlines()[0])
    parser.add_argument("ids", nargs="*", default=list(STOCK_TWINS), metavar="STOCK_ID")
    parser.add_argument("--seconds", type=float, default=seconds)
    parser.add_argument("--rounds", type=int, default=7)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments(__doc__, seconds=1.0)

    print("| steps per CPU-second | ours | Gymnasium | × Gymnasium |")
    print("|---|---|---|---|")
    for stock_id in args.ids:
        with gym.make(STOCK_TWINS[stock_id]) as ours, gym.make(stock_id) as stock:
            peers = {
                "ours": stepper(ours, 100),
                "stock": stepper(stock, 20),
            }
            if stock_id == "CarRacing-v3":  # past the opening zoom, which slows Gymnasium most
                for _ in range(3):
                    peers["stock"]()
            rates = interleaved(peers, args.rounds, args.seconds)
        cells = [spread(rates[peer]) for peer in peers]
        cells.append(spread(ratios(rates["ours"], rates["stock"]), 2))
        print(f"| {stock_id} | {' | '.join(cells)} |", flush=True)

    print("\n| share of the time | solver | resets | the rest |\n|---|---|---|---|")
    for stock_id in args.ids:
        cells = [f"{share:.0%}" for share in breakdown(STOCK_TWINS[stock_id])]
        print(f"| {stock_id} | {' | '.join(cells)} |")

    print("\n| ms a reset | ours | Gymnasium | × Gymnasium |\n|---|---|---|---|")
    for stock_id in args.ids:
        with gym.make(STOCK_TWINS[stock_id]) as ours, gym.make(stock_id) as stock:
            peers = {"ours": resetter(ours), "stock": resetter(stock)}
            rates = interleaved(peers, args.rounds, args.seconds / 4)
        cells = [f"{1000 / statistics.median(rates[peer]):.2f}" for peer in peers]
        print(f"| {stock_id} | {' | '.join(cells)} | {spread(ratios(*rates.values()), 1)} |")


if __name__ == "__main__":
    main()
