"""Solve LunarLander with an evolution strategy on the batch engine, and score it on the stock env.

The policy is linear. Each generation flies one episode for each of 256 nudged copies of it, all in
one vector, and moves towards the nudges that did best.
"""

import argparse
import time

import gymnasium as gym
import numpy as np

import leakfree_envs  # noqa: F401

POPULATION = 256
NUDGE, LEARNING_RATE = 0.3, 1.0
STEPS = 400  # a policy that hovers for longer gets no credit for it


def choose(policies, observations):
    return np.einsum("...ao,...o->...a", policies, observations).argmax(axis=-1)


def fly(envs, policies, seeds):
    """The return of each policy's first episode."""
    observations, _ = envs.reset(seed=seeds)
    returns, flying = np.zeros(POPULATION), np.ones(POPULATION, bool)
    while flying.any():
        observations, rewards, terminated, truncated, _ = envs.step(choose(policies, observations))
        returns += rewards * flying
        flying &= ~(terminated | truncated)
    return returns


def evolve(generations, rng):
    envs = gym.make_vec("LeakFreeBatch/LunarLander-v3", POPULATION, max_episode_steps=STEPS)
    policy = np.zeros((4, 8))
    for generation in range(1, generations + 1):
        # Each nudge and its opposite fly the same episode, so that luck cancels out.
        nudges = rng.standard_normal((POPULATION // 2, *policy.shape))
        nudges = np.concatenate([nudges, -nudges])
        seeds = rng.integers(1000, 2**31, POPULATION // 2).tolist() * 2
        returns = fly(envs, policy + NUDGE * nudges, seeds)
        ranks = returns.argsort().argsort() / (POPULATION - 1) - 0.5
        policy += LEARNING_RATE / (POPULATION * NUDGE) * np.tensordot(ranks, nudges, 1)
        if generation % 10 == 0:
            print(f"generation {generation}: mean return {returns.mean():.0f}")
    envs.close()
    return policy


def score_on_stock(policy, seed):
    with gym.make("LunarLander-v3") as env:
        observation, _ = env.reset(seed=seed)
        total, ended = 0.0, False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(choose(policy, observation))
            total, ended = total + reward, terminated or truncated
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generations", type=int, default=60)
    parser.add_argument("--episodes", type=int, default=100, help="to score it on")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    start = time.process_time()
    policy = evolve(args.generations, np.random.default_rng(args.seed))
    print(f"trained in {time.process_time() - start:.0f} CPU-seconds")
    score = np.mean([score_on_stock(policy, seed) for seed in range(args.episodes)])
    print(f"mean return on Gymnasium's LunarLander-v3: {score:.0f} (200 counts as solved)")


if __name__ == "__main__":
    main()
