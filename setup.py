"""Builds the Cython kernels; everything else is in pyproject.toml."""

import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# A fused multiply-add rounds differently, and episodes must equal Gymnasium's bit for bit.
FLAGS = [] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off"]

kernels = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        depends=[str(header) for header in source.parent.glob("*.h")],
        include_dirs=[str(source.parent)],
        extra_compile_args=FLAGS,
    )
    for source in sorted(Path("leakfree_envs").rglob("*.pyx"))
]
setup(ext_modules=cythonize(kernels, build_dir="build/cython"))
