"""Resident memory in a user's own loop: seeded once, and never collected or trimmed.

    python benchmarks/plain_loop.py TARGET ... [--loop reset step make] [--patch] [--count N]

A target is what `leakfree soak` takes. Each loop runs in a fresh process. The precise meters
collect garbage before they read, so this is the check that they hide nothing.
"""

import argparse
import array
import itertools
import json
import time

import psutil
from isolation import in_a_fresh_process

import leakfree_envs
from leakfree_envs.diagnosis.soak import targets
from leakfree_envs.units import format_size

BATCH = {"reset": 1, "step": 100, "make": 1}  # operations between two readings
MOST_READINGS = 200_000


def operations(loop, make):
    """Yields after each operation. A "reset" and a "make" each take one step too."""
    env = make()
    env.reset(seed=0)
    while True:
        if loop == "make":
            targets.close(env)
            env = make()
        if loop != "step":
            env.reset()
        if any(env.step(env.action_space.sample())[2:4]) and loop == "step":
            env.reset()
        yield


def run(target, loop, patched, args):
    if patched:
        leakfree_envs.patch()
    factory, process = targets.load(target), psutil.Process()
    sizes = array.array("q", [1]) * MOST_READINGS  # touched now, so that it doesn't grow
    loops = operations(loop, lambda: targets.make(factory, args.kwargs))
    next(loops)
    deadline = time.process_time() + args.seconds
    for taken in range(1, MOST_READINGS + 1):
        for _ in itertools.islice(loops, BATCH[loop]):
            pass
        sizes[taken - 1] = process.memory_info().rss
        if taken * BATCH[loop] >= args.count if args.count else time.process_time() > deadline:
            break
    return sizes[:taken]


def describe(sizes, loop):
    """The first quarter is left to warm-up in the figure per operation, and in no other."""
    settled = sizes[len(sizes) // 4 :]
    growth = (settled[-1] - settled[0]) / max((len(settled) - 1) * BATCH[loop], 1)
    first, quarter, highest = (size / 1e6 for size in (sizes[0], settled[0], max(sizes)))
    return (
        f"{len(sizes) * BATCH[loop]:,} times; RSS {first:,.1f} MB at first, {quarter:,.1f} after"
        f" a quarter, {highest:,.1f} at most; then {format_size(growth)} each"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="+", metavar="TARGET")
    parser.add_argument("--loop", nargs="+", choices=BATCH, default=["reset"])
    parser.add_argument("--kwargs", type=json.loads, default={}, metavar="JSON")
    parser.add_argument("--patch", action="store_true", help="run before and after patch()")
    parser.add_argument("--seconds", type=float, default=10, help="of CPU time for each loop")
    parser.add_argument("--count", type=int, help="operations in each loop, in place of --seconds")
    args = parser.parse_args()
    for target, loop in itertools.product(args.targets, args.loop):
        for patched in (False, True)[: 1 + args.patch]:
            sizes = in_a_fresh_process(run, target, loop, patched, args)
            print(f"{target}{' patched' * patched}, {loop}: {describe(sizes, loop)}", flush=True)


if __name__ == "__main__":
    main()
