"""Our Gymnasium ids. Entry points are strings, so registering imports no engine."""

import copy
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

STOCK_TWINS = {
    "CarRacing-v3": "LeakFreeCarRacing-v0",
    "LunarLander-v3": "LeakFreeLunarLander-v0",
    "LunarLanderContinuous-v3": "LeakFreeLunarLanderContinuous-v0",
    "BipedalWalker-v3": "LeakFreeBipedalWalker-v0",
    "BipedalWalkerHardcore-v3": "LeakFreeBipedalWalkerHardcore-v0",
}


def _batch_spec(
    stock_id: str, task: str, max_episode_steps: int, reward_threshold: float, **kwargs: Any
) -> tuple[str, EnvSpec]:
    module, name = f"leakfree_envs.envs.{task}".split(":")
    return stock_id, EnvSpec(
        f"LeakFreeBatch/{stock_id}",
        f"{module}:Batch{name}",
        vector_entry_point=f"{module}:{name}Vector",
        max_episode_steps=max_episode_steps,
        reward_threshold=reward_threshold,
        kwargs=kwargs,
    )


_CAR = "car_racing:CarRacing"
_LANDER = "lunar_lander:LunarLander"
_WALKER = "bipedal_walker:BipedalWalker"

# Gymnasium's ids that the batch engine plays. Its releases since 1.0 refuse the v2 ones.
BATCH_SPECS = dict(
    [
        _batch_spec("CarRacing-v3", _CAR, 1000, 900),
        _batch_spec("LunarLander-v3", _LANDER, 1000, 200),
        _batch_spec("LunarLanderContinuous-v3", _LANDER, 1000, 200, continuous=True),
        _batch_spec("BipedalWalker-v3", _WALKER, 1600, 300),
        _batch_spec("BipedalWalkerHardcore-v3", _WALKER, 2000, 300, hardcore=True),
        _batch_spec("CarRacing-v2", f"{_CAR}V2", 1000, 900),
        _batch_spec("LunarLander-v2", f"{_LANDER}V2", 1000, 200),
        _batch_spec("LunarLanderContinuous-v2", f"{_LANDER}V2", 1000, 200, continuous=True),
    ]
)


def register_all() -> None:
    for stock_id, env_id in STOCK_TWINS.items():
        spec = BATCH_SPECS[stock_id]
        # Ids of their own: with a vector entry point, `make_vec` refuses `wrappers`.
        on_box2d = str(spec.entry_point).replace(":Batch", ":")
        gym.register(
            env_id,
            on_box2d,
            max_episode_steps=spec.max_episode_steps,
            reward_threshold=spec.reward_threshold,
            kwargs=dict(spec.kwargs),
        )
    gym.registry.update({spec.id: copy.deepcopy(spec) for spec in BATCH_SPECS.values()})
    gym.register(
        "LeakFreeBatch/Multiwalker-v10",
        "leakfree_envs.worlds:WorldsEnv",
        vector_entry_point="leakfree_envs.worlds:WorldsVectorEnv",
        disable_env_checker=True,  # which would refuse a reward for each walker
        kwargs={"task": "leakfree_envs.envs.multiwalker:Multiwalker"},
    )
    # These two keep their own time limits, to name the reason in `info`.
    gym.register("LeakFreeTerrainDrive-v0", "leakfree_envs.envs.terrain_drive:TerrainDrive")
    gym.register("LeakFreeMetaDrive-v0", "leakfree_envs.envs.metadrive:MetaDrive")
