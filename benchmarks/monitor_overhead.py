"""What MemoryMonitor costs on LeakFreeCarRacing-v0: python benchmarks/monitor_overhead.py

Both envs play the same episodes, in turns of a few steps, so that a noisy machine slows both
alike. A second bare env shows the method's own error. Each round has a new monitor, and so
includes the dense sampling of its start.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
from timing import spread

from leakfree_envs import MemoryMonitor

TURN = 100  # steps
ACTION = np.array([0.0, 0.3, 0.0], np.float32)


def take_turn(env: gym.Env) -> float:
    began = time.thread_time()
    for _ in range(TURN):
        _, _, terminated, truncated, _ = env.step(ACTION)
        if terminated or truncated:
            env.reset()
    return time.thread_time() - began


def cpu_seconds(envs: dict[str, gym.Env], steps: int) -> dict[str, float]:
    # The monitor takes a share of its thread's time, which must not include the others' turns.
    threads = {name: ThreadPoolExecutor(1) for name in envs}
    spent = dict.fromkeys(envs, 0.0)
    order = np.random.default_rng(0)
    for name, env in envs.items():
        threads[name].submit(env.reset, seed=0).result()
    for _ in range(steps // TURN):
        for name in order.permutation(list(envs)):
            spent[name] += threads[name].submit(take_turn, envs[name]).result()
    for name, env in envs.items():
        threads[name].submit(env.close).result()
        threads[name].shutdown()
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    rounds = []
    for _ in range(args.rounds):
        envs = {name: gym.make("LeakFreeCarRacing-v0") for name in ("bare", "control", "monitored")}
        envs["monitored"] = MemoryMonitor(envs["monitored"])
        rounds.append(cpu_seconds(envs, args.steps))

    print(f"bare env: {spread([1e6 * spent['bare'] / args.steps for spent in rounds])} µs a step")
    for name in ("control", "monitored"):
        overheads = [100 * (spent[name] / spent["bare"] - 1) for spent in rounds]
        print(f"{name}: {spread(overheads, 1)} % more")


if __name__ == "__main__":
    main()
