"""What TerrainDrive with a camera gains per operation: heap, RSS and Panda3D's cached states.

python benchmarks/terrain_memory.py [--pipe egl]
"""

import argparse
import sys
from pathlib import Path

import psutil
from isolation import in_a_fresh_process

sys.path.append(str(Path(__file__).resolve().parent.parent))

from tests.envs.terrain_drive import meters

RUNS = (
    ("make/reset/close cycles", meters.cycles, 1000),
    ("resets to new seeds", meters.new_seeds, 5000),
    ("steps", meters.steps, 10_000),
)


def rss_with_live_envs(count: int, pipe: str) -> list[int]:
    """The process's RSS as each env, on a map of its own, comes to life."""
    envs, sizes = [], []
    for seed in range(count):
        envs.append(env := meters.make(pipe))
        env.reset(seed=seed)
        for live in envs:
            live.step([0, 1])
        sizes.append(psutil.Process().memory_info().rss)
    for env in envs:
        env.close()
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pipe", choices=["software", "egl"], default="software")
    pipe = parser.parse_args().pipe
    for name, run, count in RUNS:
        heap, rss, states, _ = in_a_fresh_process(run, count, pipe)
        print(f"{count:,} {name}: heap {heap:+.1f} B, RSS {rss:+.0f} B, states {states:+.4f} each")
    sizes = in_a_fresh_process(rss_with_live_envs, 16, pipe)
    print(f"RSS with 1 live env: {sizes[0] / 1e6:.0f} MB, with 16: {sizes[-1] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
