"""Trains a small pixel policy on our CarRacing, then drives the same seeds on ours and on stock.

    python benchmarks/pixel_policy.py [--seeds 20]

The policy learns by DAgger from the tests' scripted driver, which gives a competent one in minutes
on a CPU. It sees nothing but the observation. Needs torch.
"""

import argparse
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from torch import nn

sys.path.append(str(Path(__file__).resolve().parent.parent))

from tests.envs.drivers import race

OURS, STOCK = "leakfree_envs:LeakFreeCarRacing-v0", "CarRacing-v3"
FIRST_TRAINING_SEED = 10_000
ROUNDS, EPISODES_A_ROUND, UPDATES_A_ROUND = 5, 6, 600


def new_policy() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 8, 4, stride=4),
        nn.ReLU(),
        nn.Conv2d(8, 16, 4, stride=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 11 * 11, 64),
        nn.ReLU(),
        nn.Linear(64, 3),
    )


def as_input(frames: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(frames)).permute(0, 3, 1, 2) / 64 - 2


@torch.no_grad()
def act(policy: nn.Module, frame: np.ndarray) -> np.ndarray:
    action = policy(as_input(frame[None]))[0].numpy()
    action[2] *= action[2] > 0.15  # a brake that drags a little stops the car
    return action.clip([-1, 0, 0], 1).astype(np.float32)


def train() -> nn.Module:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    policy = new_policy()
    optimizer = torch.optim.Adam(policy.parameters(), 1e-3)
    frames, labels = [], []
    with gym.make(OURS) as env:
        env.reset(seed=FIRST_TRAINING_SEED)
        for lesson in range(ROUNDS):
            for _ in range(EPISODES_A_ROUND):
                frame, over = env.reset()[0], False
                while not over:
                    frames.append(frame)
                    labels.append(race(env))
                    teacher_drives = rng.random() < 0.5**lesson
                    action = labels[-1] if teacher_drives else act(policy, frame)
                    frame, _, terminated, truncated, _ = env.step(action)
                    over = terminated or truncated
            for _ in range(UPDATES_A_ROUND):
                batch = rng.integers(len(frames), size=64)
                predicted = policy(as_input(np.array([frames[i] for i in batch])))
                wanted = torch.from_numpy(np.array([labels[i] for i in batch]))
                optimizer.zero_grad()
                nn.functional.mse_loss(predicted, wanted).backward()
                optimizer.step()
    print(f"{sum(p.numel() for p in policy.parameters()):,} weights, {len(frames):,} frames")
    return policy


def returns(policy: nn.Module, env_id: str, seeds: range) -> np.ndarray:
    totals = np.zeros(len(seeds))
    with gym.make(env_id) as env:
        for seed in seeds:
            frame, over = env.reset(seed=seed)[0], False
            while not over:
                frame, reward, terminated, truncated, _ = env.step(act(policy, frame))
                totals[seed] += reward
                over = terminated or truncated
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    torch.set_num_threads(1)
    policy = train()
    results = {}
    for name, env_id in (("ours", OURS), ("stock", STOCK)):
        results[name] = returns(policy, env_id, seeds)
        print(name, results[name].round().astype(int).tolist(), flush=True)
    results["ours less stock"] = results["ours"] - results["stock"]
    for name, values in results.items():
        error = values.std(ddof=1) / np.sqrt(len(values))
        print(f"{name}: {values.mean():.1f} ± {error:.1f} (standard error)")


if __name__ == "__main__":
    main()
