"""In a worker: resets an env of either API, for the trainer or to repeat an earlier reset."""

from typing import Any

from leakfree_envs.wrapping import is_old_gym


def reset(env: Any, seed: int | None, options: Any) -> Any:
    """The observation and the info.

    For the old gym, `options` holds the call's other arguments, and the info may be None.
    """
    if not is_old_gym(env):
        # Some envs' reset() takes no options.
        return env.reset(seed=seed, **{} if options is None else {"options": options})
    others = options or {"args": (), "kwargs": {}}
    result = env.reset(
        *others["args"], **others["kwargs"], **{} if seed is None else {"seed": seed}
    )
    return result if _has_info(result, env.observation_space) else (result, None)


def _has_info(result: Any, space: Any) -> bool:
    """Not by gym's version: many envs keep the older API under a newer gym."""
    if not (type(result) is tuple and len(result) == 2 and isinstance(result[1], dict)):
        return False
    is_an_observation = isinstance(getattr(space, "spaces", None), tuple | list) and result in space
    return not is_an_observation
