"""One of everything that users may store.

A release that stores anything in a new way runs this file, and keeps the output in `stored/`.
"""

import base64
import hashlib
import importlib.util
import json
import pickle
import zlib

import gymnasium as gym
import numpy as np

import leakfree_envs
from leakfree_envs.cleanrl import BatchEnvs
from leakfree_envs.recycling import RecyclingStats, WorkerError
from leakfree_envs.testing import SoakResult

TASKS = ["CarRacing", "LunarLander", "BipedalWalker"]


def play(env, steps, seed=None):
    """A hash of what it gives next. CarRacing's pixels are left out: their font is pygame's."""
    if seed is not None:
        env.reset(seed=seed)
    env.action_space.seed(0)
    digest = hashlib.sha256()
    for _ in range(steps):
        observation, reward, *_ = env.step(env.action_space.sample())
        digest.update(np.asarray(reward, np.float64).tobytes())
        digest.update(b"" if observation.dtype == np.uint8 else observation.tobytes())
    return digest.hexdigest()


def new_envs():
    """Those that are stored by their arguments."""
    envs = {task: gym.make(f"LeakFree{task}-v0") for task in TASKS}
    envs["MemoryMonitor"] = leakfree_envs.MemoryMonitor(gym.make("LeakFreeLunarLander-v0"), "3MB")
    envs["ReclaimMemory"] = leakfree_envs.ReclaimMemory(gym.make("LeakFreeLunarLander-v0"), "3MB")
    if importlib.util.find_spec("panda3d"):
        envs["TerrainDrive"] = gym.make("LeakFreeTerrainDrive-v0", num_rocks=3)
    return envs


def running_envs():
    """Those that are stored in mid-episode."""
    envs = {}
    for task in TASKS:
        envs[f"Batch{task}"] = gym.make(f"LeakFreeBatch/{task}-v3")
        envs[f"{task}Vector"] = gym.make_vec(f"LeakFreeBatch/{task}-v3", 2)
    np.random.seed(0)  # for the wind
    for task, arguments in {"CarRacing": {}, "LunarLander": {"enable_wind": True}}.items():
        envs[f"Batch{task}V2"] = gym.make(f"LeakFreeBatch/{task}-v2", **arguments)
        envs[f"{task}V2Vector"] = gym.make_vec(f"LeakFreeBatch/{task}-v2", 2, **arguments)
    envs["BatchEnvs"] = BatchEnvs("LeakFreeBatch/BipedalWalker-v3", 2, gamma=0.99)
    for env in envs.values():
        play(env, 10, seed=1)
    own = gym.make_vec("LeakFreeBatch/BipedalWalker-v3", 2, max_episode_steps=4)
    level = {"heights": [3.0] * 200, "obstacles": [[(5, 3), (7, 3), (7, 3.5), (6, 3.6), (5, 3.2)]]}
    own.reset(seed=1, options={"level": level, "physics": {"shin_length": [0.9, 1.3]}})
    own.set_autoreset_levels(level)
    envs["BipedalWalkerVector, with levels"] = own
    lander = envs["BatchLunarLander"].unwrapped
    lander.start = lander.lander.position
    return envs


def values():
    env = leakfree_envs.PooledEnv()
    env.reset()
    env.mine = env.episode_scope
    return {
        "PooledEnv": env,
        "ResourcePool": leakfree_envs.ResourcePool(list, max_idle=1, name="lists"),
        "Scope": leakfree_envs.Scope(),
        "PoolStats": leakfree_envs.PoolStats(5, 4, 3, 2, 0),
        "PoolError": leakfree_envs.PoolError("misused"),
        "WorkerError": WorkerError("lost"),
        "RecyclingStats": RecyclingStats(5, 4, 3, 2, 1),
        "SoakResult": SoakResult("Arm-v0", "reset", "leak", "heap", 1600.0, None, "It grows."),
    }


def record():
    def text(value):
        return base64.b64encode(zlib.compress(pickle.dumps(value), 9)).decode()

    samples = {name: {"pickle": text(value)} for name, value in values().items()}
    for name, env in new_envs().items():
        with env:
            samples[name] = {"pickle": text(env), "spec": env.spec.to_json(), "seed": 3}
            samples[name]["next"] = play(env, 10, seed=3)
    for name, env in running_envs().items():
        samples[name] = {"pickle": text(env), "next": play(env, 10)}
        env.close()
    return samples


def pickle_of(sample):
    return zlib.decompress(base64.b64decode(sample["pickle"]))


if __name__ == "__main__":
    print(json.dumps(record(), indent=1))
