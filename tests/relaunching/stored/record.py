"""Saves a sample in an empty folder. In any folder, it prints what the checkpoint leads to."""

import random
import sys

import gymnasium as gym
import numpy as np

import leakfree_envs


class Agent:
    def __init__(self):
        self.buffer = np.zeros((40_000, 2), np.float32)
        self.rewards = self.buffer[::-1, 1]
        self.buffer[:2] = 3


def plain(folder):
    checkpoints = leakfree_envs.Checkpoints(folder)
    if (state := checkpoints.load()) is None:
        random.seed(1), np.random.seed(2)
        envs = gym.make_vec("LeakFreeBatch/LunarLander-v3", 2)
        envs.reset(seed=3), envs.step([1, 2])
        checkpoints.save(state := {"agent": Agent(), "envs": envs, "draw": np.random.rand})
    state["agent"].rewards[-1] = 4
    print(state["agent"].buffer[:3].tolist(), random.random(), state["draw"]())
    print(state["envs"].step([0, 3])[0].tolist())


def sb3(folder):
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.vec_env import VecNormalize

    from leakfree_envs.sb3 import BatchVecEnv, learn

    envs = VecNormalize(BatchVecEnv("LeakFreeBatch/LunarLander-v3"))
    model = DQN("MlpPolicy", envs, buffer_size=200, policy_kwargs={"net_arch": []}, device="cpu")
    learn(model, 120, folder)  # with no seed, so only the checkpoint gives these numbers
    print(model.q_net.q_net[0].bias.tolist(), envs.obs_rms.mean.tolist(), torch.rand(1).item())
    print(model.replay_buffer.rewards[117:121].tolist(), model.exploration_rate)


if __name__ == "__main__":
    (sb3 if sys.argv[2:] else plain)(sys.argv[1])
