"""robosuite: a simulation and its render context hold each other, and a reset drops both whole.

They wait for a full collection, hundreds of megabytes each. The context's finalizer then runs
under the new simulation's OpenGL context, and deletes the buffers of that one.
"""

import functools
import sys
from typing import Any

from leakfree_envs.fixes.fix import Edits, Fix, require

_MODULE = "robosuite.environments.base"


def _mend(edits: Edits) -> None:
    module = sys.modules[_MODULE]
    require(module, "MujocoEnv")
    require(module.MujocoEnv, "_initialize_sim")
    stock_initialize = module.MujocoEnv._initialize_sim

    @functools.wraps(stock_initialize)
    def _initialize_sim(env: Any, *args: Any, **kwargs: Any) -> Any:
        _release_render_context(getattr(env, "sim", None))
        return stock_initialize(env, *args, **kwargs)

    edits.set(module.MujocoEnv, "_initialize_sim", _initialize_sim)


def _release_render_context(sim: Any) -> None:
    # Not sim.free(): DomainRandomizationWrapper reads the old model after the reset.
    if getattr(sim, "_render_context_offscreen", None) is not None:
        sim._render_context_offscreen.gl_ctx.make_current()
        sim._render_context_offscreen = None


FIX = Fix(versions={"robosuite": ("1.5.2",)}, mends={_MODULE: _mend})
