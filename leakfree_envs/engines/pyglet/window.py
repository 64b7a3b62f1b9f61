"""A window that envs borrow, and the pools that keep it between them."""

import atexit
import contextlib
import functools
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

from gymnasium.error import DependencyNotInstalled, Error
from numpy.typing import ArrayLike

from leakfree_envs.pooling import ResourcePool, Scope
from leakfree_envs.stored_names import public

_pid_with_windows: int | None = None


@public("leakfree_envs.engines.pyglet")
def acquire_window(scope: Scope, title: str, size: tuple[int, int]) -> "Window":
    """Borrow a window of `size`, as (width, height), until `scope` is released.

    Raises:
        gymnasium.error.Error: There is no pyglet 2.1, or no display with OpenGL 3.3.
    """
    width, height = size
    return scope.acquire(_pool(title, (width, height)))


@public("leakfree_envs.engines.pyglet")
class Window:
    """What `acquire_window` lends. It appears with its first frame, and hides on release."""

    def __init__(self, title: str, size: tuple[int, int]) -> None:
        self._pyglet = pyglet = _import_pyglet()
        from leakfree_envs.engines.pyglet.painters import ImagePainter, TrianglePainter

        self._window = _open_window(pyglet, title, size)
        # As in Gymnasium's windows, the close button and Esc do nothing: the env owns it.
        self._window.push_handlers(on_close=lambda: pyglet.event.EVENT_HANDLED)
        self._window.switch_to()
        self._triangles = TrianglePainter(size)
        self._images = ImagePainter()
        self._next_frame_at = 0.0
        self._in_frame = False

    @contextlib.contextmanager
    def frame(
        self, fps: float | None = None, background: Sequence[int] = (0, 0, 0)
    ) -> Iterator[Any]:
        """Clear the window for a `with` block to draw in, and show the result as the block ends.

        A frame is shown no sooner than 1/`fps` seconds after the last. The block gets pyglet's
        own window, whose context is current, so it can draw any of pyglet's objects too.
        """
        _refuse_forked_child()
        window, gl = self._window, self._pyglet.gl
        window.switch_to()
        if not window.visible:
            window.set_visible(True)
        window.dispatch_events()
        gl.glViewport(0, 0, *window.get_framebuffer_size())
        red, green, blue = (channel / 255 for channel in background)
        gl.glClearColor(red, green, blue, 1.0)
        gl.glClear(gl.GL_COLOR_BUFFER_BIT)
        self._in_frame = True
        try:
            yield window
            time.sleep(max(0.0, self._next_frame_at - time.monotonic()))
            self._next_frame_at = time.monotonic() + (1 / fps if fps else 0.0)
        finally:
            self._in_frame = False
            window.flip()

    def draw_triangles(self, corners: ArrayLike, colors: ArrayLike) -> None:
        """Draw from the window's one vertex list, which is rewritten in place.

        Args:
            corners: Three rows of (x, y) for each triangle, in pixels from the bottom left.
            colors: One RGB color from 0 to 255, or a row for each corner.
        """
        self._require_frame()
        self._triangles.draw(corners, colors)

    def draw_image(self, image: ArrayLike) -> None:
        """Fill the window with an RGB array, top row first, from the window's one texture."""
        self._require_frame()
        self._images.draw(image)

    def _require_frame(self) -> None:
        if not self._in_frame:
            raise Error("draw inside `with window.frame():`, which selects and flips the window")

    def _hide(self) -> None:
        self._window.set_visible(False)
        self._window.dispatch_events()

    def _destroy(self) -> None:
        self._window.switch_to()
        self._triangles.delete()
        self._images.delete()
        self._window.close()


@functools.cache
def _pool(title: str, size: tuple[int, int]) -> ResourcePool[Window]:
    """The windows of one title and size: pyglet leaks a little whenever either is changed."""
    create = functools.partial(Window, title, size)
    pool = ResourcePool(create, Window._destroy, Window._hide, 16, name="pyglet windows")
    atexit.register(pool.close)
    return pool


def _import_pyglet() -> Any:
    try:
        import pyglet
    except ImportError:
        found = "none is installed"
    else:
        if tuple(map(int, pyglet.version.split(".")[:2])) >= (2, 1):
            return pyglet
        found = f"{pyglet.version} is installed"
    raise DependencyNotInstalled(
        f'render_mode="human" needs pyglet 2.1, and {found}: pip install "pyglet>=2.1,<3". '
        'Or use render_mode="rgb_array", which needs no pyglet.'
    )


def _open_window(pyglet: Any, title: str, size: tuple[int, int]) -> Any:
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
