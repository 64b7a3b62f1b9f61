"""Bytes that MetaDrive leaves behind. Run: python patches/metadrive/reproduce.py [camera|window]

Nothing is downloaded. The camera and the window need the stand-ins of tests/metadrive_offline.py.
"""

import itertools
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
sys.path.append(str(Path(__file__).parents[2] / "tests"))
from metadrive_offline import go_offline
from meter import report, restart_with_an_exact_heap

if __name__ == "__main__":
    restart_with_an_exact_heap()
    mode = sys.argv[1] if len(sys.argv) > 1 else "physics"
    config = {**go_offline(mode), "map": "S"}
    from metadrive import MetaDriveEnv, MultiAgentRoundaboutEnv

    def make_reset_close(**changes):
        env = MetaDriveEnv({**config, **changes})
        env.reset()
        env.close()

    report(mode, "make/reset/close", make_reset_close, calls=2, samples=4)

    if mode == "physics":
        env = MetaDriveEnv({**config, "num_scenarios": 1000, "traffic_density": 0})
        seeds = itertools.count()
        report("stored maps", "new scenario", lambda: env.reset(next(seeds)), 12, samples=5)
        env.close()

        report("store_map=False", "close", lambda: make_reset_close(store_map=False), 1, samples=4)

        env = MultiAgentRoundaboutEnv({**go_offline(), "num_agents": 2})
        report("multi-agent", "reset", env.reset, calls=1, samples=4)
        env.close()
