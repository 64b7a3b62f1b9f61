"""What users' own levels and `readings()` cost a batch.

    python benchmarks/own_levels.py [--seconds 0.5] [--rounds 7] [STOCK_ID ...]

Actions are random, and resets are included. The given levels are generated ones, as lists, so that
the episodes are as costly as the peer's. The peers take turns, and each figure is the median
(lowest–highest) of the rounds.
"""

import argparse
import contextlib
import itertools
from collections.abc import Callable

import gymnasium as gym
import numpy as np
from speed import random_actions
from timing import interleaved, ratios, spread

from leakfree_envs.registration import STOCK_TWINS

WARM_UP = 200  # steps


def stepper(stack: contextlib.ExitStack, stock_id: str, way: str) -> Callable[[], int]:
    count = 64 if stock_id == "CarRacing-v3" else 256
    envs = gym.make_vec(f"LeakFreeBatch/{stock_id}", count)
    stack.callback(envs.close)
    envs.reset(seed=0)
    levels = list(envs.get_attr("level"))
    if way in ("kept", "new"):
        envs.set_autoreset_levels(levels)
    actions = np.array(random_actions(envs.single_action_space, 4999 + count))
    starts = itertools.cycle(np.random.default_rng(0).permutation(4999).tolist())
    upcoming = itertools.cycle(levels)

    def work() -> int:
        start = next(starts)
        _, _, terminated, truncated, _ = envs.step(actions[start : start + count])
        if way == "new" and len(ended := np.flatnonzero(terminated | truncated)):
            envs.set_autoreset_levels([next(upcoming) for _ in ended], ended)
        if way == "read":
            envs.readings()
        return count

    for _ in range(WARM_UP):
        work()
    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ids", nargs="*", default=list(STOCK_TWINS), metavar="STOCK_ID")
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()

    print("| speed, × plain | a level for each env | a new one for each episode | `readings()` |")
    print("|---|---|---|---|")
    for stock_id in args.ids:
        with contextlib.ExitStack() as stack:
            peers = {way: stepper(stack, stock_id, way) for way in ("plain", "kept", "new", "read")}
            plain, *others = interleaved(peers, args.rounds, args.seconds).values()
        cells = (spread(ratios(rates, plain), 2) for rates in others)
        print(f"| {stock_id} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
