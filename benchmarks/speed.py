"""Steps per CPU-second of our Box2D envs, Gymnasium's and EnvPool's, and where our time goes.

    pip install envpool
    python benchmarks/speed.py [--seconds 1] [--rounds 7] [STOCK_ID ...]

Everything runs through `gym.make` on random actions, resets included. EnvPool steps 16 envs on
one thread. The peers take turns, and each figure is the median (lowest–highest) of the rounds.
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
import envpool
import gymnasium as gym
import numpy as np
from timing import interleaved, ratios, spread

from leakfree_envs.drawing import Scene
from leakfree_envs.registration import STOCK_TWINS

POOL_SIZE = 16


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


def pool_stepper(env_id: str, space: gym.Space) -> Callable[[], int]:
    known = envpool.list_all_envs()
    name = next(n for n in (env_id, env_id.replace("-v3", "-v2")) if n in known)
    pool = envpool.make_gymnasium(name, num_envs=POOL_SIZE, num_threads=1, seed=0)
    pool.reset()
    actions = np.array(random_actions(space, 499 * POOL_SIZE))
    batches = itertools.cycle(np.split(actions, 499))

    def work() -> int:
        pool.step(next(batches))  # resets by itself
        return POOL_SIZE

    return work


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
    stored, call = owner.__dict__[method], getattr(owner, method)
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


def breakdown(env_id: str, steps: int = 20_000, batch: int = 500) -> dict[str, float]:
    """Microseconds a step. Twin envs play the same episodes, so the clocks don't slow the total."""
    plain, probed = gym.make(env_id), gym.make(env_id)
    plain_work, probed_work = stepper(plain, batch), stepper(probed, batch)
    spent: Counter[str] = Counter()
    total = 0.0
    for _ in range(steps // batch):
        start = time.thread_time()
        plain_work()
        total += time.thread_time() - start
        with (
            clocked(Box2D.b2World, "Step", spent),
            clocked(Scene, "paint", spent),
            clocked(type(probed.unwrapped), "reset", spent),
        ):
            probed_work()
    plain.close()
    probed.close()
    parts = {name: spent[name] for name in ("Step", "paint", "reset")}
    parts |= {"rest": total - sum(parts.values()), "total": total}
    return {name: seconds / steps * 1e6 for name, seconds in parts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ids", nargs="*", default=list(STOCK_TWINS), metavar="STOCK_ID")
    parser.add_argument("--seconds", type=float, default=1.0)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()

    print("| steps per CPU-second | ours | Gymnasium | EnvPool | × Gymnasium | × EnvPool |")
    print("|---|---|---|---|---|---|")
    for stock_id in args.ids:
        with gym.make(STOCK_TWINS[stock_id]) as ours, gym.make(stock_id) as stock:
            peers = {
                "ours": stepper(ours, 100),
                "stock": stepper(stock, 20),
                "pool": pool_stepper(stock_id, stock.action_space),
            }
            if stock_id == "CarRacing-v3":  # past the opening zoom, which slows the peers most
                for _ in range(60):
                    peers["pool"]()
                for _ in range(3):
                    peers["stock"]()
            rates = interleaved(peers, args.rounds, args.seconds)
        cells = [spread(rates[peer]) for peer in peers]
        cells += [spread(ratios(rates["ours"], rates[peer]), 2) for peer in ("stock", "pool")]
        print(f"| {stock_id} | {' | '.join(cells)} |", flush=True)

    print("\n| µs a step | solver | drawing | resets | the rest | total | × solver |")
    print("|---|---|---|---|---|---|---|")
    for stock_id in args.ids:
        parts = breakdown(STOCK_TWINS[stock_id])
        cells = [f"{microseconds:.1f}" for microseconds in parts.values()]
        print(f"| {stock_id} | {' | '.join(cells)} | {parts['total'] / parts['Step']:.2f} |")

    print("\n| ms a reset | ours | Gymnasium | × Gymnasium |\n|---|---|---|---|")
    for stock_id in args.ids:
        with gym.make(STOCK_TWINS[stock_id]) as ours, gym.make(stock_id) as stock:
            peers = {"ours": resetter(ours), "stock": resetter(stock)}
            rates = interleaved(peers, args.rounds, args.seconds / 4)
        cells = [f"{1000 / statistics.median(rates[peer]):.2f}" for peer in peers]
        print(f"| {stock_id} | {' | '.join(cells)} | {spread(ratios(*rates.values()), 1)} |")


if __name__ == "__main__":
    main()
