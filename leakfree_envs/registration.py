"""Our Gymnasium ids. Entry points are strings, so registering imports no engine."""

from typing import Any

import gymnasium as gym

STOCK_TWINS = {
    "CarRacing-v3": "LeakFreeCarRacing-v0",
    "LunarLander-v3": "LeakFreeLunarLander-v0",
    "LunarLanderContinuous-v3": "LeakFreeLunarLanderContinuous-v0",
    "BipedalWalker-v3": "LeakFreeBipedalWalker-v0",
    "BipedalWalkerHardcore-v3": "LeakFreeBipedalWalkerHardcore-v0",
}


def register_all() -> None:
    car = "car_racing:CarRacing"
    lander = "lunar_lander:LunarLander"
    walker = "bipedal_walker:BipedalWalker"
    _register("LeakFreeCarRacing-v0", car, 1000, 900)
    _register("LeakFreeLunarLander-v0", lander, 1000, 200)
    _register("LeakFreeLunarLanderContinuous-v0", lander, 1000, 200, continuous=True)
    _register("LeakFreeBipedalWalker-v0", walker, 1600, 300)
    _register("LeakFreeBipedalWalkerHardcore-v0", walker, 2000, 300, hardcore=True)
    # Not the ids above: with a vector entry point, `make_vec` refuses `wrappers`.
    _register_batch("CarRacing-v3", car)
    _register_batch("LunarLander-v3", lander)
    _register_batch("LunarLanderContinuous-v3", lander)
    _register_batch("BipedalWalker-v3", walker)
    _register_batch("BipedalWalkerHardcore-v3", walker)
    gym.register(
        "LeakFreeBatch/Multiwalker-v10",
        "leakfree_envs.worlds:WorldsEnv",
        vector_entry_point="leakfree_envs.worlds:WorldsVectorEnv",
        disable_env_checker=True,  # which would refuse a reward for each walker
        kwargs={"task": "leakfree_envs.envs.multiwalker:Multiwalker"},
    )
    # These two keep their own time limits, to name the reason in `info`.
    _register("LeakFreeTerrainDrive-v0", "terrain_drive:TerrainDrive")
    _register("LeakFreeMetaDrive-v0", "metadrive:MetaDrive")


def _register(
    env_id: str,
    entry_point: str,
    max_episode_steps: int | None = None,
    reward_threshold: float | None = None,
    **kwargs: Any,
) -> None:
    gym.register(
        env_id,
        f"leakfree_envs.envs.{entry_point}",
        max_episode_steps=max_episode_steps,
        reward_threshold=reward_threshold,
        kwargs=kwargs,
    )


def _register_batch(stock_id: str, entry_point: str) -> None:
    """The task of `stock_id` on the batch engine, with the settings of its Box2D-backed id."""
    on_box2d = gym.spec(STOCK_TWINS[stock_id])
    module, task = f"leakfree_envs.envs.{entry_point}".split(":")
    gym.register(
        f"LeakFreeBatch/{stock_id}",
        f"{module}:Batch{task}",
        vector_entry_point=f"{module}:{task}Vector",
        max_episode_steps=on_box2d.max_episode_steps,
        reward_threshold=on_box2d.reward_threshold,
        kwargs=dict(on_box2d.kwargs),
    )
