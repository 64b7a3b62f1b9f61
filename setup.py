"""Builds the kernels and lists the dependencies; everything else is in pyproject.toml."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PACKAGE = Path("leakfree_envs")
SOLVER = PACKAGE / "engines" / "batch" / "solver"
HEADERS = sorted([*PACKAGE.rglob("*.h"), *PACKAGE.rglob("*.hpp")])

# A fused multiply-add rounds differently, and episodes must equal Gymnasium's bit for bit.
FLAGS = ["-O3", "-g0", "-ffp-contract=off"]
CPP_FLAGS = ["-std=c++17", "-fno-math-errno", "-fvisibility=hidden", "-Wno-psabi", "-pthread"]
LINK_FLAGS = ["-pthread"]
OPTIONS = {}
if sys.platform == "win32":  # MSVC lacks the vector types that the kernels are written with
    if shutil.which(os.environ.get("CXX", "g++")) is None:
        sys.exit(
            "On Windows, leakfree-envs is built with MinGW-w64's g++, which isn't on the PATH."
        )
    OPTIONS = {"build_ext": {"compiler": "mingw32"}}
    FLAGS += [
        "-DMS_WIN64",  # older Pythons define it only for MSVC
        "-Wa,-muse-unaligned-vector-move",  # GCC misaligns AVX values on Windows' stack (bug 54412)
        "-fdisable-tree-sincos",  # MinGW's sincos rounds unlike the sin and cos that Box2D calls
    ]
    LINK_FLAGS += ["-static"]  # users don't have MinGW's DLLs
# For noxfile.py's sanitizers. Unlike CFLAGS, these come last, so they can lower the -O3.
LAST_FLAGS = os.environ.get("LEAKFREE_BUILD_FLAGS", "").split()


def kernel(source: Path) -> Extension:
    is_cpp = "distutils:language=c++" in source.read_text(encoding="utf-8").replace(" ", "")
    is_engine = source.parent == SOLVER.parent
    headers = [h for h in HEADERS if is_engine or SOLVER not in h.parents]
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(path) for path in (source, *(sorted(SOLVER.glob("*.cpp")) if is_engine else ()))],
        depends=[str(h) for h in headers if is_cpp or h.parent == source.parent],
        include_dirs=[str(source.parent), "."],
        extra_compile_args=FLAGS + (CPP_FLAGS if is_cpp else []) + LAST_FLAGS,
        extra_link_args=LINK_FLAGS + LAST_FLAGS,
    )


def swig_runs() -> bool:
    """Finding it isn't enough: the one that pip installs fails inside pip's builds."""
    swig = shutil.which("swig")
    return bool(swig) and subprocess.run([swig, "-version"], capture_output=True).returncode == 0


def box2d_or_pygame() -> list[str]:
    """Gymnasium's Box2D wherever it can be installed. Elsewhere the batch ids work without it."""
    # Up to Python 3.13 it is a wheel, for these machines only. From 3.14 on, swig builds it.
    wheel = "platform_machine=='x86_64' or platform_machine=='AMD64' or sys_platform=='darwin'"
    none = "platform_machine!='x86_64' and platform_machine!='AMD64' and sys_platform!='darwin'"
    can_build = swig_runs() and "CIBUILDWHEEL" not in os.environ  # a release is for other machines
    return [
        f"gymnasium[box2d]; python_version < '3.14' and ({wheel})",
        f"pygame-ce; python_version < '3.14' and {none}",
        f"{'gymnasium[box2d]' if can_build else 'pygame-ce'}; python_version >= '3.14'",
    ]


kernels = [kernel(source) for source in sorted(PACKAGE.rglob("*.pyx"))]
setup(
    ext_modules=cythonize(kernels, build_dir="build/cython"),
    options=OPTIONS,
    install_requires=[
        "cloudpickle>=2.2",
        "gymnasium>=1.0",
        *box2d_or_pygame(),
        "numpy>=1.23",
        "psutil>=7.2",
        "pyglet>=1.5,<3",  # only human mode needs 2.1, and other simulators need 1.5
        "rich>=13",
    ],
)
