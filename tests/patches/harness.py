"""Apply a diff from patches/ to a temporary copy of a library, and run a reproducer on it."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import require_programs

PATCHES = Path(__file__).parents[2] / "patches"

# Reproducers print one line for each case: "<case>: <number> B per <operation>".
RESULT_LINE = re.compile(r"^(.+?): +(-?[\d,.]+) B per \S", re.MULTILINE)


def patched_copy(package, diff, folder):
    """Copy an installed package into `folder`, apply the text of a diff, and return `folder`."""
    require_programs("git")
    source = Path(importlib.util.find_spec(package).origin).parent
    shutil.copytree(
        source,
        folder / package,
        copy_function=_copy_source_or_link,
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    subprocess.run(
        ["git", "apply", "--unidiff-zero"],
        input=diff,
        text=True,
        cwd=folder,
        env={**os.environ, "GIT_CEILING_DIRECTORIES": str(folder.parent)},
        check=True,
    )
    return folder


def reproduce(script, *args, libraries=None, env=None):
    """Run a reproducer, with the `libraries` folder first on its path: {case: bytes per call}."""
    env = {**os.environ, **(env or {})}
    if libraries is not None:
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(libraries), env.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, PATCHES / script, *args], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    results = RESULT_LINE.findall(done.stdout)
    assert results, f"the reproducer printed no result:\n{done.stdout}"
    return {case: float(size.replace(",", "")) for case, size in results}


def _copy_source_or_link(source, destination):
    # Diffs touch only Python files; binaries and assets can run to gigabytes.
    if source.endswith(".py"):
        shutil.copy(source, destination)
    else:
        os.symlink(source, destination)
