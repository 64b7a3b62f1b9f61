"""The start-up hook of a program under `leakfree run`, and of its workers.

It only waits. Importing the package now would import NumPy before the program has set
OMP_NUM_THREADS, and would slow down every helper process that never touches a simulator.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

FIX_OF_LIBRARY = {
    "Box2D": "box2d",
    "gymnasium": "gymnasium",
    "metadrive": "metadrive",
    "pychrono": "chrono",
    "robosuite": "robosuite",
    "gym": "gym",
}
REPLACE_VARIABLE = "LEAKFREE_RUN_REPLACE"

_FIXES = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "leakfree_envs"


def start() -> None:
    # Looked up before the script's folder joins sys.path, where an unbuilt checkout could
    # shadow it. An interpreter with no copy of its own borrows ours.
    package = importlib.util.find_spec(_PACKAGE)
    if package is None or package.origin is None:
        package = _spec(_PACKAGE, os.path.join(os.path.dirname(_FIXES), "__init__.py"))
    hooks = _load(_spec("_leakfree_import_hook", os.path.join(_FIXES, "import_hook.py")))

    def after_import(module: str, callback: Callable[[], object]) -> None:
        if module in sys.modules:  # a .pth file got there first
            callback()
        else:
            hooks.ImportHook(module, callback).install()

    if os.environ.get(REPLACE_VARIABLE):
        after_import(f"{_PACKAGE}.registration", _replace_stock_ids)
        after_import("gym.envs.registration", _watch_the_old_gym)
        after_import("gym.envs.box2d", _say_the_old_gym_runs)
    for library, fix in FIX_OF_LIBRARY.items():
        after_import(library, functools.partial(_patch, package, fix))


def _patch(package: ModuleSpec, fix: str) -> None:
    try:
        if _PACKAGE not in sys.modules:
            _load(package)
        fixes = importlib.import_module(f"{_PACKAGE}.fixes")
    except Exception as error:
        message = f"leakfree run: {sys.executable} runs without the {fix!r} fix: {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    else:
        fixes.patch(fix)


def _replace_stock_ids() -> None:
    importlib.import_module(f"{_PACKAGE}.fixes.replacing").replace_stock_ids()


def _watch_the_old_gym() -> None:
    """Importing it means nothing: Stable-Baselines3 does so only to know its spaces."""
    registration = vars(sys.modules["gym.envs.registration"])
    if load := registration.get("load"):
        registration["load"] = lambda name: _say_the_old_gym_runs() or load(name)


@functools.cache
def _say_the_old_gym_runs() -> None:
    text = "The old gym's envs are not replaced, and are no faster: only Gymnasium's can be."
    warnings.showwarning(text, RuntimeWarning, "leakfree run --replace", 0, line="")


def _spec(name: str, path: str) -> ModuleSpec:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    return spec


def _load(spec: ModuleSpec) -> ModuleType:
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[spec.name]
        raise
    return module
