"""PettingZoo's multiwalker, written on `leakfree_envs.worlds` alone."""

from leakfree_envs.envs.multiwalker.task import Multiwalker

__all__ = ["Multiwalker"]
