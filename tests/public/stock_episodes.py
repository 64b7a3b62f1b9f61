"""Records what Gymnasium's own envs give for the runs of `episodes.py`, and imports none of ours.

    python -m tests.public.stock_episodes v3    # with Gymnasium 1.x, NumPy 2 and Box2D
    python -m tests.public.stock_episodes v2    # with Gymnasium 0.29.1, NumPy 1 and Box2D

Each writes its file in `stored/`, with the versions that made it.
"""

import importlib
import json
import platform
import sys
from pathlib import Path

import numpy as np

from tests.public.episodes import RUNS, play

STORED = Path(__file__).with_name("stored")


def stored(version):
    return json.loads((STORED / f"stock-{version}.json").read_text())["runs"]


def without_pixels(played):
    """Ours are only nearly Gymnasium's."""
    return {name: value for name, value in played.items() if name != "pixels"}


def renew_world(core):
    """A reused world solves contacts in an order that depends on its earlier episodes."""
    import Box2D

    core._destroy()
    core.world = Box2D.b2World(gravity=core.world.gravity)


def play_stock(run, library="gymnasium"):
    gym = importlib.import_module(library)

    class InNewWorlds(gym.Wrapper):
        def reset(self, **arguments):
            renew_world(self.unwrapped)
            return self.env.reset(**arguments)

    def make(env_id, **arguments):
        env = gym.make(env_id, disable_env_checker=True, **arguments)
        if run.task == "CarRacing":  # drawing would take nine tenths of the time
            env.unwrapped._render = lambda mode: np.zeros((96, 96, 3), np.uint8)
            return env
        return InNewWorlds(env) if run.version == "v2" or "Walker" in run.task else env

    return without_pixels(play(run, make, run.stock_id))


if __name__ == "__main__":
    [version] = sys.argv[1:]
    runs = {
        name: play_stock(run)
        for name, run in RUNS.items()
        if run.version == version and run.task != "TerrainDrive"
    }
    assert "leakfree_envs" not in sys.modules
    made_by = {name: sys.modules[name].__version__ for name in ("gymnasium", "Box2D", "numpy")}
    made_by |= {
        "python": platform.python_version(),
        "system": f"{sys.platform} {platform.machine()}",
    }
    text = json.dumps({"made_by": made_by, "runs": runs}, indent=2)
    (STORED / f"stock-{version}.json").write_text(f"{text}\n")
