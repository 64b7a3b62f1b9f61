"""`leakfree run --replace`: the stock Box2D ids make our envs."""

import gymnasium as gym

from leakfree_envs.registration import STOCK_TWINS


def replace_stock_ids() -> None:
    # Our modules, classes and arguments carry the stock names, so only the package changes.
    for stock_id in STOCK_TWINS.keys() & gym.registry.keys():
        spec = gym.registry[stock_id]
        if isinstance(spec.entry_point, str):
            spec.entry_point = spec.entry_point.replace(
                "gymnasium.envs.box2d", "leakfree_envs.envs"
            )
