"""Train for as long as you like on a simulator that leaks, and now and then crashes."""

import logging
import os

import gymnasium as gym
import psutil

import leakfree_envs


class LeakySimulator(gym.Wrapper):
    """CartPole as closed native code might ship it. Its pole grows as a curriculum."""

    def __init__(self):
        super().__init__(gym.make("CartPole-v1"))
        self.never_freed = []
        self.level = 0

    def reset(self, **kwargs):
        self.never_freed.append(b"x" * 4_000_000)
        self.level += 1
        self.unwrapped.length = 0.5 + self.level / 1000
        return super().reset(**kwargs)

    def step(self, action):
        if self.level == 50:
            os.abort()
        return super().step(action)

    def megabytes(self):
        return psutil.Process().memory_full_info().uss / 1e6


logging.basicConfig(level=logging.INFO, format="  %(message)s")

with leakfree_envs.Recycled(LeakySimulator, max_memory="200MB", step_timeout="30s") as env:
    for episode in range(1, 121):
        env.reset(seed=0 if episode == 1 else None)
        done = False
        while not done:
            _, _, terminated, truncated, info = env.step(env.action_space.sample())
            done = terminated or truncated
        if "worker_failure" in info:
            print(f"episode {episode} was cut short: {info['worker_failure']}")
        if episode % 20 == 0:
            print(f"episode {episode}: level {env.level}, {env.megabytes():.0f} MB")
