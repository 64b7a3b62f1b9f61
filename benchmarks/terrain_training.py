"""Does PPO learn TerrainDrive? Trains on new maps, then drives the 100 maps of seeds 0 to 99.

    python benchmarks/terrain_training.py [--steps 200000]

Needs the extras panda3d and sb3.
"""

import argparse
import collections
import time

import gymnasium as gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import leakfree_envs  # noqa: F401

ID = "LeakFreeTerrainDrive-v0"


def endings(model: PPO, normalizer: VecNormalize) -> dict[str, int]:
    reasons: collections.Counter[str] = collections.Counter()
    with gym.make(ID) as env:
        for seed in range(100):
            state, info = env.reset(seed=seed)
            while "reason" not in info:
                action, _ = model.predict(normalizer.normalize_obs(state), deterministic=True)
                state, _, _, _, info = env.step(action)
            reasons[info["reason"]] += 1
    return dict(reasons.most_common())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=1000, help="100 or more: not a test map's")
    args = parser.parse_args()

    torch.set_num_threads(1)
    envs = VecNormalize(DummyVecEnv([lambda: gym.make(ID)] * 16))
    model = PPO("MlpPolicy", envs, n_steps=256, batch_size=256, seed=args.seed, device="cpu")
    model.learn(args.steps)
    envs.close()
    print(f"after {args.steps:,} steps, {time.process_time():.0f} CPU-s: {endings(model, envs)}")


if __name__ == "__main__":
    main()
