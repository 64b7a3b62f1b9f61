"""Trains PPO with one seed on our LunarLander and on Gymnasium's, and compares every episode.

    python benchmarks/same_learning.py [--steps 200000] [--plot FILE.png]

Needs the extra sb3, and matplotlib to plot.
"""

import argparse
import sys

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

IDS = ("LunarLander-v3", "leakfree_envs:LeakFreeLunarLander-v0")


def train(env_id: str, steps: int) -> tuple[list[float], torch.Tensor]:
    """The return of each episode in the order in which they ended, and the final weights."""
    returns: list[float] = []

    def record(scope: dict, _: dict) -> bool:
        returns.extend(info["episode"]["r"] for info in scope["infos"] if "episode" in info)
        return True

    envs = DummyVecEnv([lambda: Monitor(gym.make(env_id))] * 16)
    settings = {"n_steps": 256, "n_epochs": 4, "gamma": 0.999, "gae_lambda": 0.98, "ent_coef": 0.01}
    model = PPO("MlpPolicy", envs, learning_rate=1e-3, seed=0, device="cpu", **settings)
    model.learn(steps, callback=record)
    envs.close()
    return returns, torch.nn.utils.parameters_to_vector(model.policy.parameters())


def plot(curves: list[list[float]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    for env_id, returns, width in zip(IDS, curves, (5, 1.2), strict=True):
        smooth = np.convolve(returns, np.ones(50) / 50, "valid")
        color = "#f0a58a" if width > 2 else "#1565c0"
        axes.plot(smooth, color, linewidth=width, label=env_id.split(":")[-1])
    axes.set(xlabel="episode", ylabel="return, mean of 50")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--plot")
    args = parser.parse_args()
    torch.set_num_threads(1)
    (stock, stock_weights), (ours, our_weights) = (train(env_id, args.steps) for env_id in IDS)
    for env_id, returns in zip(IDS, (stock, ours), strict=True):
        first, last = np.mean(returns[:50]), np.mean(returns[-50:])
        print(f"{env_id}: {len(returns)} episodes, first 50 {first:.1f}, last 50 {last:.1f}")
    same_weights = torch.equal(stock_weights, our_weights)
    print(f"every return equal: {stock == ours}; final weights equal: {same_weights}")
    if args.plot:
        plot([stock, ours], args.plot)
    return 0 if stock == ours and same_weights else 1


if __name__ == "__main__":
    sys.exit(main())
