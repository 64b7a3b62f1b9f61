"""Meters and fresh processes, shared by all the tests."""

import gc
import os
import shutil
import statistics
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parent.parent
# nox tests an installed wheel, in a copy of the checkout that has no source to shadow it.
SOURCE = Path(os.environ.get("LEAKFREE_CHECKOUT", ROOT)) / "leakfree_envs"
FLAT = 16  # bytes per operation: half of malloc's smallest chunk


def heap_in_use():
    """Bytes that malloc has lent out, once garbage and the interpreter's caches are gone."""
    gc.collect()
    # On Python 3.10, clearing the type cache breaks Chrono's older SWIG bindings.
    if sys.version_info >= (3, 11) or "pychrono" not in sys.modules:
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    heap = psutil.heap_info()
    return heap.heap_used + heap.mmap_used


def heap_per_op(operation, ops=20, rounds=5, warmup=2):
    """The median growth of the heap per call of `operation()`, over `rounds` rounds of `ops`.

    If the operation cycles through seeds, make `ops` a multiple of their number.
    """
    growth = []
    before = heap_in_use()
    for _ in range(warmup + rounds):
        for _ in range(ops):
            operation()
        after = heap_in_use()
        growth.append((after - before) / ops)
        before = after
    return statistics.median(growth[warmup:])


def require_programs(*names):
    """Skip the test unless this system has them all."""
    for name in names:
        if shutil.which(name) is None:
            pytest.skip(f"{name} is not installed")


def run_python(code, env=None, timeout=300, cwd=ROOT):
    """Run `code` in a fresh interpreter and return what it printed. None in `env` unsets."""
    variables = {**os.environ, **(env or {})}
    finished = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(code)],
        env={name: value for name, value in variables.items() if value is not None},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert finished.returncode == 0, f"exit {finished.returncode}\n{finished.stderr}"
    return finished.stdout
