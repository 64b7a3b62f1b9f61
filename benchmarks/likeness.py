"""How far CarRacing's observations are from Gymnasium's, and a picture of all the envs.

    python benchmarks/likeness.py [--picture docs/images/envs.png]

The picture needs pillow and the extra panda3d.
"""

import argparse
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT))

from tests.envs.drivers import land, race  # noqa: E402
from tests.envs.twins import pixel_error, twins  # noqa: E402


def observation_errors(seed: int, randomize: bool, scripted: bool) -> list[float]:
    with twins("CarRacing-v3", domain_randomize=randomize) as (ours, stock):
        stock.action_space.seed(seed)
        errors = [pixel_error(ours.reset(seed=seed)[0], stock.reset(seed=seed)[0])]
        while True:
            action = race(stock) if scripted else stock.action_space.sample()
            mine, theirs = ours.step(action), stock.step(action)
            errors.append(pixel_error(mine[0], theirs[0]))
            if any(theirs[2:4]):
                return errors


def frame(name: str, seed: int, steps: int, policy) -> np.ndarray:
    with gym.make(f"leakfree_envs:LeakFree{name}-v0", render_mode="rgb_array") as env:
        observation, _ = env.reset(seed=seed)
        env.action_space.seed(seed)
        for _ in range(steps):
            observation = env.step(policy(env, observation))[0]
        return env.render()


def save_picture(path: str) -> None:
    from PIL import Image

    frames = [
        frame("CarRacing", 0, 150, lambda env, _: race(env)),
        frame("LunarLander", 1, 110, lambda _, observation: land(observation, continuous=False)),
        frame("BipedalWalkerHardcore", 1, 6, lambda env, _: [0.6, -0.4, -0.6, 0.2]),
        frame("TerrainDrive", 3, 25, lambda env, _: [0, 0.6]),
    ]
    gap = np.full((400, 8, 3), 255, np.uint8)
    strip = Image.fromarray(np.hstack([part for image in frames for part in (gap, image)][1:]))
    strip.resize((strip.width // 2, 200), Image.LANCZOS).save(path, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--picture")
    if path := parser.parse_args().picture:
        save_picture(path)
        return
    episodes = [(0, False, True), (1, False, False), (2, True, True), (3, True, False)]
    errors = np.concatenate([observation_errors(*episode) for episode in episodes])
    print(f"{len(errors):,} frames: mean {errors.mean():.3f} of 255, worst {errors.max():.3f}")


if __name__ == "__main__":
    main()
