"""Why a step costs more among 100 envs than among 10: its instructions and its cache misses.

    python benchmarks/cache_misses.py

Needs valgrind, whose counts don't depend on the machine's load. The same 100 episodes are played
each time; only how many of them take turns differs. The simulated last-level cache is 1 MB.
"""

import os
import re
import subprocess
import sys

import gymnasium as gym

TASKS = ("CarRacing", "LunarLander", "BipedalWalker")
ENVS, STEPS = 100, 70
CACHEGRIND = "--tool=cachegrind --cache-sim=yes --LL=1048576,16,64 --cachegrind-out-file=/dev/null"


def play(task: str, together: int, steps: int) -> None:
    envs = [gym.make(f"leakfree_envs:LeakFree{task}-v0") for _ in range(ENVS)]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    envs[0].action_space.seed(0)
    actions = [envs[0].action_space.sample() for _ in range(ENVS + STEPS)]
    for first in range(0, ENVS, together):
        for step in range(steps):
            for index in range(first, first + together):
                if any(envs[index].step(actions[index + step])[2:4]):
                    envs[index].reset()
    for env in envs:
        env.close()


def counts(task: str, together: int, steps: int) -> list[int]:
    """The instructions and the misses of a whole process."""
    program = [sys.executable, __file__, task, str(together), str(steps)]
    report = subprocess.run(
        ["valgrind", *CACHEGRIND.split(), *program],
        env={**os.environ, "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    totals = re.findall(r"== (?:I +refs|LL misses): +([\d,]+)", report)
    return [int(total.replace(",", "")) for total in totals]


def main() -> None:
    print("| a step, among 10 / 100 | instructions | cache misses |\n|---|---|---|")
    for task in TASKS:
        start_up, few, many = (counts(task, *run) for run in ((10, 0), (10, STEPS), (ENVS, STEPS)))
        cells = [
            " / ".join(f"{(run[column] - base) / (ENVS * STEPS):,.0f}" for run in (few, many))
            for column, base in enumerate(start_up)
        ]
        print(f"| {task} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        play(sys.argv[1], *map(int, sys.argv[2:]))
    else:
        main()
