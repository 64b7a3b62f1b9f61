"""Train RLlib's PPO on one of our ids, with each env in a recycled worker.

Runs on a small local Ray unless RAY_ADDRESS names a cluster. See docs/guides/ray.md.
"""

import argparse
import math
import os

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

import gymnasium as gym
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.tune.registry import register_env

import leakfree_envs

# More steps than LunarLander's longest episode: if none ends in a batch, RLlib reports no return.
BATCH = 1024


def make_env(config):
    """RLlib calls this inside each env runner, on whichever machine that is."""
    env_id = config["id"]
    return leakfree_envs.Recycled(
        lambda: gym.make(env_id),
        max_memory=config["max_memory"],
        max_episodes=config["max_episodes"],
        step_timeout="60s",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--id", default="LeakFreeLunarLander-v0")
    parser.add_argument("--max-memory", default="1GB")
    parser.add_argument("--max-episodes", type=int)
    parser.add_argument("--runners", type=int, default=1)
    parser.add_argument("--iterations", type=int, default=2)
    args = parser.parse_args()

    if "RAY_ADDRESS" in os.environ:
        ray.init()
    else:
        ray.init(address="local", num_cpus=args.runners + 1, include_dashboard=False)
    register_env("recycled", make_env)
    env_config = {"id": args.id, "max_memory": args.max_memory, "max_episodes": args.max_episodes}
    algorithm = (
        PPOConfig()
        .environment("recycled", env_config=env_config)
        .env_runners(num_env_runners=args.runners)
        .training(train_batch_size_per_learner=BATCH, num_epochs=2)
        .build_algo()
    )
    try:
        for iteration in range(1, args.iterations + 1):
            sampled = algorithm.train()["env_runners"]
            steps = sampled["num_env_steps_sampled_lifetime"]
            mean = sampled.get("episode_return_mean", math.nan)
            print(f"iteration {iteration}: {steps:.0f} steps, mean return {mean:.1f}")
    finally:
        algorithm.stop()
        ray.shutdown()


if __name__ == "__main__":
    main()
