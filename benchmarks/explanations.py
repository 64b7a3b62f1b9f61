"""Does `leakfree watch --explain` name each fault, and how soon? python benchmarks/explanations.py

It watches real training from faulty_training.py, one fault at a time, and stops it at the answer.
A clean run is watched for the whole time, and must get no line and no holder.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from leakfree_envs.processes.starting import python_command

# For each fault, what the first line and some holder must say.
FAULTS = {
    "losses": ("policy(torch.as_tensor(state))", "stats.losses (list) → Tensor"),
    "dict": ("stats.episodes[self.episode] =", "stats.episodes (dict) → ndarray"),
    "handler": ("log.addHandler(", "log.handlers (list) → StreamHandler"),
    "malloc": ("libc.malloc(2000)", None),
    "worker": ("self.frames.append(", ".frames (list) → ndarray"),
    "clean": None,
    "replay": None,
    "deque": None,
}


def accusations(saved: Path) -> list[dict]:
    processes = json.loads(saved.read_text())["processes"] if saved.exists() else []
    explanations = filter(None, (process["explanation"] for process in processes))
    return [found for found in explanations if found["lines"] or found["holders"]]


def is_right(found: list[dict], expected: tuple[str, str | None] | None) -> bool:
    if expected is None or len(found) != 1 or not found[0]["lines"]:
        return expected is None and not found
    line, holder = expected
    paths = [holder["path"] for holder in found[0]["holders"]]
    has_holder = any(holder in path for path in paths) if holder else not paths
    return line in found[0]["lines"][0]["own"] and has_holder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", default=list(FAULTS))
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--verbose", action="store_true", help="show each watch's own output")
    args = parser.parse_args()

    for fault in args.faults:
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "run.json")
            program = [sys.executable, str(Path(__file__).with_name("faulty_training.py")), fault]
            options = ["watch", "--explain", "--json", str(saved), "--", *program]
            command, began = python_command("leakfree_envs.cli.main", *options), time.monotonic()
            output = None if args.verbose else subprocess.DEVNULL
            with subprocess.Popen(command, stderr=output, start_new_session=True) as watch:
                try:
                    while time.monotonic() - began < args.seconds and not accusations(saved):
                        time.sleep(1)
                    seconds = time.monotonic() - began
                finally:
                    os.killpg(watch.pid, signal.SIGTERM)  # the workers too
            outcome = "right" if is_right(accusations(saved), FAULTS[fault]) else "WRONG"
            verdict = json.loads(saved.read_text())["total"]["verdict"]
        print(f"{fault}: {outcome} after {seconds:.0f} s; the total is {verdict}", flush=True)


if __name__ == "__main__":
    main()
