"""Pooled pyglet windows that show a scene.

Three habits keep pyglet flat: a window is hidden and reused, not closed; its vertex list is
rewritten in place and deleted explicitly; and every frame ends in a flip, since the driver queues
draws that are never flushed.
"""

import atexit
import os
import time
from typing import Any

import numpy as np
import pyglet
from gymnasium.error import Error

from leakfree_envs.drawing import Scene
from leakfree_envs.pooling import ResourcePool

_VERTEX_SHADER = """#version 330 core
in vec2 position;
in vec3 color;
uniform vec2 size;
out vec3 shade;
void main() {
    gl_Position = vec4(2.0 * position / size - 1.0, 0.0, 1.0);
    shade = color;
}
"""
_FRAGMENT_SHADER = """#version 330 core
in vec3 shade;
out vec4 pixel;
void main() { pixel = vec4(shade, 1.0); }
"""
_FIRST_CAPACITY = 3 * 8192  # vertices; enough for any frame of our own envs

_pid_with_windows: int | None = None


class SceneWindow:
    """A window and the one vertex list that it draws."""

    def __init__(self) -> None:
        self._window = _open_window()
        # As in Gymnasium's windows, the close button and Esc do nothing: the env owns it.
        self._window.push_handlers(on_close=lambda: pyglet.event.EVENT_HANDLED)
        self._program = self._window.context.create_program(
            (_VERTEX_SHADER, "vertex"), (_FRAGMENT_SHADER, "fragment")
        )
        self._vertices = self._new_vertex_list(_FIRST_CAPACITY)
        self._next_frame_at = 0.0

    def show(self, scene: Scene, title: str, fps: float) -> None:
        """Draw `scene`, no sooner than 1/`fps` after the last one."""
        _refuse_forked_child()
        window = self._window
        window.switch_to()
        if not window.visible:
            window.set_size(*scene.size)
            window.set_caption(title)
            window.set_visible(True)
        window.dispatch_events()
        self._write(scene)
        gl = pyglet.gl
        gl.glViewport(0, 0, *window.get_framebuffer_size())
        gl.glClearColor(*(channel / 255 for channel in scene.background), 1.0)
        window.clear()
        with self._program:
            self._program["size"] = scene.size
            self._vertices.draw(gl.GL_TRIANGLES)
        time.sleep(max(0.0, self._next_frame_at - time.monotonic()))
        self._next_frame_at = time.monotonic() + (1 / fps if fps else 0.0)
        window.flip()

    def _write(self, scene: Scene) -> None:
        positions, colors = scene.triangles()
        if len(positions) > self._vertices.count:
            self._vertices.delete()
            self._vertices = self._new_vertex_list(2 * len(positions))
        for stored, fresh in ((self._vertices.position, positions), (self._vertices.color, colors)):
            values = np.frombuffer(stored, fresh.dtype)
            values[: fresh.size] = fresh.ravel()
            values[fresh.size :] = 0  # spare triangles have no area

    def _new_vertex_list(self, count: int) -> Any:
        return self._program.vertex_list(count, pyglet.gl.GL_TRIANGLES, position="f", color="Bn")

    def _hide(self) -> None:
        self._window.set_visible(False)
        self._window.dispatch_events()

    def _destroy(self) -> None:
        self._window.switch_to()
        self._vertices.delete()
        self._program.delete()
        self._window.close()


def _open_window() -> Any:
    global _pid_with_windows
    _refuse_forked_child()
    try:
        window = pyglet.window.Window(visible=False, vsync=False)
    except Exception as error:  # pyglet has a different one for each platform and cause
        raise Error(
            f'render_mode="human" needs a display with OpenGL 3.3, and none opened ({error}). '
            'Use render_mode="rgb_array", which needs neither, or run under xvfb-run.'
        ) from error
    if _pid_with_windows is None:
        _pid_with_windows = os.getpid()
        atexit.register(windows.close)
    return window


def _refuse_forked_child() -> None:
    if _pid_with_windows not in (None, os.getpid()):
        raise Error(
            "this process was forked after a window had been opened, and OpenGL would hang in "
            'it. Start workers with the "spawn" method.'
        )


windows = ResourcePool(
    SceneWindow, SceneWindow._destroy, SceneWindow._hide, max_idle=16, name="pyglet windows"
)
