"""Runs a file of ours as each Python of another program starts.

This folder goes on that program's PYTHONPATH, so any module added here lands there too.
"""

import os
from types import ModuleType


def environment_with(*hooks: ModuleType) -> dict[str, str]:
    """This process's variables, changed so that every Python under them starts the hooks.

    They are named in PYTHONPATH too, as launchers such as mpirun may pass on only that.
    """
    path = [os.path.dirname(__file__), *(hook.__file__ for hook in hooks)]
    path.append(os.environ.get("PYTHONPATH"))
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, path))}
