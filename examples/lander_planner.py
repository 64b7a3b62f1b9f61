"""Land Gymnasium's LunarLander with no training, by trying plans on snapshots.

A batch env flies in step with the stock one. Every few steps its state is copied into a vector,
where each env tries a variation of the best plan so far. A snapshot holds the random stream too, so
the planner knows the engines' noise in advance, which no learned policy does.
"""

import argparse
import time

import gymnasium as gym
import numpy as np

import leakfree_envs  # noqa: F401

PLANS, ROUNDS = 64, 2
MOVES, HOLD = 20, 4  # a plan is 20 actions, each held for 4 steps
DISCOUNT = 0.99


def best_plan(trials, state, plan, rng):
    plans = np.tile(plan, (PLANS, 1))
    changed = rng.random(plans.shape) < rng.uniform(0, 0.4, (PLANS, 1))
    changed[0] = False  # the best so far always competes
    plans[changed] = rng.choice(4, changed.sum(), p=[0.35, 0.15, 0.35, 0.15])

    trials.restore_state(state)
    returns, flying = np.zeros(PLANS), np.ones(PLANS, bool)
    for step, actions in enumerate(plans.repeat(HOLD, axis=1).T):
        _, rewards, terminated, _, _ = trials.step(actions)
        returns += DISCOUNT**step * rewards * flying
        flying &= ~terminated
    return plans[returns.argmax()]


def land(stock, copy, trials, seed):
    """The stock env's return, and whether it came to rest."""
    rng, plan, total = np.random.default_rng(seed), np.zeros(MOVES, int), 0.0
    stock.reset(seed=seed)
    copy.reset(seed=seed)
    while True:
        state = copy.unwrapped.clone_state()
        for _ in range(ROUNDS):
            plan = best_plan(trials, state, plan, rng)
        for action in plan[:2].repeat(HOLD):
            copy.step(action)
            _, reward, terminated, truncated, _ = stock.step(action)
            total += reward
            if terminated or truncated:
                return total, reward == 100
        plan = np.append(plan[2:], [0, 0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=10)
    args = parser.parse_args()

    trials = gym.make_vec("LeakFreeBatch/LunarLander-v3", PLANS)
    with gym.make("LunarLander-v3") as stock, gym.make("LeakFreeBatch/LunarLander-v3") as copy:
        start = time.process_time()
        returns, landed = zip(
            *(land(stock, copy, trials, seed) for seed in range(args.episodes)), strict=True
        )
    trials.close()
    print(f"landed {sum(landed)} of {args.episodes}, with a mean return of {np.mean(returns):.0f}")
    print(f"{(time.process_time() - start) / args.episodes:.1f} CPU-seconds an episode")


if __name__ == "__main__":
    main()
