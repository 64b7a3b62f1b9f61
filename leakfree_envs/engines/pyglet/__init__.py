"""Pooled pyglet windows.

Three habits keep pyglet flat: a window is hidden and reused, not closed; vertex lists and textures
are rewritten in place and deleted explicitly; and every frame ends in a flip, since the driver
queues draws that are never flushed.
"""

from leakfree_envs.engines.pyglet.window import SceneWindow, window_pool

__all__ = ["SceneWindow", "window_pool"]
