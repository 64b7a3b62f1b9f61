"""A trainer's loop in the API of whichever old gym is installed: 0.21's or 0.26's."""

import hashlib
import importlib.metadata
import pickle

import numpy as np


def is_0_21():
    return importlib.metadata.version("gym").startswith("0.21")


def make(name, frames=False, **kwargs):
    """Of "CarRacing", "LunarLander" and so on, the version that this gym has."""
    import gym

    versions = {"CarRacing": 0 if is_0_21() else 2, "LunarLander": 2, "BipedalWalker": 3}
    versions |= {"BipedalWalkerHardcore": 3, "LunarLanderContinuous": 2, "MountainCar": 0}
    if frames and not is_0_21():
        kwargs["render_mode"] = "rgb_array"
    return gym.make(f"{name}-v{versions.get(name, 1)}", **kwargs)


def start(env, seed):
    env.action_space.seed(seed)
    if not is_0_21():
        return env.reset(seed=seed)
    env.seed(seed)
    return env.reset()


def frame(env):
    return env.render(mode="rgb_array") if is_0_21() else env.render()


def play(env, seed, episodes, steps=1000, frames=False):
    """All that the env returns. Only the first episode is seeded."""
    results = []
    for episode in range(episodes):
        results.append(env.reset() if episode else start(env, seed))
        for _ in range(steps):
            results.append(outcome := env.step(env.action_space.sample()))
            if any(outcome[2:-1]):
                break
        if frames:
            results.append(frame(env))
    return results


def exact(value):
    """Equal only for the same types and the same bits."""
    if isinstance(value, dict):
        return {key: exact(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(map(exact, value))
    array = np.asarray(value)
    bits = pickle.dumps(value) if array.dtype.hasobject else array.tobytes()
    return type(value).__name__, array.dtype.str, array.shape, hashlib.sha256(bits).hexdigest()
