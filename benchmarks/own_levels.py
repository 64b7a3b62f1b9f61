"""What users' own levels and `readings()` cost a batch.

    python benchmarks/own_levels.py [--seconds 0.5] [--rounds 7] [STOCK_ID ...]

Actions are random, and resets are included. The given levels are generated ones, as lists, so that
the episodes are as costly as the peer's. The peers take turns, and each figure is the median
(lowest–highest) of the rounds.
"""

import contextlib
import itertools
from collections.abc import Callable

import numpy as np
from speed import batch_sizes, parse_arguments, started_batch
from timing import interleaved, ratios, spread

WARM_UP = 200  # steps


def stepper(stack: contextlib.ExitStack, stock_id: str, way: str) -> Callable[[], int]:
    count, _ = batch_sizes(stock_id)
    envs, actions = started_batch(stack, stock_id, count)
    levels = list(envs.get_attr("level"))
    if way in ("kept", "new"):
        envs.set_autoreset_levels(levels)
    upcoming = itertools.cycle(levels)

    def work() -> int:
        _, _, terminated, truncated, _ = envs.step(next(actions))
        if way == "new" and len(ended := np.flatnonzero(terminated | truncated)):
            envs.set_autoreset_levels([next(upcoming) for _ in ended], ended)
        if way == "read":
            envs.readings()
        return count

    for _ in range(WARM_UP):
        work()
    return work


def main() -> None:
    args = parse_arguments(__doc__, seconds=0.5)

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
