"""Pooled pyglet windows, each with a vertex list and a texture that last as long as it does.

Three habits keep pyglet flat: a window is hidden and reused, not closed; vertex lists and textures
are rewritten in place and deleted explicitly; and every frame ends in a flip, since the driver
queues draws that are never flushed.
"""

from leakfree_envs.engines.pyglet.window import Window, acquire_window

__all__ = ["Window", "acquire_window"]
