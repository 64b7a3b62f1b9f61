"""What `leakfree watch` costs with many processes: python benchmarks/watch_overhead.py

The program forks workers that hold a few megabytes each and sleep. The figure is the watch's own
CPU time, from its tenth second to the end, as a share of one core. With --explain, it also gives
what the waiting thread costs the first process.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from leakfree_envs.processes.starting import python_command

PROGRAM = """
import os, sys, time
for _ in range(int(sys.argv[1]) - 1):
    if not os.fork():
        break
held = os.urandom(2_000_000)
time.sleep(float(sys.argv[2]))
"""
START = 10  # seconds


def thread_seconds(pid: int) -> float:
    """The CPU time of all its threads, more finely than psutil gives it."""
    files = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=300)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--explain", action="store_true")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "run.json")
        program = [sys.executable, "-c", PROGRAM, str(args.processes), str(args.seconds + 2)]
        outputs = ["--json", str(saved), "--html", str(saved.with_suffix(".html"))]
        outputs += ["--explain"] if args.explain else []
        command = python_command("leakfree_envs.cli.main", "watch", *outputs, "--", *program)
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as watch:
            spent, listening = [], []
            for wait in (START, args.seconds - START):
                time.sleep(wait)
                spent.append(sum(psutil.Process(watch.pid).cpu_times()[:2]))
                listening.append(thread_seconds(json.loads(saved.read_text())["pid"]))
        total = json.loads(saved.read_text())["total"]

    share = (spent[1] - spent[0]) / (args.seconds - START)
    print(f"{args.processes} processes: {share:.2%} of a core")
    print(f"{spent[0]:.2f} CPU-seconds in the first {START} s, the interpreter's start included")
    print(f"{len(total['samples']['seconds'])} readings kept; the total is {total['verdict']}")
    if args.explain:
        print(f"the thread: {(listening[1] - listening[0]) / (args.seconds - START):.3%} of a core")


if __name__ == "__main__":
    main()
