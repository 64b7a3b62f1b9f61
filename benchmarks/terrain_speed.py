"""TerrainDrive's steps per CPU-second, and its resets on cached terrain against new terrain.

    python benchmarks/terrain_speed.py [--metadrive]

With --metadrive, MetaDriveEnv takes turns with it: a different and larger task, given for scale.
That needs metadrive-simulator and the stand-in assets that tests/metadrive_offline.py describes.
"""

import argparse
import concurrent.futures
import contextlib
import functools
import itertools
import multiprocessing
import runpy
import sys
from collections.abc import Callable
from pathlib import Path

import gymnasium as gym
from timing import interleaved, rate, ratios, spread

import leakfree_envs

ROOT = Path(__file__).resolve().parent.parent
ID = "LeakFreeTerrainDrive-v0"
MODES = {
    "state": {},
    "84x84 camera": {"observation": "camera"},
    "84x84 camera, EGL": {"observation": "camera", "pipe": "egl"},
}
METADRIVE_MODES = {"state": "physics", "84x84 camera": "camera"}
DRIVES = 10


def terrain_drive_steps(mode: str) -> Callable[[], int]:
    """Replays the scripted driver's episodes. Each pays for its reset on new terrain."""
    drive = runpy.run_path(str(ROOT / "examples" / "terrain_driver.py"))["drive"]
    recordings = []
    with gym.make(ID) as env:
        for seed in range(DRIVES):
            state, info = env.reset(seed=seed)
            recordings.append(actions := [])
            while "reason" not in info:
                actions.append(drive(state))
                state, _, _, _, info = env.step(actions[-1])

    leakfree_envs.set_terrain_cache_size(0)
    env, episodes = gym.make(ID, **MODES[mode]), itertools.cycle(enumerate(recordings))

    def episode() -> int:
        seed, actions = next(episodes)
        env.reset(seed=seed)
        for action in actions:
            env.step(action)
        return len(actions)

    episode()
    return episode


def metadrive_steps(mode: str) -> Callable[[], int]:
    """Drives straight on in MetaDrive's default scenario."""
    sys.path.append(str(ROOT))
    from tests.metadrive_offline import go_offline

    config = go_offline(METADRIVE_MODES[mode])
    from metadrive import MetaDriveEnv

    env = MetaDriveEnv(config)
    env.reset()

    def step() -> int:
        _, _, terminated, truncated, _ = env.step([0, 0.5])
        if terminated or truncated:
            env.reset()
        return 1

    step()
    return step


@functools.cache
def prepared(simulator: str, mode: str) -> Callable[[], int]:
    return {"TerrainDrive": terrain_drive_steps, "MetaDrive": metadrive_steps}[simulator](mode)


def step_rate(simulator: str, mode: str, seconds: float) -> float:
    return rate(prepared(simulator, mode), seconds)


def compare_steps(mode: str, simulators: list[str], rounds: int, seconds: float) -> None:
    # A process each, because MetaDrive changes Panda3D's settings for everything beside it.
    spawn = multiprocessing.get_context("spawn")
    rates: dict[str, list[float]] = {name: [] for name in simulators}
    with contextlib.ExitStack() as stack:
        workers = {
            name: stack.enter_context(concurrent.futures.ProcessPoolExecutor(1, spawn))
            for name in simulators
        }
        for _ in range(rounds):
            for name, worker in workers.items():
                rates[name].append(worker.submit(step_rate, name, mode, seconds).result())
    ours = rates["TerrainDrive"]
    line = f"{mode}: TerrainDrive {spread(ours)}"
    if theirs := rates.get("MetaDrive"):
        line += f", MetaDrive {spread(theirs, 1)}, ratio {spread(ratios(ours, theirs))}"
    print(line, flush=True)


def compare_resets(mode: str, rounds: int, seconds: float) -> None:
    with gym.make(ID, **MODES[mode]) as env:

        def five_resets(seeds: Callable[[], int | None]) -> int:
            for _ in range(5):
                env.reset(seed=seeds())
            return 5

        # Unseeded resets draw new maps and cache none, so the five seeds' maps stay cached.
        cached = functools.partial(five_resets, itertools.cycle(range(5)).__next__)
        new = functools.partial(five_resets, lambda: None)
        rates = interleaved({"cached": cached, "new": new}, rounds, seconds)
    times = {name: [1000 / each for each in values] for name, values in rates.items()}
    print(
        f"{mode}: new {spread(times['new'], 2)}, cached {spread(times['cached'], 2)}, "
        f"ratio {spread(ratios(rates['cached'], rates['new']), 1)}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--metadrive", action="store_true", help="run MetaDrive beside it")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.0, help="of CPU time, for each turn")
    args = parser.parse_args()

    print("Steps per CPU-second: median (lowest–highest)")
    for mode in MODES:
        peers = ["MetaDrive"] if args.metadrive and mode in METADRIVE_MODES else []
        compare_steps(mode, ["TerrainDrive", *peers], args.rounds, args.seconds)
    print("CPU milliseconds per reset")
    for mode in MODES:
        compare_resets(mode, args.rounds, args.seconds)


if __name__ == "__main__":
    main()
