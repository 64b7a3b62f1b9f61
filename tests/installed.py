"""Run by noxfile.py outside the checkout, on an install that has no extras."""

import importlib.metadata
import importlib.resources

import gymnasium as gym

import leakfree_envs
from leakfree_envs.registration import STOCK_TWINS

assert "site-packages" in leakfree_envs.__file__
assert importlib.resources.files(leakfree_envs).joinpath("py.typed").is_file()
assert all(callable(getattr(leakfree_envs, name)) for name in leakfree_envs.__all__)
assert "LICENSE-Box2D" in [file.name for file in importlib.metadata.files("leakfree-envs")]
installed = {each.name.lower().replace("_", "-") for each in importlib.metadata.distributions()}
for rivals in ({"pygame", "pygame-ce"}, {"box2d", "box2d-py"}):
    assert len(rivals & installed) == 1, f"{rivals} overwrite each other"

for env_id in STOCK_TWINS.values():
    with leakfree_envs.Recycled(
        lambda i=env_id: gym.make(i, render_mode="rgb_array"), "1GB"
    ) as env:
        env.reset(seed=0)
        env.step(env.action_space.sample())
        assert env.render().shape == (400, 600, 3)

for env_id, advice in (("TerrainDrive", "[panda3d]"), ("MetaDrive", "metadrive-simulator")):
    try:
        gym.make(f"LeakFree{env_id}-v0")
    except gym.error.DependencyNotInstalled as error:
        assert advice in str(error), error
    else:
        raise AssertionError(f"{env_id} was made without its library")
print("The install works.")
