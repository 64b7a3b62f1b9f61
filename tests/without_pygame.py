"""Run by noxfile.py on a wheel that was installed alone: it brings neither pygame nor Box2D."""

import importlib.util

import gymnasium as gym

import leakfree_envs  # noqa: F401

assert not importlib.util.find_spec("pygame") and not importlib.util.find_spec("Box2D")
with gym.make("LeakFreeBatch/LunarLander-v3", render_mode="rgb_array") as env:
    env.reset(seed=0)
    assert env.render().shape == (400, 600, 3)

for env_id, advice in [
    ("LeakFreeBatch/CarRacing-v3", "pip install pygame-ce"),
    ("LeakFreeLunarLander-v0", "pip install box2d"),
]:
    try:
        gym.make(env_id)
    except gym.error.DependencyNotInstalled as error:
        assert advice in str(error), error
    else:
        raise AssertionError(f"{env_id} was made without its library")
print("It says what is missing.")
