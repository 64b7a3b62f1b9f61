"""Python runs this as it starts, in a program under `leakfree run` and in each of its workers.

It only sets hooks. Importing the package now would import NumPy before the program has set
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
}
REPLACE_VARIABLE = "LEAKFREE_RUN_REPLACE"
FOLDER = os.path.dirname(os.path.abspath(__file__))

_FIXES = os.path.dirname(FOLDER)
_PACKAGE = "leakfree_envs"


def _set_hooks() -> None:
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


def _run_the_shadowed_sitecustomize() -> None:
    ours = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__) is not None:
            importlib.import_module(__name__)
    finally:
        # The import of this file, still under way, expects to find a module there.
        sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
    try:
        _set_hooks()
    finally:
        _run_the_shadowed_sitecustomize()
