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
origin, path, module = sys.argv[1:4]
del sys.argv[1:4]
sys.path[:] = json.loads(path)
if "leakfree_envs" not in sys.modules:
    spec = importlib.util.spec_from_file_location("leakfree_envs", origin)
    sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
sys.exit(importlib.import_module(module).main())
"""


def python_command(module: str, *args: str) -> list[str]:
    """The command line that calls `module.main()` with `args` in `sys.argv[1:]`."""
    origin = Path(__file__).with_name("__init__.py")
    path = json.dumps([str(entry) for entry in sys.path])
    return [sys.executable, "-c", _BOOTSTRAP, str(origin), path, module, *args]
