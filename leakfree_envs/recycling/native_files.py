"""In the trainer: guards the files that a simulator's native code holds open for writing.

Python can't keep a new worker's native code from emptying one, so a copy is made first.
"""

import contextlib
import filecmp
import itertools
import os
import shutil
from collections.abc import Iterable
from pathlib import Path


def copy_aside(paths: Iterable[str]) -> dict[Path, Path]:
    """Each file's copy, such as `steps.1.h5` for `steps.h5`."""
    copies = {}
    for path in map(Path, paths):
        names = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(1))
        with contextlib.suppress(FileNotFoundError):
            copies[path] = Path(
                shutil.copy2(path, next(name for name in names if not name.exists()))
            )
    return copies


def drop_needless(copies: dict[Path, Path]) -> None:
    """Those of files that the new worker has left whole, as it does a database."""
    for path, copy in copies.items():
        with contextlib.suppress(FileNotFoundError):
            is_untouched = os.stat(path).st_mtime_ns == os.stat(copy).st_mtime_ns
            if is_untouched and filecmp.cmp(path, copy):
                copy.unlink()
