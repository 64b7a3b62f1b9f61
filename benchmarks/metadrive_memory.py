"""What MetaDrive keeps, stock beside patched, each in a fresh process.

    xvfb-run python benchmarks/metadrive_memory.py [physics] [camera] [window] [scenarios]

The loops are a user's own, at MetaDrive's default sizes: nothing is collected or trimmed before a
reading. Needs MetaDrive (see docs/reference/metadrive.md), 5 GB and about half an hour.
"""

import argparse
import hashlib
import statistics
import sys
import time
from pathlib import Path

import psutil
from isolation import in_a_fresh_process

import leakfree_envs

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from metadrive_offline import go_offline

# Stock, then patched. Stock gets fewer, since it soon fills the machine.
CYCLES = {"physics": (40, 40), "camera": (4, 10), "window": (4, 16)}
ALLOWANCE = 100e6  # how far a patched run may rise above its second cycle
SCENARIOS = 150


def resident():
    return psutil.Process().memory_info().rss


def play(env, seed):
    """Reset and take a step. Returns the seed with a digest of what the agent saw."""
    digest = hashlib.sha256()
    for observation in (env.reset(seed=seed)[0], env.step([0, 1])[0]):
        for part in observation.values() if isinstance(observation, dict) else [observation]:
            digest.update(part.tobytes())
    return seed, digest.digest()


def run(case, patched, cycles):
    """RSS after each operation, the episodes seen, and CPU seconds."""
    config = go_offline("physics" if case == "scenarios" else case, small=False)
    from metadrive import MetaDriveEnv

    if patched:
        leakfree_envs.patch("metadrive")
    readings, seen, seconds = [], set(), []
    if case == "scenarios":
        env = MetaDriveEnv({**config, "num_scenarios": SCENARIOS})
        for seed in range(SCENARIOS):
            seen.add(play(env, seed))
            readings.append(resident())
        env.close()
    else:
        for _ in range(cycles):
            start = time.process_time()
            env = MetaDriveEnv(config)
            seen.add(play(env, 0))
            env.close()
            seconds.append(time.process_time() - start)
            readings.append(resident())
    return readings, seen, seconds


def report_closes(stock, patched):
    for name, readings in (("stock", stock), ("patched", patched)):
        print(f"  {name:8} RSS after each cycle, MB:", *(f"{size / 1e6:.0f}" for size in readings))
    rise = max(patched[1:]) - patched[1]
    print(f"  patched, at most {rise / 1e6:.1f} MB above cycle 2 (target {ALLOWANCE / 1e6:.0f})")


def report_scenarios(stock, patched):
    for count in (10, 30, 50, 100, 150):
        before, after = (readings[count - 1] / 1e6 for readings in (stock, patched))
        print(f"  RSS after {count:3} scenarios: {before:6,.0f} -> {after:4,.0f} MB")


def main():
    cases = [*CYCLES, "scenarios"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}")
    parser.add_argument("--cycles", type=int, help="patched make/reset/close cycles, at least 3")
    args = parser.parse_args()
    if not set(args.cases) <= set(cases):
        parser.error(f"the cases are {', '.join(cases)}")
    if args.cycles is not None and args.cycles < 3:
        parser.error("--cycles must be at least 3")

    for case in args.cases or cases:
        few, many = CYCLES.get(case, (0, 0))
        stock, stock_seen, stock_seconds = in_a_fresh_process(run, case, False, few)
        patched, patched_seen, patched_seconds = in_a_fresh_process(
            run, case, True, args.cycles or many
        )
        print(f"{case}, stock -> patched")
        if case == "scenarios":
            report_scenarios(stock, patched)
        else:
            report_closes(stock, patched)
            before, after = map(statistics.median, (stock_seconds, patched_seconds))
            print(f"  CPU seconds per cycle: {before:.2f} -> {after:.2f}")
        print(f"  observations identical: {stock_seen == patched_seen}", flush=True)


if __name__ == "__main__":
    main()
