"""Free what Xlib and GLX allocate for each window of pyglet 1.5, which never calls XFree on it.

Only the two modules that leak see the changed calls. Other callers may free the results themselves.
"""

import ctypes
import functools
import importlib
import sys
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

from leakfree_envs.fixes.fix import Edits, require, require_code

_FREES = ["XFree"]


def free_what_windows_allocate(edits: Edits) -> None:
    importlib.import_module("pyglet.window")  # which has yet to load only if it opens no window
    windows, configs = sys.modules.get("pyglet.window.xlib"), sys.modules.get("pyglet.gl.xlib")
    if windows is None or configs is None:  # it is not on X11
        return
    require(windows, "XlibWindow", "xlib", "xsync")
    require(configs, "XlibConfig", "XlibCanvasConfig13", "glx")
    for cls, method, call in (
        (configs.XlibConfig, "match", "glXChooseFBConfig"),
        (configs.XlibCanvasConfig13, "get_visual_info", "glXGetVisualFromFBConfig"),
        (windows.XlibWindow, "_set_wm_normal_hints", "XAllocSizeHints"),
        (windows.XlibWindow, "_set_text_property", "XSetTextProperty"),
    ):
        require_code(cls, method, uses=[call], lacks=_FREES)
    require_code(windows.XlibWindow, "close", lacks=["XFreeColormap", "XSyncDestroyCounter"])
    _free_configs(configs, windows.xlib.XFree, edits)
    _free_hints_and_titles(windows, edits)
    _free_with_the_window(windows, edits)


def _free_configs(configs: ModuleType, free: Callable[[Any], object], edits: Edits) -> None:
    glx = configs.glx

    def in_pythons_memory(found: Any, count: int) -> Any:
        if not found:
            return found
        copy = (found._type_ * count)()
        ctypes.memmove(copy, found, ctypes.sizeof(copy))
        free(found)
        return type(found)(found._type_.from_buffer(copy)) if count else type(found)()

    def choose(display: Any, screen: int, wishes: Any, count: Any) -> Any:
        found = glx.glXChooseFBConfig(display, screen, wishes, count)
        return in_pythons_memory(found, count._obj.value)

    def visual(display: Any, config: Any) -> Any:
        return in_pythons_memory(glx.glXGetVisualFromFBConfig(display, config), 1)

    edits.set(configs, "glx", _with(glx, glXChooseFBConfig=choose, glXGetVisualFromFBConfig=visual))


def _free_hints_and_titles(windows: ModuleType, edits: Edits) -> None:
    xlib = windows.xlib

    def new_hints() -> Any:
        return ctypes.pointer(xlib.XSizeHints())

    def set_text(display: Any, window: int, text: Any, atom: int) -> None:
        xlib.XSetTextProperty(display, window, text, atom)
        xlib.XFree(text._obj.value)

    edits.set(windows, "xlib", _with(xlib, XAllocSizeHints=new_hints, XSetTextProperty=set_text))


def _free_with_the_window(windows: ModuleType, edits: Edits) -> None:
    """These two take up memory in the X server too."""
    xlib, stock_close = windows.xlib, windows.XlibWindow.close

    @functools.wraps(stock_close)
    def close(self: Any) -> None:
        if not self._window:
            return stock_close(self)  # type: ignore[no-any-return]
        display, attributes = self._x_display, xlib.XWindowAttributes()
        xlib.XGetWindowAttributes(display, self._window, ctypes.byref(attributes))
        stock_close(self)
        if attributes.colormap not in (0, xlib.XDefaultColormap(display, self._x_screen_id)):
            xlib.XFreeColormap(display, attributes.colormap)
        if self._enable_xsync:
            windows.xsync.XSyncDestroyCounter(display, self._sync_counter)
        return None

    edits.set(windows.XlibWindow, "close", close)


def _with(module: ModuleType, **changed: object) -> SimpleNamespace:
    return SimpleNamespace(**{**vars(module), **changed})
