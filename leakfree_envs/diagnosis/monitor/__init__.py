"""Tells an environment's growth from its trainer's, from inside the process."""

from leakfree_envs.diagnosis.monitor.wrapper import MemoryMonitor

__all__ = ["MemoryMonitor"]
