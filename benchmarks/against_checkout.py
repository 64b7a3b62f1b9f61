"""This checkout's batch engine beside another's, on the same episodes.

    python benchmarks/against_checkout.py OTHER_CHECKOUT [ID:ENVS ...]

Build the other with `python setup.py build_ext --inplace`. Each runs in a process of its own, and
they take turns of a few hundredths of a second, so that a noisy machine treats both alike.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from timing import spread

USUAL = (
    "LunarLander-v3:256 BipedalWalker-v3:256 BipedalWalkerHardcore-v3:256 CarRacing-v3:64 "
    "LunarLander-v3:16 BipedalWalker-v3:16 LunarLander-v3:1 BipedalWalker-v3:1"
)
STEPPER = """
import itertools, sys, time, gymnasium as gym, leakfree_envs
envs = gym.make_vec("LeakFreeBatch/" + sys.argv[1], int(sys.argv[2]))
envs.reset(seed=0)
envs.action_space.seed(0)
actions = itertools.cycle([envs.action_space.sample() for _ in range(499)])
for steps in sys.stdin:
    start = time.process_time()
    for _ in range(int(steps)):
        envs.step(next(actions))
    print(time.process_time() - start, flush=True)
envs.close()
"""
WARM_UP, TURN = 200, 0.03  # steps, and seconds


def seconds_for(stepper: subprocess.Popen, steps: int) -> float:
    print(steps, file=stepper.stdin, flush=True)
    return float(stepper.stdout.readline())


def started(checkout: Path, env_id: str, count: str) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-c", STEPPER, env_id, count],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("cases", nargs="*", default=USUAL.split())
    parser.add_argument("--rounds", type=int, default=7, help="of ten turns each")
    args = parser.parse_args()

    print("| id | envs | steps per CPU-second | × the other |\n|---|---|---|---|")
    for case in args.cases:
        env_id, count = case.split(":")
        here = Path(__file__).resolve().parent.parent
        with (
            started(here, env_id, count) as ours,
            started(args.other.resolve(), env_id, count) as other,
        ):
            seconds_for(other, WARM_UP)
            steps = max(round(TURN * WARM_UP / seconds_for(ours, WARM_UP)), 1)
            gains, spent = [], 0.0
            for _ in range(args.rounds):
                turns = [(seconds_for(ours, steps), seconds_for(other, steps)) for _ in range(10)]
                mine, theirs = map(sum, zip(*turns, strict=True))
                gains.append(theirs / mine)
                spent += mine
        rate = 10 * args.rounds * steps * int(count) / spent
        print(f"| {env_id} | {count} | {rate:,.0f} | {spread(gains, 2)} |", flush=True)


if __name__ == "__main__":
    main()
