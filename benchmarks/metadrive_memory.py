"""What MetaDrive keeps, stock beside patched, each in a fresh process.

    xvfb-run python benchmarks/metadrive_memory.py [physics] [camera] [window] [scenarios]

Needs the MetaDrive environment of docs/metadrive.md. All four cases take about ten minutes.
"""

import argparse
import ctypes
import gc
import hashlib
import itertools
import statistics
import sys
import time
from pathlib import Path

import psutil
from isolation import in_a_fresh_process

import leakfree_envs

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from metadrive_offline import go_offline

# For the patched run. Stock gets half as many, since its growth is large and plain.
CYCLES = {"physics": 40, "camera": 20, "window": 12}
SHARE_TO_REMOVE = {"physics": 0.95, "camera": 0.99, "window": 0.95}
SCENARIOS = 300


def read_meters():
    from panda3d.core import MemoryUsage

    gc.collect()
    sys._clear_type_cache()
    ctypes.CDLL(None).malloc_trim(0)
    heap = psutil.heap_info()
    panda = MemoryUsage.get_panda_heap_array_size() + MemoryUsage.get_panda_heap_single_size()
    return {
        "RSS": psutil.Process().memory_info().rss,
        "malloc": heap.heap_used + heap.mmap_used,
        "Panda3D": panda,
    }


def play(env, seed):
    """Reset and take a step. Returns the seed with a digest of what the agent saw."""
    digest = hashlib.sha256()
    for observation in (env.reset(seed=seed)[0], env.step([0, 1])[0]):
        for part in observation.values() if isinstance(observation, dict) else [observation]:
            digest.update(part.tobytes())
    return seed, digest.digest()


def run(case, patched, cycles):
    """Meter readings after each operation, the episodes seen, and CPU seconds."""
    config = go_offline("physics" if case == "scenarios" else case)
    from metadrive import MetaDriveEnv

    if patched:
        leakfree_envs.patch("metadrive")
    readings, seen, seconds = [], set(), []
    if case == "scenarios":
        env = MetaDriveEnv({**config, "num_scenarios": SCENARIOS})
        for seed in range(SCENARIOS):
            seen.add(play(env, seed))
            if (seed + 1) % 10 == 0:
                readings.append(read_meters())
        env.close()
    else:
        for _ in range(cycles):
            start = time.process_time()
            env = MetaDriveEnv(config)
            seen.add(play(env, 0))
            env.close()
            seconds.append(time.process_time() - start)
            readings.append(read_meters())
    return readings, seen, seconds


def growth(readings, meter):
    """The median slope between all pairs of readings, over the second half of a run."""
    values = [reading[meter] for reading in readings[len(readings) // 2 :]]
    pairs = itertools.combinations(enumerate(values), 2)
    return statistics.median((b - a) / (j - i) for (i, a), (j, b) in pairs)


def report_closes(case, stock, patched):
    for meter in stock[0]:
        before, after = growth(stock, meter), growth(patched, meter)
        print(
            f"  {meter:8} {before / 1e3:10,.1f} -> {after / 1e3:7,.1f} KB per make/reset/close, "
            f"{1 - after / before:.2%} gone (target {SHARE_TO_REMOVE[case]:.0%})"
        )


def report_scenarios(stock, patched):
    for count in (10, 30, 50, 100, 200, 300):
        before, after = (readings[count // 10 - 1]["RSS"] / 1e6 for readings in (stock, patched))
        print(f"  RSS after {count:3} scenarios: {before:6,.0f} -> {after:4,.0f} MB")
    for meter in stock[0]:
        before, after = (growth(readings, meter) / 10 for readings in (stock, patched))
        print(f"  {meter:8} {before / 1e3:10,.1f} -> {after / 1e3:7,.1f} KB per new scenario")


def main():
    cases = [*CYCLES, "scenarios"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}")
    parser.add_argument("--cycles", type=int, help="make/reset/close cycles, at least 8")
    args = parser.parse_args()
    if not set(args.cases) <= set(cases):
        parser.error(f"the cases are {', '.join(cases)}")
    if args.cycles is not None and args.cycles < 8:
        parser.error("--cycles must be at least 8")

    for case in args.cases or cases:
        cycles = args.cycles or CYCLES.get(case, 0)
        stock, stock_seen, stock_seconds = in_a_fresh_process(run, case, False, cycles // 2)
        patched, patched_seen, patched_seconds = in_a_fresh_process(run, case, True, cycles)
        print(f"{case}, stock -> patched")
        if case == "scenarios":
            report_scenarios(stock, patched)
        else:
            report_closes(case, stock, patched)
            before, after = map(statistics.median, (stock_seconds, patched_seconds))
            print(f"  CPU seconds per cycle: {before:.2f} -> {after:.2f}")
        print(f"  observations identical: {stock_seen == patched_seen}", flush=True)


if __name__ == "__main__":
    main()
