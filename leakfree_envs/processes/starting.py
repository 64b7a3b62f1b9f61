"""Starting a fresh interpreter on this very copy of the package."""

import json
import sys
from pathlib import Path

# `python -m` would put the working directory first, where a checkout's uncompiled source can
# shadow the installed package. So the child loads the package from where the parent did.
_BOOTSTRAP = """\
import sys
if sys.path and not sys.path[0]:
    del sys.path[0]
import importlib, importlib.util, json, os
folder, lifeline, path, module = sys.argv[1:5]
del sys.argv[1:5]
sys.path[:] = json.loads(path)
spec = importlib.util.spec_from_file_location("leakfree_envs", os.path.join(folder, "__init__.py"))
fresh = importlib.util.module_from_spec(spec)
package = sys.modules.setdefault(spec.name, fresh)
if lifeline:
    importlib.import_module("leakfree_envs.processes.keeper").fork_under_keeper(int(lifeline))
if package is fresh:
    spec.loader.exec_module(package)
sys.exit(importlib.import_module(module).main())
"""


def python_command(module: str, *args: str, lifeline: int | None = None) -> list[str]:
    """The command line that calls `module.main()` with `args` in `sys.argv[1:]`.

    With a `lifeline`, it does so under a keeper. That is forked before the package's `__init__`
    runs, so that it has no threads and shares few pages with the worker.
    """
    folder, path = str(Path(__file__).parents[1]), json.dumps([str(entry) for entry in sys.path])
    return [sys.executable, "-c", _BOOTSTRAP, folder, str(lifeline or ""), path, module, *args]
