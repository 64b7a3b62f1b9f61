"""The old gym: the windows of its pyglet viewer."""

from leakfree_envs.fixes.fix import Fix
from leakfree_envs.fixes.pyglet_x11 import free_what_windows_allocate

FIX = Fix(versions={}, mends={"gym.envs.classic_control.rendering": free_what_windows_allocate})
