"""Made the files beside it, under the oldest Python and Gymnasium. Users keep such files, so a
new format gets new ones, and these stay.
"""

import contextlib
import hashlib
import json
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np

from tests.worlds.scenes import Ours, Plan

ID, ARGUMENTS = "LeakFreeBatch/Multiwalker-v10", {"n_walkers": 2, "terrain_length": 40}


def advance(name, thing, steps):
    """Gives a hash of what it saw."""
    seen = hashlib.sha256()
    for step in range(steps):
        action = np.float32([step % 7 - 3, step % 5 - 2, 1, -1]) / 3
        if name == "worlds":
            worlds, bodies = thing
            worlds.step()
            if step == steps // 2:
                worlds.reset(which=0)
            found = worlds.position(bodies)
        elif name == "multiwalker":
            found = list(thing.step(dict.fromkeys(thing.agents, action))[0].values())
        else:
            found = thing.step(np.broadcast_to(action, thing.action_space.shape))[0]
        seen.update(np.float32(found).tobytes())
    return seen.hexdigest()[:16]


def play(name, thing):
    with contextlib.closing(thing[0] if name == "worlds" else thing):
        return advance(name, thing, 100)


def main():
    from leakfree_envs.pettingzoo import multiwalker

    folder, plan = Path(__file__).parent, Plan(15)
    ours = Ours(plan, [plan.changes(), plan.changes()])
    things = {
        "worlds": (ours.worlds, [ours.parts[i] for i in plan.bodies]),
        "env": gym.make(ID, **ARGUMENTS),
        "vector": gym.make_vec(ID, 2, **ARGUMENTS),
        "multiwalker": multiwalker(**ARGUMENTS),
    }
    expected = {"spec": things["env"].spec.to_json()}
    for name, thing in things.items():
        if name != "worlds":
            thing.reset(seed=0)
        advance(name, thing, 20)
        (folder / f"{name}-1.pickle").write_bytes(pickle.dumps(thing, 4))
        if name == "env":
            (folder / "env-1.snapshot").write_bytes(thing.unwrapped.clone_state())
        expected[name] = play(name, thing)
    (folder / "format-1.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    main()
