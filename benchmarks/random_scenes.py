"""Steps random scenes on our worlds and on Box2D, and stops at the first bit that differs.

    python benchmarks/random_scenes.py [--steps 1000000] [--seed 20000]

Each step of a world is taken on Box2D and on every width of this CPU, and counts once. The scenes
are the tests', from seeds that those don't use. Some have 36 worlds, which fill the widest pack,
and some have up to 256 bodies.
"""

import argparse
import itertools
import sys
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from tests.worlds.reference import compare

KINDS = [
    *[{"worlds": 3, "steps": 300}] * 16,
    *[{"worlds": 36, "steps": 150}] * 2,
    {"worlds": 2, "steps": 150, "bodies": 64},
    {"worlds": 2, "steps": 60, "bodies": 256},
]
COLUMNS = ["steps", "scenes", "blown apart", "events", "contacts", "hits"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=20_000, help="the first")
    args = parser.parse_args()

    tallies: dict[str, Counter[str]] = {}
    for seed, kind in enumerate(itertools.cycle(KINDS), args.seed):
        name = f"{kind['worlds']} worlds, {kind.get('bodies', 'a few')} bodies"
        tallies.setdefault(name, Counter()).update(compare(seed, **kind), scenes=1)
        if sum(tally["steps"] for tally in tallies.values()) >= args.steps:
            break

    print(f"| equal to the bit | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    for name, tally in tallies.items():
        print(f"| {name} | {' | '.join(f'{tally[column]:,}' for column in COLUMNS)} |")


if __name__ == "__main__":
    main()
