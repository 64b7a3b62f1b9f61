from leakfree_envs.diagnosis.monitor import MemoryMonitor

__all__ = ["MemoryMonitor"]
