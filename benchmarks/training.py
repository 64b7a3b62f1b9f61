"""How much faster a whole PPO training runs on our envs, and what each kind of vector costs.

    python benchmarks/training.py [--rounds 3] [--only ppo | vectors] [STOCK_ID ...]

Needs the extra sb3, and OpenCV for the wrappers on Gymnasium's CarRacing. PPO is
Stable-Baselines3's, on one CPU thread. A round is one rollout and one update. Each figure is the
median (lowest–highest) of the rounds.
"""

import argparse
import contextlib
import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import psutil
from gymnasium import wrappers
from timing import interleaved, rate, ratios, spread

from leakfree_envs.registration import STOCK_TWINS

CAR = "CarRacing-v3"
PIXELS = {"frame_skip": 2, "grayscale": True, "observation_size": (64, 64), "frame_stack": 2}
# The number of envs, the size of a minibatch and the passes over each rollout are rl_zoo3's. They
# set the cost of a step; the rollouts are shorter than its, which only makes the rounds short.
SETTINGS = {
    CAR: (8, {"policy": "CnnPolicy", "n_steps": 32, "batch_size": 128, "n_epochs": 10}),
    "LunarLander-v3": (16, {"policy": "MlpPolicy", "n_steps": 64, "n_epochs": 4}),
    "BipedalWalker-v3": (32, {"policy": "MlpPolicy", "n_steps": 32, "n_epochs": 10}),
}
SETTINGS["LunarLanderContinuous-v3"] = SETTINGS["LunarLander-v3"]
SETTINGS["BipedalWalkerHardcore-v3"] = (16, {"policy": "MlpPolicy", "n_steps": 64, "n_epochs": 10})
VECTOR_SIZE = 8


class FrameSkip(gym.Wrapper):
    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(PIXELS["frame_skip"]):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


def stock_env(stock_id: str) -> gym.Env:
    env = gym.make(stock_id)
    if stock_id != CAR:
        return env
    env = wrappers.GrayscaleObservation(FrameSkip(env))
    env = wrappers.ResizeObservation(env, PIXELS["observation_size"])
    return wrappers.FrameStackObservation(env, PIXELS["frame_stack"])


def ppo_row(stock_id: str, rounds: int) -> list[str]:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    from leakfree_envs.sb3 import BatchVecEnv

    torch.set_num_threads(1)
    count, settings = SETTINGS[stock_id]
    options = PIXELS if stock_id == CAR else {}
    vectors = {
        "stock": DummyVecEnv([functools.partial(stock_env, stock_id)] * count),
        "box2d": DummyVecEnv([lambda: gym.make(STOCK_TWINS[stock_id], **options)] * count),
        "batch": BatchVecEnv(f"LeakFreeBatch/{stock_id}", count, **options),
    }

    def trainer(envs: Any) -> Callable[[], int]:
        model = PPO(env=envs, seed=0, device="cpu", **settings)
        steps = count * settings["n_steps"]
        return lambda: model.learn(steps, reset_num_timesteps=False) and steps

    rates = interleaved({name: trainer(envs) for name, envs in vectors.items()}, rounds, 1e-3)
    for envs in vectors.values():
        envs.close()
    gains = [spread(ratios(rates[ours], rates["stock"]), 2) for ours in ("box2d", "batch")]
    return [f"{statistics.median(rates['stock']):,.0f}", *gains]


def cpu_with_children() -> float:
    children = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


def vector_row(stock_id: str, rounds: int) -> list[str]:
    ours = f"leakfree_envs:{STOCK_TWINS[stock_id]}"
    kinds = [(ours, "async"), (ours, "sync"), (f"LeakFreeBatch/{stock_id}", None)]
    cells = []
    for env_id, mode in kinds:
        with contextlib.closing(gym.make_vec(env_id, VECTOR_SIZE, mode)) as envs:
            envs.reset(seed=0)
            envs.action_space.seed(0)
            actions = [envs.action_space.sample() for _ in range(200)]

            def work(envs: Any = envs, actions: list[Any] = actions) -> int:
                for action in actions:
                    envs.step(action)
                return len(actions) * VECTOR_SIZE

            work()
            cells.append(spread([1e6 / rate(work, 0.5, cpu_with_children) for _ in range(rounds)]))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ids", nargs="*", default=list(STOCK_TWINS), metavar="STOCK_ID")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["ppo", "vectors"])
    args = parser.parse_args()
    tables = {
        "vectors": ("CPU µs an env step | `async` | `sync` | batch", vector_row),
        "ppo": ("PPO | Gymnasium, steps per CPU-second | ours on Box2D, × | batch, ×", ppo_row),
    }
    for heading, row in [tables[args.only]] if args.only else tables.values():
        print(f"\n| {heading} |\n|---|---|---|---|")
        for stock_id in args.ids:
            print(f"| {stock_id} | {' | '.join(row(stock_id, args.rounds))} |", flush=True)


if __name__ == "__main__":
    main()
