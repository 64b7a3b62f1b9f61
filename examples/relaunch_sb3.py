"""Stable-Baselines3's PPO or DQN, which survives a leak in a callback.

    leakfree run --relaunch --max-memory 600MB -- python examples/relaunch_sb3.py dqn --leak 20

Needs the sb3 extra. It prints a hash of the final weights, which no relaunch changes.
"""

import argparse
import hashlib

import numpy as np
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from leakfree_envs import sb3

forgotten = []  # the leak


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("algorithm", choices=["ppo", "dqn"])
    parser.add_argument("--folder", default="sb3-run", help='"none" for model.learn() itself')
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--leak", type=float, default=0, help="MB lost in every 1,000 steps")
    args = parser.parse_args()

    def leak(*_):
        forgotten.append(np.ones(int(args.leak * 1000 * envs.num_envs), np.uint8))
        return True

    envs = VecNormalize(VecMonitor(sb3.BatchVecEnv("LeakFreeBatch/LunarLander-v3", 16)))
    common = {"learning_rate": lambda left: 1e-3 * left, "seed": 0, "device": "cpu"}
    if args.algorithm == "ppo":
        model = PPO("MlpPolicy", envs, n_steps=64, batch_size=256, n_epochs=4, **common)
    else:
        model = DQN("MlpPolicy", envs, train_freq=1, target_update_interval=250, **common)

    if args.folder == "none":
        model.learn(args.steps, callback=leak)
    else:
        sb3.learn(model, args.steps, args.folder, callback=leak)

    weights = torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()
    print("weights:", hashlib.sha256(weights.numpy().tobytes()).hexdigest())
    envs.close()


if __name__ == "__main__":
    main()
