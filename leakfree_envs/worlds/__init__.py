"""Your own 2D task on the batch engine: a scene as data, many worlds as arrays, rules in NumPy."""

from leakfree_envs.worlds.env import WorldsEnv
from leakfree_envs.worlds.parts import Box, Circle, Edges, Part, Polygon
from leakfree_envs.worlds.scene import Scene
from leakfree_envs.worlds.task import Task, per_world
from leakfree_envs.worlds.vector import WorldsVectorEnv
from leakfree_envs.worlds.worlds import Worlds

__all__ = [
    "Box",
    "Circle",
    "Edges",
    "Part",
    "Polygon",
    "Scene",
    "Task",
    "Worlds",
    "WorldsEnv",
    "WorldsVectorEnv",
    "per_world",
]
