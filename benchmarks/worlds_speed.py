"""Tasks on `leakfree_envs.worlds`, beside the same tasks on pybox2d.

    pip install pettingzoo
    python benchmarks/worlds_speed.py [--seconds 0.5] [--rounds 9]

Actions are random, and resets are included. The peers take turns on one thread, and each figure is
the median (lowest–highest) of the rounds. pybox2d's juggler runs alone, or in a `SyncVectorEnv` if
that is faster.
"""

import argparse
import contextlib
import itertools
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo.sisl import multiwalker_v10
from timing import interleaved, ratios, spread

from leakfree_envs.pettingzoo import multiwalker

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import juggle  # noqa: F401
import juggle_box2d  # noqa: F401

Work = Callable[[], int]
WARM_UP = 200  # steps, so that the episodes have drifted apart


def some_actions(space: gym.Space) -> Any:
    space.seed(0)
    return itertools.cycle([space.sample() for _ in range(499)])


def vector(stack: contextlib.ExitStack, env_id: str, count: int) -> Work:
    envs = stack.enter_context(contextlib.closing(gym.make_vec(env_id, count)))
    envs.reset(seed=0)
    actions = some_actions(envs.action_space)
    for _ in range(WARM_UP):
        envs.step(next(actions))
    return lambda: len(envs.step(next(actions))[2])


def single(stack: contextlib.ExitStack, env_id: str) -> Work:
    env = stack.enter_context(gym.make(env_id))
    env.reset(seed=0)
    actions = some_actions(env.action_space)

    def work() -> int:
        for _ in range(100):
            if any(env.step(next(actions))[2:4]):
                env.reset()
        return 100

    return work


def parallel(stack: contextlib.ExitStack, make: Callable[[], Any]) -> Work:
    env = stack.enter_context(contextlib.closing(make()))
    env.reset(seed=0)
    actions = some_actions(gym.spaces.Box(-1, 1, (3, 4), np.float32))

    def work() -> int:
        for _ in range(10):
            env.step(dict(zip(env.agents, next(actions), strict=True)))
            if not env.agents:
                env.reset()
        return 10

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()

    print("| steps per CPU-second | pybox2d | 256 envs | × | 16 envs, × | one env, × |")
    print("|---|---|---|---|---|---|")
    with contextlib.ExitStack() as stack:
        walkers = "LeakFreeBatch/Multiwalker-v10"
        tasks = {
            "Multiwalker": {
                "peer": parallel(stack, multiwalker_v10.parallel_env),
                "many": vector(stack, walkers, 256),
                "few": vector(stack, walkers, 16),
                "one": parallel(stack, multiwalker),
            },
            "the guide's juggler": {
                "peer": single(stack, "JuggleOnBox2D-v0"),
                "peer in a vector": vector(stack, "JuggleOnBox2D-v0", 256),
                "many": vector(stack, "Juggle-v0", 256),
                "few": vector(stack, "Juggle-v0", 16),
                "one": single(stack, "Juggle-v0"),
            },
        }
        for name, peers in tasks.items():
            rates = interleaved(peers, args.rounds, args.seconds)
            peer = max((rates[key] for key in rates if "peer" in key), key=statistics.median)
            speeds = [f"{statistics.median(each):,.0f}" for each in (peer, rates["many"])]
            gains = [spread(ratios(rates[key], peer), 1) for key in ("many", "few", "one")]
            print(f"| {name} | {' | '.join(speeds + gains)} |", flush=True)


if __name__ == "__main__":
    main()
