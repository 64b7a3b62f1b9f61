"""Starting a fresh interpreter on this very copy of the package."""

import json
import os
import sys
from pathlib import Path

# `python -m` would put the working directory first, where a checkout's uncompiled source can
# shadow the installed package. So the child loads the package from where the parent did.
_BOOTSTRAP = """\
import sys
if sys.path and not sys.path[0]:
    del sys.path[0]
import importlib, importlib.util, json, os
package, kept, path, module = sys.argv[1:5]
del sys.argv[1:5]
sys.path[:] = json.loads(path)
def load(name, *file):
    spec = importlib.util.spec_from_file_location(name, os.path.join(package, *file))
    sys.modules[name] = loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded
if kept:
    early = "leakfree_envs.processes.descendants"
    load(early, "processes", "descendants.py")
    load("_leakfree_keeper", "processes", "keeper.py").fork_under_keeper()
    del sys.modules[early]
if "leakfree_envs" not in sys.modules:
    load("leakfree_envs", "__init__.py")
sys.exit(importlib.import_module(module).main())
"""


def python_command(module: str, *args: str, kept: bool = False) -> list[str]:
    """The command line that calls `module.main()` with `args` in `sys.argv[1:]`.

    If `kept`, it does so under a keeper, on systems that can fork. The keeper is forked before the
    package's imports, so that it has no threads and shares few pages with the worker.
    """
    package, path = str(Path(__file__).parents[1]), json.dumps([str(entry) for entry in sys.path])
    keeper = "kept" if kept and os.name == "posix" else ""
    return [sys.executable, "-c", _BOOTSTRAP, package, keeper, path, module, *args]
