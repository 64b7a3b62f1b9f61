"""PettingZoo's parallel API: multiwalker, and any env in a recycled worker. Needs its extra."""

try:
    from leakfree_envs.pettingzoo.recycled import RecycledParallelEnv, _copy  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "pettingzoo":
        raise
    raise ModuleNotFoundError(
        "leakfree_envs.pettingzoo needs PettingZoo: pip install pettingzoo", name=error.name
    ) from None

from leakfree_envs.pettingzoo.walkers import multiwalker

__all__ = ["RecycledParallelEnv", "multiwalker"]
