"""LeakFreeTerrainDrive-v0: drive over hills and round rocks to a flag."""

from leakfree_envs.envs.terrain_drive.env import TerrainDrive

__all__ = ["TerrainDrive"]
