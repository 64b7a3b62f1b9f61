"""Whether all that a program can do to a stock env has stock's effect on ours, or is refused.

    python benchmarks/same_or_refused.py [--programs N] [STOCK_ID ...]

The programs are those of tests/envs/meddling.py: all of them, or a seeded sample.
"""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from leakfree_envs.registration import STOCK_TWINS
from tests.envs import meddling


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ids", nargs="*", default=list(meddling.ARGUMENTS), metavar="STOCK_ID")
    parser.add_argument("--programs", type=int)
    args = parser.parse_args()
    if not set(args.ids) <= meddling.ARGUMENTS.keys():
        parser.error(f"choose from {', '.join(meddling.ARGUMENTS)}")

    faults = []
    print("| id | programs | stock's outcome | refused | other |\n|---|---|---|---|---|")
    for stock_id in args.ids:
        chosen = meddling.sample(stock_id, args.programs)
        for env_id in (STOCK_TWINS[stock_id], f"LeakFreeBatch/{stock_id}", None):
            if env_id is None:
                taken, other = chosen, meddling.differences_under_replace(stock_id, chosen)
            else:
                taken, other = meddling.differences_on_our_id(env_id, stock_id, chosen)
            name = env_id or f"{stock_id} under --replace"
            counts = len(chosen), len(taken) - len(other), len(chosen) - len(taken), len(other)
            print(f"| {name} | {' | '.join(map(str, counts))} |", flush=True)
            faults += [f"{name}: {fault:.200}" for fault in other]
    print(*faults, sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
