"""Seeded episodes, reduced to hashes. `python -m tests.public.episodes` prints ours as JSON.

`stored/episodes.json` is that output from release 0.1.0, and `stock_episodes.py` records
Gymnasium's. Actions come from `random.Random`, whose stream Python guarantees, or from a scripted
player. Numbers are hashed as float32, which is what Box2D holds: the last bit of a double depends
on the CPU, through libm and NumPy.
"""

import hashlib
import json
import random
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from tests.envs import drivers


class Run(NamedTuple):
    task: str
    player: str  # "random", "scripted", or "steady": one action throughout
    steps: int
    arguments: dict = {}  # noqa: RUF012
    version: str = "v3"

    @property
    def stock_id(self):
        return f"{self.task}-{self.version}"


RUNS = {
    "car, a lap": Run("CarRacing", "scripted", 1100),
    "car, discrete": Run("CarRacing", "random", 300, {"continuous": False}),
    "car, colours": Run("CarRacing", "random", 200, {"domain_randomize": True}),
    "lander, crashes": Run("LunarLander", "random", 1000),
    "lander, landings": Run("LunarLander", "scripted", 1000),
    "lander, wind": Run("LunarLander", "scripted", 600, {"enable_wind": True, "gravity": -8.0}),
    "continuous lander, crashes": Run("LunarLanderContinuous", "random", 1000),
    "continuous lander, landings": Run("LunarLanderContinuous", "scripted", 600),
    "walker": Run("BipedalWalker", "random", 1800),
    "hardcore walker": Run("BipedalWalkerHardcore", "random", 1200),
    "terrain": Run("TerrainDrive", "scripted", 400),
    "car, a finished lap": Run("CarRacing", "scripted", 1300, {"max_episode_steps": 2000}),
    "car, off the field": Run("CarRacing", "steady", 400),
    "continuous lander, wind": Run("LunarLanderContinuous", "scripted", 800, {"enable_wind": True}),
    "walker, falls": Run("BipedalWalker", "steady", 400),
    "walker, a whole course": Run("BipedalWalker", "scripted", 1500),
    "hardcore walker, obstacles": Run("BipedalWalkerHardcore", "scripted", 1500),
}
RUNS |= {
    f"v2 {name}": run._replace(version="v2")
    for name, run in RUNS.items()
    if run.task.startswith(("CarRacing", "LunarLander"))
}


def hashes(run):
    """On its own `LeakFree…-v0` id, in the form of the first release."""
    return as_first_stored(play(run, gym.make, f"leakfree_envs:LeakFree{run.task}-v0"))


def as_first_stored(played):
    return played | {"endings": len(played["endings"])}


def play(run, make, env_id):
    """Play `run` through its resets."""
    state, pixels = hashlib.sha256(), hashlib.sha256()
    dice, endings = random.Random(0), []

    def note(observation, *numbers):
        if run.task == "CarRacing":
            hull = env.unwrapped.car.hull
            numbers += (*hull.position, hull.angle, *hull.linearVelocity, hull.angularVelocity)
            # All but the score, whose digits are tested against Gymnasium's.
            pixels.update(observation[:84].tobytes() + observation[84:, 13:].tobytes())
        else:
            state.update(observation.tobytes())
        state.update(np.array(numbers, np.float32).tobytes())

    np.random.seed(0)  # for the wind of LunarLander-v2
    with make(env_id, **run.arguments) as env:
        observation, _ = env.reset(seed=0)
        note(observation)
        for step in range(run.steps):
            action = _choose(run, env, observation, dice)
            observation, reward, terminated, truncated, info = env.step(action)
            note(observation, reward, terminated, truncated)
            if terminated or truncated:
                how = ["terminated"] * terminated + ["truncated"] * truncated
                how += [f"{name}={value}" for name, value in info.items()]
                endings.append(f"step {step}: {' '.join(how)}, for {reward:.0f}")
                observation, _ = env.reset()
                note(observation)
        state.update(env.np_random.bytes(16))
    found = {"endings": endings, "state": state.hexdigest()[:16]}
    return found | {"pixels": pixels.hexdigest()[:16]} if run.task == "CarRacing" else found


def _choose(run, env, observation, dice):
    space = env.action_space
    if run.player == "random" and hasattr(space, "n"):
        return int(dice.random() * space.n)
    if run.player == "random":
        bounds = zip(space.low.tolist(), space.high.tolist(), strict=True)
        return np.array([low + (high - low) * dice.random() for low, high in bounds], np.float32)
    if run.player == "steady":
        return np.array([0, 0.5, 0, 0.5][: space.shape[0]], np.float32)
    if run.task == "CarRacing":
        return drivers.race(env)
    if run.task.startswith("BipedalWalker"):
        return drivers.walk(observation)
    if run.task == "TerrainDrive":
        return np.array([observation[9], 0.7], np.float32)  # straight for the flag
    return drivers.land(observation, run.task == "LunarLanderContinuous")


if __name__ == "__main__":
    ours = {name: hashes(run) for name, run in RUNS.items() if run.version == "v3"}
    print(json.dumps(ours, indent=2))
