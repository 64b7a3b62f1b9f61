"""How often the soak is right: every test environment, many times, with another core kept busy.

    python benchmarks/verdicts.py [--repeats 20] [--allocator jemalloc] [NAME ...]

Exits with 1 if a leak passed, or a clean environment was called a leak.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import ctypes.util
import os
import statistics
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

from leakfree_envs import soak

sys.path.append(str(Path(__file__).parent.parent))
from tests.diagnosis.soak.cases import LEAKS, LOOK_ALIKES, PASS, TWINS

LIBRARIES = {"jemalloc": "jemalloc", "tcmalloc": "tcmalloc_minimal", "mimalloc": "mimalloc"}


@contextlib.contextmanager
def busy_cores(count):
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def run_once(case, stretch):
    options = {"kwargs": case.kwargs, "scenarios": case.scenario}
    (result,) = soak(case.env, duration=case.seconds * stretch, **options)
    if result.verdict not in case.verdicts:
        print(f"{case.name}: {result}", file=sys.stderr, flush=True)
    return result


def size_against_truth(case, results):
    leaks = [result for result in results if result.verdict == "leak" and case.per_op]
    sizes = [(leak.count_per_op or leak.bytes_per_op) / case.per_op for leak in leaks]
    return f"{statistics.median(sizes):.2f} ({min(sizes):.2f} to {max(sizes):.2f})" if sizes else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only the environments whose names start so")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--stretch", type=float, default=1, help="times each case's duration")
    parser.add_argument("--allocator", choices=LIBRARIES, help="in place of glibc's malloc")
    parser.add_argument("--busy", type=int, default=1, help="cores to keep busy")
    parser.add_argument("--parallel", type=int, default=1, help="soaks to run at once")
    args = parser.parse_args()
    cases = [c for c in LEAKS + TWINS + LOOK_ALIKES if c.name.startswith(tuple(args.names or [""]))]
    if not cases:
        parser.error("no environment has such a name")
    if args.allocator:
        library = ctypes.util.find_library(LIBRARIES[args.allocator])
        os.environ["LD_PRELOAD"] = library or parser.error(f"{args.allocator} is not installed")
        cases = [case for case in cases if case.meter != "freed"]  # a habit of glibc's

    runs = []
    with busy_cores(args.busy), concurrent.futures.ThreadPoolExecutor(args.parallel) as threads:
        for result in threads.map(lambda case: run_once(case, args.stretch), cases * args.repeats):
            runs.append(result)
            if len(runs) % len(cases) == 0:
                print(f"{len(runs) // len(cases)} of {args.repeats} repeats", file=sys.stderr)

    table = Table("environment", "was", "measured / true size", box=None)
    totals = {True: collections.Counter(), False: collections.Counter()}
    for index, case in enumerate(cases):
        results = runs[index :: len(cases)]
        verdicts = collections.Counter(result.verdict for result in results)
        totals[case in LEAKS] += verdicts
        table.add_row(case.name, tally(verdicts), size_against_truth(case, results))
    Console(width=110).print(table)
    print(f"{totals[True].total()} runs of leaks: {tally(totals[True])}")
    print(f"{totals[False].total()} runs of clean environments: {tally(totals[False])}")
    return 1 if totals[False]["leak"] or any(totals[True][verdict] for verdict in PASS) else 0


def tally(verdicts):
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())


if __name__ == "__main__":
    sys.exit(main())
