"""A window that envs borrow, and the pools that keep it between them."""

import atexit
import contextlib
import functools
import os
import time
from collections.abc import Iterator
from typing import Any

import pyglet
from gymnasium.error import Error

from leakfree_envs.drawing import Scene
from leakfree_envs.drawing.scene import Image
from leakfree_envs.engines.pyglet.painters import ImagePainter, ScenePainter
from leakfree_envs.pooling import ResourcePool

_pid_with_windows: int | None = None


class SceneWindow:
    """Appears with its first frame, and shows each no sooner than 1/`fps` after the last."""

    def __init__(self, title: str, size: tuple[int, int]) -> None:
        self._window = _open_window(title, size)
        # As in Gymnasium's windows, the close button and Esc do nothing: the env owns it.
        self._window.push_handlers(on_close=lambda: pyglet.event.EVENT_HANDLED)
        self._window.switch_to()
        self._scenes = ScenePainter()
        self._images = ImagePainter()
        self._next_frame_at = 0.0

    def show(self, scene: Scene, fps: float | None) -> None:
        with self._frame(fps):
            self._scenes.draw(scene)

    def show_image(self, image: Image, fps: float | None) -> None:
        with self._frame(fps):
            self._images.draw(image)

    @contextlib.contextmanager
    def _frame(self, fps: float | None) -> Iterator[None]:
        _refuse_forked_child()
        window = self._window
        window.switch_to()
        if not window.visible:
            window.set_visible(True)
        window.dispatch_events()
        pyglet.gl.glViewport(0, 0, *window.get_framebuffer_size())
        yield
        time.sleep(max(0.0, self._next_frame_at - time.monotonic()))
        self._next_frame_at = time.monotonic() + (1 / fps if fps else 0.0)
        window.flip()

    def _hide(self) -> None:
        self._window.set_visible(False)
        self._window.dispatch_events()

    def _destroy(self) -> None:
        self._window.switch_to()
        self._scenes.delete()
        self._images.delete()
        self._window.close()


@functools.cache
def window_pool(title: str, size: tuple[int, int]) -> ResourcePool[SceneWindow]:
    """The windows of one title and size: pyglet leaks a little whenever either is changed."""
    create = functools.partial(SceneWindow, title, size)
    pool = ResourcePool(create, SceneWindow._destroy, SceneWindow._hide, 16, name="pyglet windows")
    atexit.register(pool.close)
    return pool


def _open_window(title: str, size: tuple[int, int]) -> Any:
    global _pid_with_windows
    _refuse_forked_child()
    try:
        window = pyglet.window.Window(*size, title, visible=False, vsync=False)
    except Exception as error:  # pyglet has a different one for each platform and cause
        raise Error(
            f'render_mode="human" needs a display with OpenGL 3.3, and none opened ({error}). '
            'Use render_mode="rgb_array", which needs neither, or run under xvfb-run.'
        ) from error
    _pid_with_windows = os.getpid()
    return window


def _refuse_forked_child() -> None:
    if _pid_with_windows not in (None, os.getpid()):
        raise Error(
            "this process was forked after a window had been opened, and OpenGL would hang in "
            'it. Start workers with the "spawn" method.'
        )
