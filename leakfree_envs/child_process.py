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
import importlib, importlib.util, json
origin, keeper, path, module = sys.argv[1:5]
del sys.argv[1:5]
sys.path[:] = json.loads(path)
def load(name, file):
    spec = importlib.util.spec_from_file_location(name, file)
    sys.modules[name] = loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded
if keeper:
    load("_leakfree_keeper", keeper).fork_under_keeper()
if "leakfree_envs" not in sys.modules:
    load("leakfree_envs", origin)
sys.exit(importlib.import_module(module).main())
"""


def python_command(module: str, *args: str, kept: bool = False) -> list[str]:
    """The command line that calls `module.main()` with `args` in `sys.argv[1:]`.

    If `kept`, it does so after `descendants.fork_under_keeper()`. That comes before the package's
    imports, which start threads.
    """
    origin = Path(__file__).with_name("__init__.py")
    keeper = str(origin.with_name("descendants.py")) if kept else ""
    path = json.dumps([str(entry) for entry in sys.path])
    return [sys.executable, "-c", _BOOTSTRAP, str(origin), keeper, path, module, *args]
