"""What an offer and a save cost, beside a clock reading and beside `pickle.dump` with `fsync`.

leakfree run --relaunch -- python benchmarks/checkpoint_cost.py [--rounds 5]
"""

import argparse
import collections
import os
import pickle
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable

import numpy as np
from timing import spread

from leakfree_envs import Checkpoints

STATES = {
    "one array of 1 GB": lambda: np.random.default_rng(0).random(125_000_000),
    "a buffer of 1 GB, a tenth full": lambda: fill(np.zeros(125_000_000), 12_500_000),
    "200,000 transitions of two small arrays": lambda: collections.deque(
        (np.ones(8), number % 4, 1.0, np.ones(8)) for number in range(200_000)
    ),
}


def fill(buffer: np.ndarray, count: int) -> np.ndarray:
    buffer[:count] = 1
    return buffer


def dump(state: object, path: str) -> None:
    with open(path, "wb") as file:
        pickle.dump(state, file, 5)
        file.flush()
        os.fsync(file.fileno())


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def after_work(call: Callable[[], object]) -> float:
    """Such an offer also looks for the supervisor's request."""
    times = []
    for _ in range(200):
        until = time.monotonic() + 0.01
        while time.monotonic() < until:
            pass
        times.append(seconds(call))
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    rounds = range(parser.parse_args().rounds)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Checkpoints(folder, keep=1) as ours:
        ours.offer(1)
        offers, clocks = (
            [timeit.timeit(call, number=10**6) for _ in rounds]
            for call in (lambda: ours.offer(1), lambda: time.monotonic())
        )
        times = [offer / clock for offer, clock in zip(offers, clocks, strict=True)]
        print(f"an offer: {statistics.median(offers):.2f} µs, {spread(times, 1)} × a clock reading")
        offers, clocks = map(after_work, (lambda: ours.offer(1), lambda: time.monotonic()))
        print(
            f"after 10 ms of work: {1e6 * offers:.1f} µs, {offers / clocks:.0f} × a clock reading"
        )
        print("\n| state | seconds to save | × `pickle.dump` |\n|---|---|---|")
        for name, make in STATES.items():
            state = make()
            pairs = [
                (seconds(ours.save, state), seconds(dump, state, f"{folder}/p")) for _ in rounds
            ]
            median = statistics.median(saving for saving, _ in pairs)
            print(f"| {name} | {median:.2f} | {spread([a / b for a, b in pairs], 2)} |")


if __name__ == "__main__":
    main()
