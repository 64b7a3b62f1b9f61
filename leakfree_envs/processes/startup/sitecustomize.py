"""Python runs this as it starts, in a program under `leakfree run` or `watch --explain`.

It starts each hook that PYTHONPATH names, then the program's own `sitecustomize`, and leaves
sys.path as it would have been. Any Python 3 may run this file, so it keeps to old syntax.
"""

import importlib
import importlib.util
import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(os.path.dirname(_FOLDER))


def _start_hooks() -> None:
    hooks = [e for e in sys.path if e.startswith(_PACKAGE + os.sep) and e.endswith(".py")]
    sys.path[:] = [e for e in sys.path if e not in hooks and os.path.abspath(e) != _FOLDER]
    for file in hooks:
        # Under a name of its own: the package would import Gymnasium, which may not be there.
        name = "_leakfree_" + os.path.basename(file)[: -len(".py")]
        spec = importlib.util.spec_from_file_location(name, file)
        if spec and spec.loader and name not in sys.modules:
            hook = sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(hook)
            hook.start()


def _run_the_shadowed_sitecustomize() -> None:
    ours = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__) is not None:
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, ours)  # the import that is under way expects one


if __name__ == "sitecustomize":
    try:
        _start_hooks()
    finally:
        _run_the_shadowed_sitecustomize()
