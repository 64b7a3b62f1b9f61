"""A curriculum on a batch: walkers evolve, and the ground of each mutates whenever it is crossed.

    python examples/walker_curriculum.py [--steps 20000] [--picture levels.png]

No env is ever reset by hand. The picture needs matplotlib.
"""

import argparse

import gymnasium as gym
import numpy as np

ENVS, GOAL = 128, 15.0  # the goal is in metres
X = np.arange(200) * 14 / 30  # where each of the ground's heights is


def mutated(heights: np.ndarray, dice: np.random.Generator) -> np.ndarray:
    """With one more hill or dip between the start and the goal."""
    centre, width, height = dice.uniform(8, GOAL), dice.uniform(0.5, 1.5), dice.normal(0, 0.15)
    return heights + height * np.exp(-(((X - centre) / width) ** 2))


def evolve(steps: int, seed: int) -> list[list[np.ndarray]]:
    """For each env, every ground that it has been given."""
    dice = np.random.default_rng(seed)
    grounds = [[np.full(200, 10 / 3)] for _ in range(ENVS)]
    weights, scores = dice.normal(0, 1, (ENVS, 4, 16)), np.full(ENVS, -np.inf)
    parents = weights.copy()
    envs = gym.make_vec("leakfree_envs:LeakFreeBatch/BipedalWalker-v3", ENVS, max_episode_steps=300)
    flat = {"heights": grounds[0][0]}
    observations, _ = envs.reset(seed=seed, options={"level": flat})
    envs.set_autoreset_levels(flat)
    for step in range(steps):
        rhythm = np.full((ENVS, 2), (np.sin(step / 8), np.cos(step / 8)))
        actions = np.tanh(np.einsum("eai,ei->ea", weights, np.c_[observations[:, :14], rhythm]))
        observations, _, terminated, truncated, _ = envs.step(actions)
        reached = envs.readings()["position"][:, 0, 0]  # each hull's x
        for env in np.flatnonzero(terminated | truncated):
            if reached[env] > GOAL:
                grounds[env].append(mutated(grounds[env][-1], dice))
                envs.set_autoreset_levels({"heights": grounds[env][-1]}, [env])
            parents[env], scores[env] = weights[env], reached[env]
            rivals = dice.integers(ENVS, size=8)
            weights[env] = parents[rivals[scores[rivals].argmax()]] + dice.normal(0, 0.2, (4, 16))
    envs.close()
    return grounds


def draw(grounds: list[list[np.ndarray]], file: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    deepest = sorted(grounds, key=len)[-4:]
    for axes, history in zip(figure.subplots(4, sharex=True, sharey=True), deepest, strict=True):
        axes.plot(X, np.transpose(history), color="0.75", linewidth=0.6)
        axes.fill_between(X, history[-1], color="#66994c", alpha=0.6, zorder=3)
        axes.set(xlim=(4, GOAL + 3), ylim=(2, 5), ylabel="m")
        axes.text(4.2, 4.3, f"after {len(history) - 1} mutations")
    axes.set_xlabel("metres along the course; earlier levels in gray")
    figure.savefig(file, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", metavar="FILE")
    args = parser.parse_args()
    found = evolve(args.steps, args.seed)
    crossed = [len(history) - 1 for history in found]
    print(f"{sum(crossed)} levels were crossed, and up to {max(crossed)} by one env.")
    if args.picture:
        draw(found, args.picture)
