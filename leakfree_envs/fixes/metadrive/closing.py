"""Release what MetaDrive's engine leaves behind when it closes.

Most of it is held by cycles that run through C++, where Python's collector cannot follow.
"""

import builtins
import functools
import gc
from typing import Any

from leakfree_envs.allocators import trim_heap
from leakfree_envs.fixes.fix import Edits, require, require_code

# ShowBase puts these in `builtins` and never takes them out, which keeps the last scene.
SCENE_GLOBALS = ("render", "camera", "pixel2d", "render2dp", "aspect2dp", "pixel2dp")
PIPELINE_STAGES = 3  # app, cull and draw


def mend(edits: Edits) -> None:
    _mend_engine_close(edits)
    _mend_policy_destroy(edits)
    _reuse_config_pages(edits)


def _mend_engine_close(edits: Edits) -> None:
    from metadrive.engine.base_engine import BaseEngine
    from metadrive.engine.core.engine_core import EngineCore
    from metadrive.engine.core.image_buffer import ImageBuffer

    require(BaseEngine, "setFrameRateMeter")
    # What is left of the engine is taken apart here, so close() must leave these to be found.
    require_code(
        BaseEngine, "close", uses=["close_engine", "main_camera"], lacks=["vars", "__dict__"]
    )
    require_code(
        EngineCore, "close_engine", uses=["destroy"], lacks=["vars", "__dict__", "pbrpipe"]
    )
    require_code(EngineCore, "__init__", uses=["pbrpipe", "sensors", "loadPrcFileData"])
    require(ImageBuffer, "line_borders")
    stock_close = BaseEngine.close

    @functools.wraps(stock_close)
    def close(engine: Any) -> None:
        if not vars(engine):
            return
        # A render thread may still be at work on the last frame, and asserts if it loses a part.
        engine.graphicsEngine.sync_frame()
        stock_close(engine)
        _remove_listeners(engine)
        _dismantle_scene(engine)
        # This ends engine -> task -> bound method -> engine. It also frees the memory now,
        # though the caller still refers to the engine.
        vars(engine).clear()
        gc.collect()
        _clear_state_caches()
        # A scene is hundreds of megabytes, in blocks that the next one seldom fits into.
        trim_heap()

    edits.set(BaseEngine, "close", close)


def _remove_listeners(engine: Any) -> None:
    """Take the engine's helpers off the global messenger. The program's own listeners stay."""
    from direct.filter.FilterManager import FilterManager

    engine.bufferViewer.ignoreAll()
    for owner in (engine.pbrpipe, *engine.sensors.values()):
        manager = getattr(owner, "manager", None)
        if isinstance(manager, FilterManager):
            manager.ignoreAll()
    _stop_watching_keys(engine.main_camera)


def _stop_watching_keys(owner: Any) -> None:
    from direct.controls.InputState import InputState

    inputs = getattr(owner, "inputs", None)
    if isinstance(inputs, InputState):
        # The listeners are the tokens that MetaDrive threw away, not the InputState itself.
        for token in inputs._token2inputSource:
            token.ignoreAll()


def _dismantle_scene(engine: Any) -> None:
    from metadrive.engine.core.image_buffer import ImageBuffer

    # The meter and its window hold each other, and the window holds its last frame.
    engine.setFrameRateMeter(False)
    # The root's lights and the shadow cameras under it each hold a path back to the root.
    engine.render.clear_light()
    engine.render.node().remove_all_children()
    ImageBuffer.line_borders.clear()
    for name in SCENE_GLOBALS:
        if getattr(builtins, name, None) is getattr(engine, name, None):
            vars(builtins).pop(name, None)


def _clear_state_caches() -> None:
    """MetaDrive turns off Panda3D's collector of states, and they hold textures and shaders."""
    from panda3d.core import GeomCacheManager, GraphicsEngine, RenderState, TransformState

    # Threaded rendering keeps a copy of the scene for each stage until a frame replaces it.
    for _ in range(PIPELINE_STAGES):
        GraphicsEngine.get_global_ptr().render_frame()
    GeomCacheManager.get_global_ptr().flush()
    RenderState.clear_munger_cache()
    RenderState.clear_cache()
    TransformState.clear_cache()


def _mend_policy_destroy(edits: Edits) -> None:
    """Manual control makes a keyboard controller on every reset."""
    from metadrive.policy.base_policy import BasePolicy

    require(BasePolicy, "destroy")
    stock_destroy = BasePolicy.destroy

    @functools.wraps(stock_destroy)
    def destroy(policy: Any) -> None:
        _stop_watching_keys(getattr(policy, "controller", None))
        stock_destroy(policy)

    edits.set(BasePolicy, "destroy", destroy)


def _reuse_config_pages(edits: Edits) -> None:
    """Every engine loads ten or so one-line settings, each as a new page that stays for good."""
    from metadrive.engine.core import engine_core
    from panda3d.core import unload_prc_file

    require(engine_core, "loadPrcFileData")
    stock_load = engine_core.loadPrcFileData
    pages: dict[str, Any] = {}

    def load(name: str, setting: str) -> Any:
        variable = setting.partition(" ")[0]
        if variable in pages:
            unload_prc_file(pages.pop(variable))
        pages[variable] = stock_load(name, setting)
        return pages[variable]

    edits.set(engine_core, "loadPrcFileData", load)
