"""How often the soak is right, at its default settings, on generated targets.

    python benchmarks/verdicts.py FIRST_SEED COUNT [--parallel 12]

Seeds under 31,048 have been run. To score a change, take ones that nobody has.
Exits with 1 if a leak passed, or a clean target was called a leak.
"""

import argparse
import collections
import concurrent.futures
import statistics
import sys
import time
from pathlib import Path

from leakfree_envs import soak

sys.path.append(str(Path(__file__).parent.parent))
from tests.diagnosis.soak.generated import Generated, design

OUTCOMES = ("leak", "inconclusive", "passed", "error")


def run_once(seed):
    plan, began = design(seed), time.monotonic()
    (result,) = soak(Generated, kwargs={"seed": seed}, scenarios=plan.scenario)
    outcome = "passed" if result.verdict in ("flat", "bounded") else result.verdict
    if outcome != ("leak" if plan.leaks else "passed"):
        print(f"{plan}\n    {result.verdict}. {result.evidence}", file=sys.stderr, flush=True)
    return plan, outcome, time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--parallel", type=int, default=12, help="the targets mostly sleep")
    args = parser.parse_args()
    with concurrent.futures.ProcessPoolExecutor(args.parallel) as pool:
        runs = list(pool.map(run_once, range(args.first_seed, args.first_seed + args.count)))

    groups = collections.defaultdict(list)
    for plan, outcome, seconds in sorted(runs, key=lambda run: (not run[0].leaks, run[0].group)):
        groups[plan.group].append((outcome, seconds))
    for name, leaks in (("all leaks", True), ("all clean", False)):
        groups[f"**{name}**"] = [run[1:] for run in runs if run[0].leaks == leaks]
    print(f"| targets | {' | '.join(OUTCOMES)} | median seconds |\n|---|---|---|---|---|---|")
    for name, group in filter(lambda pair: pair[1], groups.items()):
        outcomes, seconds = zip(*group, strict=True)
        counts = " | ".join(str(outcomes.count(outcome)) for outcome in OUTCOMES)
        print(f"| {name} | {counts} | {statistics.median(seconds):.0f} |")
    return any(outcome == ("passed" if plan.leaks else "leak") for plan, outcome, _ in runs)


if __name__ == "__main__":
    sys.exit(main())
