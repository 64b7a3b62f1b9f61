"""Real Stable-Baselines3 runs, each for a process of its own."""

import json
import os
import time
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import SubprocVecEnv

from leakfree_envs import MemoryMonitor

torch.set_num_threads(1)
SMALL_NET = {"net_arch": [16]}


def wide_pendulum():
    """Observations of 16 KB, so that the trainer's buffers are large."""
    space = gym.spaces.Box(-8, 8, (4096,), np.float32)
    env = gym.make("Pendulum-v1", max_episode_steps=50)
    return gym.wrappers.TransformObservation(env, lambda state: np.resize(state, 4096), space)


class Leaking(gym.Wrapper):
    def __init__(self, env, size):
        super().__init__(env)
        self.size, self.kept = size, []

    def step(self, action):
        self.kept.append(b"x" * self.size)
        return self.env.step(action)


def keep_losses():
    """What `losses.append(loss)` does in a training loop."""
    losses, backward = [], torch.Tensor.backward
    torch.Tensor.backward = lambda loss: (losses.append(loss), backward(loss))[1]


def monitored(case):
    env = wide_pendulum() if case != "ppo keeping losses" else gym.make("CartPole-v1")
    env = MemoryMonitor(Leaking(env, 8000) if case == "ppo on a leaking env" else env)
    if case == "sac":
        steps = 3000
        model = SAC(
            "MlpPolicy",
            env,
            buffer_size=10_000,
            train_freq=16,
            batch_size=16,
            seed=0,
            policy_kwargs=SMALL_NET,
        )
    elif case == "ppo keeping losses":
        keep_losses()
        steps = 5000
        model = PPO("MlpPolicy", env, n_steps=64, batch_size=16, n_epochs=3, seed=0)
    else:
        steps = 6000
        model = PPO("MlpPolicy", env, n_steps=512, n_epochs=1, seed=0, policy_kwargs=SMALL_NET)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.learn(steps)
    told = [str(warning.message) for warning in caught if "MemoryMonitor" in str(warning.message)]
    print(json.dumps({"growth": env.memory_growth, "warnings": told}))


class LeakingByTheClock(Leaking):
    """Loses `size` bytes a second, so that its pace stays even when the machine's load changes."""

    def __init__(self, env, size):
        super().__init__(env, 0)
        self.pace, self.stepped = size, None

    def step(self, action):
        now = time.monotonic()
        self.size, self.stepped = round(self.pace * (now - (self.stepped or now))), now
        return super().step(action)


def make_worker(rank):
    env = gym.make("CartPole-v1")
    env = LeakingByTheClock(env, 3_000_000) if rank == 2 else env
    env.pid = os.getpid()
    return env


def four_workers(record):
    """Trains until the watch, which reads large processes seldom, has enough in its `record`."""

    def readings():
        return len(json.loads(Path(record).read_text())["total"]["samples"]["seconds"])

    envs = SubprocVecEnv([lambda rank=rank: make_worker(rank) for rank in range(4)], "fork")
    model = PPO("MlpPolicy", envs, n_steps=128, n_epochs=1, seed=0).learn(1)
    enough = readings() + 20
    while readings() < enough:
        model.learn(4 * 128, reset_num_timesteps=False)
    print(json.dumps(envs.get_attr("pid")))
    envs.close()
