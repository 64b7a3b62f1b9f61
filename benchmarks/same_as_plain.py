"""Many generated programs, each run on a plain env and on a recycled one.

python benchmarks/same_as_plain.py [--programs 300] [--heavy] [--seed N]
"""

import argparse
import logging
import secrets
import sys
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, seed, settings

sys.path.append(str(Path(__file__).parents[1]))

from tests.recycling import programs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=300)
    parser.add_argument("--heavy", action="store_true", help="with SB3's wrappers, and videos")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32))
    args = parser.parse_args()
    logging.getLogger("leakfree_envs").setLevel(logging.ERROR)
    outcomes = []

    @seed(args.seed)
    @settings(
        max_examples=args.programs,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(programs.programs(programs.WRAPPERS if args.heavy else programs.LIGHT))
    def compare(program: programs.Program) -> None:
        try:
            outcomes.append(programs.differences(program))
        except Exception as error:
            outcomes.append(repr(error))
        if outcomes[-1] is not None:
            print(program, outcomes[-1], sep="\n  ", flush=True)

    compare()
    print(f"seed {args.seed}: {outcomes.count(None)} of {len(outcomes)} programs gave the same")
    sys.exit(any(outcomes))


if __name__ == "__main__":
    main()
