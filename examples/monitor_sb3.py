"""Log an env's memory beside Stable-Baselines3's own figures.

    python examples/monitor_sb3.py [STEPS]

Needs the sb3 extra.
"""

import sys

import gymnasium as gym
from stable_baselines3 import PPO

from leakfree_envs import MemoryMonitor
from leakfree_envs.sb3 import MemoryCallback


def main():
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    env = MemoryMonitor(gym.make("CartPole-v1"))
    model = PPO("MlpPolicy", env, n_steps=256, seed=0, verbose=1)
    model.learn(steps, callback=MemoryCallback())
    env.close()


if __name__ == "__main__":
    main()
