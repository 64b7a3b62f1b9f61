"""One graphics engine on one pipe, with the offscreen buffers that all its cameras share."""

import concurrent.futures
import ctypes
import functools
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from leakfree_envs.engines.panda3d import library
from leakfree_envs.pooling import Scope
from leakfree_envs.pooling.cache import BudgetCache

T = TypeVar("T")

_PLUGINS = {
    "software": ("TinyOffscreenGraphicsPipe", "p3tinydisplay"),
    "egl": ("eglGraphicsPipe", "p3headlessgl"),
}
_ADVICE = {
    "software": "It needs the library libX11 (Debian: libx11-6), though no display",
    "egl": "It needs Linux and an EGL driver (Debian: libegl1 libgl1 libegl-mesa0 "
    "libgl1-mesa-dri, or NVIDIA's). pipe='software' needs neither",
}
_EGL_OPENGL_API = 0x30A2
_BUFFER_BUDGET = 64_000_000
_BYTES_PER_PIXEL = 12  # colour, depth and the copy that is read back
_MIN_BUFFER_BYTES = 4_000_000  # every frame visits every buffer, so keep few however small


class Renderer:
    """Draws one frame at a time, so all cameras of one size take turns on one buffer."""

    def __init__(self, pipe: str) -> None:
        self._core = library.load("core")
        self._pipe_name = pipe
        self._pipe = _connect(pipe)
        if pipe == "egl":
            # Panda3D chooses the API only on the thread that connects. Others would get OpenGL ES.
            ctypes.CDLL("libEGL.so.1").eglBindAPI(_EGL_OPENGL_API)
        # Not the global engine, which may be drawing a ShowBase's windows.
        self._engine = self._core.GraphicsEngine(self._pipe)
        self._host = self._open((1, 1), host=None)  # owns the context that all buffers share
        self._buffers: BudgetCache[Any] = BudgetCache(_BUFFER_BUDGET, _buffer_bytes, self._remove)
        if pipe == "egl":
            self._prime()

    def draw(self, camera: Any, size: tuple[int, int], background: Any) -> NDArray[np.uint8]:
        with Scope() as frame:
            buffer = self._buffers.acquire(frame, size, lambda: self._add(size))
            region = buffer.get_display_region(1)
            # What was culled refers to the scene's meshes, and would keep evicted ones alive.
            frame.defer(region.clear_cull_result)
            frame.defer(region.set_camera, self._core.NodePath())
            frame.defer(buffer.set_active, False)
            region.set_camera(camera)
            buffer.set_clear_color(background)
            buffer.set_active(True)
            self._engine.render_frame()
            return _rgb(buffer.get_texture())

    def close(self) -> None:
        self._buffers.clear()
        self._engine.remove_all_windows()
        del self._host, self._engine, self._buffers

    def _prime(self) -> None:
        """Draw something: a new context misplaces what shares the camera's pose until it has."""
        scene = self._core.NodePath(self._core.CardMaker("card").generate())
        camera = scene.attach_new_node(self._core.Camera("camera"))
        camera.set_y(-5)
        self.draw(camera, (1, 1), self._core.LColor())

    def _add(self, size: tuple[int, int]) -> Any:
        buffer = self._open(size, self._host)
        buffer.add_render_texture(self._core.Texture(), self._core.GraphicsOutput.RTM_copy_ram)
        buffer.make_display_region()
        return buffer

    def _remove(self, buffer: Any) -> None:
        # The software pipe frees a buffer's pixels when it is resized, but not when it is removed.
        buffer.set_size(1, 1)
        buffer.clear_render_textures()
        self._engine.remove_window(buffer)

    def _open(self, size: tuple[int, int], host: Any) -> Any:
        core = self._core
        bits = core.FrameBufferProperties()
        bits.set_rgb_color(True)
        bits.set_rgba_bits(8, 8, 8, 0)
        bits.set_depth_bits(24)
        flags = core.GraphicsPipe.BF_refuse_window
        context = None
        if host is not None:
            flags |= core.GraphicsPipe.BF_resizeable
            context = host.get_gsg()
        shape = core.WindowProperties.size(*size)
        buffer = self._engine.make_output(self._pipe, "view", 0, bits, shape, flags, context, host)
        self._engine.open_windows()
        if buffer is None or not buffer.is_valid():
            raise RuntimeError(
                f"Panda3D's {self._pipe_name} pipe could not open a {size[0]}x{size[1]} buffer. "
                f"{_ADVICE[self._pipe_name]}"
            )
        buffer.set_active(False)
        return buffer


class ThreadedRenderer:
    """A `Renderer` that lives on a thread of its own.

    An OpenGL context is current on one thread, and a thread has one current context. Here, ours
    never displaces pyglet's or MuJoCo's, and any thread may ask for a frame.
    """

    def __init__(self, pipe: str) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        # Not an executor, which refuses work before atexit handlers can close the renderer.
        self._thread = threading.Thread(target=self._serve, name="panda3d-egl", daemon=True)
        self._thread.start()
        try:
            self._renderer = self._call(Renderer, pipe)
        except BaseException:
            self._jobs.put(None)
            raise

    def draw(self, camera: Any, size: tuple[int, int], background: Any) -> NDArray[np.uint8]:
        return self._call(self._renderer.draw, camera, size, background)

    def close(self) -> None:
        try:
            self._call(self._renderer.close)
        finally:
            self._jobs.put(None)
        self._thread.join()

    def _call(self, function: Callable[..., T], *args: Any) -> T:
        outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

        def job() -> None:
            try:
                outcome.set_result(function(*args))
            except BaseException as error:
                outcome.set_exception(error)

        self._jobs.put(job)
        return outcome.result()

    def _serve(self) -> None:
        while (job := self._jobs.get()) is not None:
            job()
            del job  # or the last frame and its camera would live until the next


@functools.cache
def _connect(name: str) -> Any:
    core = library.load("core")
    # It warns that there is no display before it goes on to find a device.
    log = core.Notify.ptr().get_category(":display:egldisplay")
    severity = log.get_severity()
    log.set_severity(core.NS_error if severity == core.NS_warning else severity)
    pipe = core.GraphicsPipeSelection.get_global_ptr().make_pipe(*_PLUGINS[name])
    log.set_severity(severity)
    if pipe is None or not pipe.is_valid():
        raise RuntimeError(f"Panda3D could not start its {name} pipe. {_ADVICE[name]}")
    pipe.ref()  # for good: its destructor would end EGL for every library in the process
    return pipe


def _buffer_bytes(buffer: Any) -> int:
    pixels: int = buffer.get_x_size() * buffer.get_y_size()
    # Never over the budget alone, or the largest sizes would be made anew on every frame.
    return min(max(pixels * _BYTES_PER_PIXEL, _MIN_BUFFER_BYTES), _BUFFER_BUDGET // 2)


def _rgb(texture: Any) -> NDArray[np.uint8]:
    """A copy of the texture, which is BGR or BGRA with its bottom row first."""
    height, width = texture.get_y_size(), texture.get_x_size()
    # Not a view of the RAM image: Panda3D loses 32 bytes on each one that it gives out.
    pixels = texture.get_ram_image().get_data()
    stored = np.frombuffer(pixels, np.uint8).reshape(height, width, -1)
    image = np.empty((height, width, 3), np.uint8)
    for channel in range(3):  # several times faster than one copy that reverses the channels
        image[:, :, channel] = stored[::-1, :, 2 - channel]
    return image
