"""The process's renderers: when they start and stop, and what a fork may do with them."""

import atexit
import ctypes
import operator
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.engines.panda3d import library, terrain
from leakfree_envs.engines.panda3d.renderer import Renderer, ThreadedRenderer
from leakfree_envs.stored_names import public

PIPES = ("software", "egl")
MAX_SIDE = 4096  # the software pipe's own limit
_EGL_DRIVERS = ("libEGL_mesa.so.0", "libEGL_nvidia.so.0")

_lock = threading.RLock()
_renderers: dict[str, Renderer | ThreadedRenderer] = {}
_egl_ran_here = False
_egl_ran_in_ancestor = False


@public("leakfree_envs.engines.panda3d")
def render(
    camera: Any,
    size: int | Sequence[int],
    *,
    pipe: str = "software",
    background: Sequence[float] = (0.0, 0.0, 0.0),
) -> NDArray[np.uint8]:
    """Draw what `camera` sees, as a new RGB array of shape (height, width, 3).

    Args:
        camera: The `NodePath` of a `Camera`. It sees the scene graph that it is part of.
        size: `(width, height)` in pixels, or one number for a square.
        pipe: `"software"`, which needs no GPU and no display, or `"egl"`.
        background: The colour behind the scene: red, green and blue from 0 to 1.
    """
    core = library.load("core")
    if not (
        isinstance(camera, core.NodePath) and camera and isinstance(camera.node(), core.Camera)
    ):
        raise TypeError(f"camera must be the NodePath of a Camera, not {camera!r}")
    if np.shape(background) != (3,):
        raise ValueError(f"background must be (red, green, blue), not {background!r}")
    pixels, color = checked_size("size", size), core.LColor(*background, 1)
    check_pipe(pipe)
    with _lock:
        if pipe not in _renderers:
            _renderers[pipe] = _start(pipe)
        try:
            return _renderers[pipe].draw(camera, pixels, color)
        finally:
            collect_states()


@public("leakfree_envs.engines.panda3d")
def collect_states() -> None:
    """Free the transforms and render states that nothing uses any more.

    Panda3D caches one for every pose a node has had, and leaves this to ShowBase's task loop.
    `render()` calls it. Call it on every step that moves nodes or bodies and draws nothing.
    """
    core = library.load("core")
    core.TransformState.garbage_collect()
    core.RenderState.garbage_collect()


@public("leakfree_envs.engines.panda3d")
def shutdown() -> None:
    """Free the renderer, its buffers and the terrain not in use. Idempotent.

    Live envs stay valid: the next `render()` starts the renderer again.
    """
    terrain.cache.clear()
    with _lock:
        while _renderers:
            _renderers.popitem()[1].close()
            collect_states()


def check_pipe(pipe: object) -> None:
    if not isinstance(pipe, str) or pipe not in PIPES:
        raise ValueError(f"pipe must be 'software' or 'egl', not {pipe!r}")


def checked_size(name: str, size: Any) -> tuple[int, int]:
    """`size` as (width, height), or an error that calls it `name`."""
    try:
        sides = tuple(size) if np.iterable(size) else (size, size)
        width, height = map(operator.index, sides)
    except (TypeError, ValueError):
        width = height = 0
    if isinstance(size, bool) or not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise ValueError(
            f"{name} must be a whole number of pixels from 1 to {MAX_SIDE}, "
            f"or two of them as (width, height), not {size!r}"
        )
    return width, height


def _start(pipe: str) -> Renderer | ThreadedRenderer:
    global _egl_ran_here
    if pipe == "software":
        return Renderer(pipe)
    if _egl_ran_in_ancestor:
        raise RuntimeError(
            "this process was forked from one that had used EGL, and the driver would hang here. "
            "Start workers with spawn, as in make_vec(..., vector_kwargs={'context': 'spawn'}), "
            "or use pipe='software'"
        )
    _egl_ran_here = True
    return ThreadedRenderer(pipe)


def _is_loaded(shared_library: str) -> bool:
    try:
        ctypes.CDLL(shared_library, mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def _before_fork() -> None:
    global _egl_ran_here
    _lock.acquire()  # so that no child inherits half a frame
    # pyglet or MuJoCo may have started the driver, with the same effect on a child.
    _egl_ran_here = _egl_ran_here or any(map(_is_loaded, _EGL_DRIVERS))


def _after_fork_in_child() -> None:
    global _lock, _egl_ran_in_ancestor
    _lock = threading.RLock()
    _egl_ran_in_ancestor = _egl_ran_here
    if (inherited := _renderers.pop("egl", None)) is not None:
        # Even its destructor would wait for driver threads that the child doesn't have.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


def _after_fork_in_parent() -> None:
    _lock.release()


atexit.register(shutdown)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
