"""Run-time fixes for leaks in other people's libraries."""

from leakfree_envs.fixes.registry import patch, unpatch

__all__ = ["patch", "unpatch"]
