"""RecycledVectorEnv beside AsyncVectorEnv, and the pause when a worker is replaced.

python benchmarks/recycling.py [ID ...]
"""

import argparse
import contextlib
import functools
import itertools
import os
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import psutil
from gymnasium.vector import AsyncVectorEnv, VectorEnv
from timing import ratios, spread

import leakfree_envs

START_SECONDS = 2.0


def cpu_seconds() -> float:
    """The CPU time of this process and all below it."""
    below = (child.cpu_times() for child in psutil.Process().children(recursive=True))
    return time.process_time() + sum(times.user + times.system for times in below)


def wait_until_idle() -> None:
    """Spares start in the background, and that should count against neither side."""
    while True:
        before = cpu_seconds() - time.process_time()
        time.sleep(0.3)
        if cpu_seconds() - time.process_time() - before < 0.005:
            return


def step_rates(envs: VectorEnv, actions: list, seconds: float) -> tuple[float, float]:
    """Env steps per second, and per CPU-second of all the processes together."""
    cpu_before, start = cpu_seconds(), time.perf_counter()
    for count, action in enumerate(itertools.cycle(actions), start=1):
        envs.step(action)
        if (elapsed := time.perf_counter() - start) >= seconds:
            steps = count * envs.num_envs
            break
    return steps / elapsed, steps / (cpu_seconds() - cpu_before)


def compare(env_id: str, num_envs: int, rounds: int, seconds: float) -> None:
    factories = [functools.partial(gym.make, env_id)] * num_envs
    with (
        contextlib.closing(AsyncVectorEnv(factories)) as theirs,
        contextlib.closing(leakfree_envs.RecycledVectorEnv(factories)) as ours,
    ):
        ours.action_space.seed(0)
        actions = [ours.action_space.sample() for _ in range(1000)]
        rates = {ours: [], theirs: []}
        for envs in rates:
            envs.reset(seed=0)
            step_rates(envs, actions, 0.2)
        wait_until_idle()
        for _, envs in itertools.product(range(rounds), rates):
            rates[envs].append(step_rates(envs, actions, seconds))

    print(f"{env_id}, {num_envs} envs")
    for column, unit in enumerate(("second", "CPU-second")):
        our_rates, their_rates = ([pair[column] for pair in each] for each in rates.values())
        print(
            f"  steps per {unit}: recycled {spread(our_rates)}, async {spread(their_rates)}, "
            f"ratio {spread(ratios(our_rates, their_rates), 2)}"
        )


def slow_to_start(folder: str) -> gym.Env:
    time.sleep(START_SECONDS)
    env = gym.make("CartPole-v1")
    Path(folder, str(os.getpid())).touch()
    return env


def pauses(recycles: int, prewarm: bool) -> list[float]:
    """The milliseconds of each reset that moves to a new worker."""
    found = []
    with tempfile.TemporaryDirectory() as folder:
        factory = functools.partial(slow_to_start, folder)
        with leakfree_envs.Recycled(factory, max_episodes=1, prewarm=prewarm) as env:
            env.reset(seed=0)
            for recycled in range(recycles):
                while prewarm and len(os.listdir(folder)) < recycled + 2:
                    time.sleep(0.05)
                start = time.perf_counter()
                env.reset()
                found.append(1000 * (time.perf_counter() - start))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*", default=["CartPole-v1", "LeakFreeCarRacing-v0"])
    parser.add_argument("--envs", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.7, help="of each turn")
    parser.add_argument("--recycles", type=int, default=6)
    args = parser.parse_args()
    for env_id in args.ids:
        compare(env_id, args.envs, args.rounds, args.seconds)
    if args.recycles:
        print(f"pause at a recycle in ms, for an env that takes {START_SECONDS:g} s to start")
        print(f"  with its spare ready: {spread(pauses(args.recycles, prewarm=True), 1)}")
        print(f"  with prewarm=False: {spread(pauses(1, prewarm=False))}")


if __name__ == "__main__":
    main()
