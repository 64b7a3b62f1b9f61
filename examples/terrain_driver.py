"""Drive LeakFreeTerrainDrive-v0 with a few rules that see only the observation.

python examples/terrain_driver.py                  # count how 100 episodes end
python examples/terrain_driver.py --watch          # in a window
python examples/terrain_driver.py --random         # random actions, to compare
"""

import argparse
import collections

import gymnasium as gym
import numpy as np

import leakfree_envs  # noqa: F401

RAY_ANGLES = np.radians(np.linspace(-90, 90, 31))  # positive to the right, like the steering
RAY_RANGE = 25.0
HALF_WIDTH = 1.75  # the car's, and room to spare


def drive(state: np.ndarray) -> np.ndarray:
    """Head down the open lane nearest to the goal, slowly enough to turn and to stop."""
    speed = state[0] * 20
    goal_angle = np.arctan2(state[9], state[10])
    ranges = state[12:] * RAY_RANGE

    # How far could a car go along each ray before it brushed a point that some ray has hit?
    between = RAY_ANGLES[None, :] - RAY_ANGLES[:, None]
    ahead, aside = ranges * np.cos(between), ranges * np.sin(between)
    in_the_way = (np.abs(aside) < HALF_WIDTH) & (ahead > 0) & (ranges < RAY_RANGE)
    lanes = np.where(in_the_way, ahead, RAY_RANGE).min(axis=1)

    appeal = np.minimum(lanes, 11) / 4 - np.abs(RAY_ANGLES - goal_angle) - 0.5 * np.abs(RAY_ANGLES)
    angle = RAY_ANGLES[appeal.argmax()]
    straight_ahead = lanes[len(lanes) // 2]
    wanted_speed = np.clip(min(0.7 * straight_ahead, 8 - 6 * abs(angle)), 2.5, 8)
    return np.clip([3 * angle, 0.8 * (wanted_speed - speed)], -1, 1).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=100, help="one for each seed from 0")
    parser.add_argument("--watch", action="store_true", help="show the drive in a window")
    parser.add_argument("--random", action="store_true", help="take random actions instead")
    args = parser.parse_args()

    endings: collections.Counter[str] = collections.Counter()
    returns = 0.0
    with gym.make("LeakFreeTerrainDrive-v0", render_mode="human" if args.watch else None) as env:
        for seed in range(args.episodes):
            state, info = env.reset(seed=seed)
            env.action_space.seed(seed)
            while "reason" not in info:
                action = env.action_space.sample() if args.random else drive(state)
                state, reward, _, _, info = env.step(action)
                returns += float(reward)
            endings[info["reason"]] += 1

    for reason, count in endings.most_common():
        print(f"{reason}: {count} of {args.episodes}")
    print(f"mean return: {returns / max(args.episodes, 1):.0f}")


if __name__ == "__main__":
    main()
