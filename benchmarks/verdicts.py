"""How often the soak is right: every test environment, many times, with another core kept busy.

    python benchmarks/verdicts.py [--repeats 20] [--duration 2s] [NAME ...]

Exits with 1 if a clean environment was called a leak, or a leak was not.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import statistics
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

from leakfree_envs import soak

sys.path.append(str(Path(__file__).parent.parent))
from tests.soaking.specimens import LEAKS, LOOK_ALIKES, TWINS


@contextlib.contextmanager
def busy_cores(count):
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def repeat(case, args):
    """The verdicts, and each leak's measured size over its true size."""

    def once(_):
        return soak(case.env, kwargs=case.kwargs, scenarios=case.scenario, duration=args.duration)

    with concurrent.futures.ThreadPoolExecutor(args.parallel) as threads:
        runs = list(threads.map(once, range(args.repeats)))
    verdicts, sizes = collections.Counter(), []
    for (result,) in runs:
        verdicts[result.verdict] += 1
        if result.verdict not in case.verdicts:
            print(result, file=sys.stderr)
        elif case.per_op:
            sizes.append((result.count_per_op or result.bytes_per_op) / case.per_op)
    return verdicts, sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only these environments")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--duration", default="2s")
    parser.add_argument("--busy", type=int, default=1, help="cores to keep busy")
    parser.add_argument("--parallel", type=int, default=1, help="soaks to run at once")
    args = parser.parse_args()
    cases = [*LEAKS, *TWINS, *LOOK_ALIKES]
    if unknown := set(args.names) - {case.name for case in cases}:
        parser.error(f"unknown environments: {', '.join(sorted(unknown))}")

    table = Table("environment", "should be", "was", "measured / true size", box=None)
    runs = false_leaks = missed = wrong = 0
    with busy_cores(args.busy):
        for case in cases:
            if args.names and case.name not in args.names:
                continue
            verdicts, sizes = repeat(case, args)
            runs += args.repeats
            wrong += sum(n for verdict, n in verdicts.items() if verdict not in case.verdicts)
            if case in LEAKS:
                missed += args.repeats - verdicts["leak"]
            else:
                false_leaks += verdicts["leak"]
            tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
            spread = ""
            if sizes:
                spread = f"{statistics.median(sizes):.2f} ({min(sizes):.2f} to {max(sizes):.2f})"
            table.add_row(case.name, " or ".join(case.verdicts), tally, spread)
            print(f"{case.name}: {tally}", file=sys.stderr, flush=True)

    Console(width=110).print(table)
    other = wrong - false_leaks - missed
    print(f"{runs} runs: {false_leaks} false leaks, {missed} missed, {other} otherwise wrong")
    return 1 if false_leaks or missed else 0


if __name__ == "__main__":
    sys.exit(main())
