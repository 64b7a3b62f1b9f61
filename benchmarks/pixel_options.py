"""What CarRacing's pixel options cost, beside a bare step and Gymnasium's wrappers.

    python benchmarks/pixel_options.py [--seconds 0.3] [--rounds 9]

Needs OpenCV, for the wrappers. Random actions, resets included. The peers take turns, and each
figure is the median (lowest–highest) of the rounds.
"""

import argparse
import contextlib
import itertools
import statistics
from collections.abc import Callable

import gymnasium as gym
from gymnasium import wrappers
from timing import interleaved, ratios, spread

import leakfree_envs  # noqa: F401

BOX2D, BATCH = "LeakFreeCarRacing-v0", "LeakFreeBatch/CarRacing-v3"
OPTIONS = {"grayscale": True, "observation_size": (84, 84), "frame_stack": 4}
VECTOR_SIZE = 64
EPISODE = 1000


def wrapped(env: gym.Env) -> gym.Env:
    env = wrappers.ResizeObservation(wrappers.GrayscaleObservation(env), (84, 84))
    return wrappers.FrameStackObservation(env, 4)


def episodes(env: gym.Env | gym.vector.VectorEnv, steps: int) -> Callable[[], int]:
    """Plays whole episodes, since a frame's cost depends on how far the camera has zoomed in."""
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(steps)]
    seeds = itertools.cycle(range(4))

    def work() -> int:
        env.reset(seed=next(seeds))
        for action in actions:
            env.step(action)
        return steps * getattr(env, "num_envs", 1)

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=0.3)
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    makers = {
        f"`{BOX2D}`": lambda **options: gym.make(BOX2D, **options),
        f"`{BATCH}`": lambda **options: gym.make(BATCH, **options),
        f"a vector of {VECTOR_SIZE}": lambda **options: gym.make_vec(BATCH, VECTOR_SIZE, **options),
    }
    print("| | µs a bare step | the three options | and `frame_skip=4` | Gymnasium's wrappers |")
    print("|---|---|---|---|---|")
    for name, make in makers.items():
        envs = {"bare": make(), "options": make(**OPTIONS), "skip": make(**OPTIONS, frame_skip=4)}
        if isinstance(envs["bare"], gym.Env):
            envs["wrappers"] = wrapped(make())
        with contextlib.ExitStack() as stack:
            peers = {}
            for peer, env in envs.items():
                stack.callback(env.close)
                peers[peer] = episodes(env, EPISODE // 4 if peer == "skip" else EPISODE)
            rates = interleaved(peers, args.rounds, args.seconds)
        cells = [f"{1e6 / statistics.median(rates['bare']):.0f}"]
        for peer in ("options", "skip", "wrappers"):
            cells.append(spread(ratios(rates["bare"], rates[peer]), 2) if peer in rates else "")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
