"""Real training with one fault, until it is stopped: python faulty_training.py FAULT"""

import collections
import ctypes
import io
import logging
import sys
import types

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import SubprocVecEnv

log = logging.getLogger("train")
stats = types.SimpleNamespace(losses=[], episodes={}, replay=collections.deque(maxlen=10**6))
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


class Task(gym.ObservationWrapper):
    def __init__(self, fault, size=256):
        super().__init__(gym.make("CartPole-v1", max_episode_steps=10))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float32)
        self.fault, self.episode, self.frames = fault, 0, []

    def observation(self, state):
        return np.resize(state, self.observation_space.shape)

    def reset(self, **options):
        self.episode += 1
        if self.fault == "dict":
            stats.episodes[self.episode] = np.ones((10, 256))
        return super().reset(**options)

    def step(self, action):
        if self.fault == "handler":
            log.addHandler(logging.StreamHandler(io.StringIO()))
        elif self.fault == "malloc":
            ctypes.memset(libc.malloc(2000), 1, 2000)
        elif self.fault == "worker":
            self.frames.append(np.ones(4000, np.uint8))
        elif self.fault == "deque":
            stats.replay.append(np.ones(2000, np.uint8))
        return super().step(action)


def reinforce():
    env = gym.make("CartPole-v1", max_episode_steps=30)
    layers = torch.nn.Linear(4, 64), torch.nn.Tanh(), torch.nn.Linear(64, 2)
    policy = torch.nn.Sequential(*layers)
    optimizer = torch.optim.Adam(policy.parameters())
    while True:
        state, ended, chosen = env.reset()[0], False, []
        while not ended:
            choice = torch.distributions.Categorical(logits=policy(torch.as_tensor(state)))
            chosen.append(choice.log_prob(action := choice.sample()))
            state, _, terminated, truncated, _ = env.step(action.item())
            ended = terminated or truncated
        loss = -torch.stack(chosen).sum() * len(chosen)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        stats.losses.append(loss)


def main(fault):
    torch.set_num_threads(1)
    if fault == "losses":
        reinforce()
    elif fault == "replay":
        model = DQN("MlpPolicy", Task(fault), buffer_size=500_000, train_freq=16)
    elif fault == "worker":
        makers = [lambda rank=rank: Task(fault if rank == 2 else None) for rank in range(4)]
        model = PPO("MlpPolicy", SubprocVecEnv(makers, "fork"), n_steps=128, n_epochs=2)
    else:
        model = PPO("MlpPolicy", Task(fault), n_steps=256, n_epochs=2)
    model.learn(10**9)


if __name__ == "__main__":
    main(sys.argv[1])
