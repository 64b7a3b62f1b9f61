"""robosuite: a simulation and its render context hold each other, and a reset drops both whole.

They wait for a full collection, hundreds of megabytes each. The context's finalizer then runs
under the new simulation's OpenGL context, and deletes the buffers of that one.
"""

import functools
import sys
from typing import Any

from leakfree_envs.fixes.fix import Edits, Fix, NothingToMend, names_in, require, require_code

_MODULE = "robosuite.environments.base"
_CONTEXT = "_render_context_offscreen"


def _mend(edits: Edits) -> None:
    module = sys.modules[_MODULE]
    _check_code(module)
    stock_initialize = module.MujocoEnv._initialize_sim

    @functools.wraps(stock_initialize)
    def _initialize_sim(env: Any, *args: Any, **kwargs: Any) -> Any:
        _release_render_context(getattr(env, "sim", None))
        return stock_initialize(env, *args, **kwargs)

    edits.set(module.MujocoEnv, "_initialize_sim", _initialize_sim)


def _check_code(module: Any) -> None:
    """1.4.1 passes too. Its reset has freed the old simulation, so the fix finds none."""
    require(module, "MujocoEnv", "MjSim")
    if not hasattr(module.MjSim, "from_xml_string"):  # it is mujoco-py's, as before 1.4
        raise NothingToMend
    require_code(module.MujocoEnv, "_initialize_sim", uses=["sim", "MjSim"])
    if _CONTEXT in names_in(module.MujocoEnv, "_initialize_sim"):  # as in patches/robosuite
        raise NothingToMend
    require_code(module.MjSim, "add_render_context", uses=[_CONTEXT])
    bindings = sys.modules[module.MjSim.__module__]
    require(bindings, "MjRenderContext")
    require_code(bindings.MjRenderContext, "__init__", uses=["gl_ctx", "make_current"])


def _release_render_context(sim: Any) -> None:
    # Not sim.free(): DomainRandomizationWrapper reads the old model after the reset.
    if getattr(sim, _CONTEXT, None) is not None:
        sim._render_context_offscreen.gl_ctx.make_current()
        sim._render_context_offscreen = None


FIX = Fix(versions={}, mends={_MODULE: _mend})
