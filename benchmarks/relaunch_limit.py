"""A trainer that leaks ten times a real cgroup's limit, with and without `--relaunch`.

    python benchmarks/relaunch_limit.py CGROUP [--limit 300MB] [--pace 40MB]

CGROUP is a folder of cgroup v2 in which you may make groups with the memory controller. Unless a
row says otherwise, the kernel kills the whole group at once, as in Kubernetes.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from leakfree_envs.units import format_size, parse_size

TRAINER = """
import os, sys, time
import numpy as np
import leakfree_envs

limit, pace, kind = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
checkpoints = leakfree_envs.Checkpoints("run", every=2)
state = checkpoints.load() or {"lost": 0, "buffer": np.ones(limit // 4, np.uint8)}
leak, is_first = [], os.environ.get("LEAKFREE_RELAUNCHES") == "0"
while state["lost"] < (10 if kind == "steady" else 1) * limit:
    leak.append(np.ones(pace // 20, np.uint8))
    state["lost"] += pace // 20
    time.sleep(0.05)
    if kind == "spike" and is_first and os.path.exists("run/checkpoint-000001.zip"):
        np.ones(2 * limit, np.uint8)
    if not (kind == "stuck" and is_first and os.path.exists("run/checkpoint-000001.zip")):
        checkpoints.offer(state)
"""
RELAUNCH = [sys.executable, "-m", "leakfree_envs", "run", "--relaunch", "--"]
# What stands before the trainer, how it leaks, and whether the whole group is killed.
ROWS = {
    "without the flag": ([], "steady", True),
    "with `--relaunch`": (RELAUNCH, "steady", True),
    "it stops offering, and leaks on": (RELAUNCH, "stuck", True),
    "one allocation of twice the limit; the kernel kills only the trainer": (
        RELAUNCH,
        "spike",
        False,
    ),
}


def row(group: Path, limit: int, pace: int, prefix: list[str], kind: str, kills_all: bool) -> str:
    group.mkdir()
    try:
        for name, value in (("max", limit), ("swap.max", 0), ("oom.group", int(kills_all))):
            (group / f"memory.{name}").write_text(str(value))
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            finished = subprocess.run(
                [*prefix, sys.executable, "-c", TRAINER, str(limit), str(pace), kind],
                cwd=folder,
                preexec_fn=lambda: (group / "cgroup.procs").write_text("0"),
                stderr=subprocess.PIPE,
                text=True,
            )
        print(finished.stderr.partition("leakfree: to find")[0], file=sys.stderr)
        events = dict(map(str.split, (group / "memory.events").read_text().splitlines()))
        relaunches = finished.stderr.count("leakfree: relaunch ")
        return f"{finished.returncode} | {relaunches} | {events['oom_kill']}"
    finally:
        while (group / "cgroup.procs").read_text():
            time.sleep(0.1)
        group.rmdir()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cgroup", type=Path)
    parser.add_argument("--limit", type=parse_size, default="300MB")
    parser.add_argument("--pace", type=parse_size, default="40MB", help="of the leak, a second")
    args = parser.parse_args()
    print(f"| under {format_size(args.limit)} | status | relaunches | kills by the kernel |")
    print("|---|---|---|---|")
    for name, case in ROWS.items():
        cells = row(args.cgroup / "leakfree-benchmark", args.limit, args.pace, *case)
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
