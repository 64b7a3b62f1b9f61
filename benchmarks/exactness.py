"""Steps each task on the batch engine and on Box2D, and stops at the first bit that differs.

    python benchmarks/exactness.py tally.json [--steps 10000000] [STOCK_ID ...]

It works in chunks with seeds of their own, shares its time equally among the tasks, and writes
the tally after each. Run it again to carry on, with a new file whenever the code has changed.
Chunks take turns at this CPU's widths, and every other lander chunk has wind.
"""

import argparse
import json
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from leakfree_envs.engines.batch import _engine
from leakfree_envs.registration import STOCK_TWINS
from tests.envs.agreement import compare

ENVS, STEPS = 20, 2500  # in a chunk: longer than any time limit


def run_chunk(stock_id: str, chunk: int) -> Counter[str]:
    widths = _engine.widths()
    _engine.use_width(widths[chunk % len(widths)])
    windy = "Lander" in stock_id and chunk // len(widths) % 2 == 1
    arguments = {"enable_wind": True} if windy else {}
    return compare(stock_id, chunk * ENVS, ENVS, STEPS, **arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tally", type=Path)
    parser.add_argument("ids", nargs="*", default=list(STOCK_TWINS), metavar="STOCK_ID")
    parser.add_argument("--steps", type=int, default=10_000_000, help="for each task")
    args = parser.parse_intermixed_args()

    saved = json.loads(args.tally.read_text()) if args.tally.exists() else {}
    tallies = {name: Counter(saved.get(name, {})) for name in [*saved, *args.ids]}
    while unfinished := [name for name in args.ids if tallies[name]["steps"] < args.steps]:
        stock_id = min(unfinished, key=lambda name: tallies[name]["seconds"])
        tally, start = tallies[stock_id], time.process_time()
        tally.update(run_chunk(stock_id, tally["chunks"]))
        tally.update(chunks=1, seconds=time.process_time() - start)
        draft = args.tally.with_suffix(".draft")
        draft.write_text(json.dumps(tallies, indent=1))
        draft.replace(args.tally)

    columns = ["steps", "finished", "failed", "out of time"]
    print(f"| equal to the bit | {' | '.join(columns)} |\n|---|---|---|---|---|")
    for stock_id, tally in tallies.items():
        print(f"| {stock_id} | {' | '.join(f'{tally[column]:,}' for column in columns)} |")


if __name__ == "__main__":
    main()
