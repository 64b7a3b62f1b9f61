"""What our Gymnasium wrappers ask of the env that they are given."""

import gymnasium as gym


def require_single_env(wrapper_name: str, env: object) -> None:
    if not isinstance(env, gym.Env):
        raise TypeError(
            f"{wrapper_name} wraps one gymnasium.Env, not a {type(env).__name__}:"
            " for a vector env, wrap each env inside it"
        )
