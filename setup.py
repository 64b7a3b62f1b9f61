"""Builds the kernels and lists the dependencies; everything else is in pyproject.toml."""

import os
import platform
import shutil
import site
import subprocess
import sys
from pathlib import Path

import psutil
from Cython.Build import cythonize
from setuptools import Extension, setup

PACKAGE = Path("leakfree_envs")
SOLVER = PACKAGE / "engines" / "batch" / "solver"
HEADERS = sorted([*PACKAGE.rglob("*.h"), *PACKAGE.rglob("*.hpp")])

# A fused multiply-add rounds differently, and episodes must equal Gymnasium's bit for bit.
FLAGS = ["-O3", "-g0", "-ffp-contract=off"]
CPP_FLAGS = ["-std=c++17", "-fno-math-errno", "-fvisibility=hidden", "-Wno-psabi", "-pthread"]
LINK_FLAGS = ["-pthread"]
BUILD_OPTIONS = {"parallel": os.cpu_count()}
if sys.platform == "win32":  # MSVC lacks the vector types that the kernels are written with
    if shutil.which(os.environ.get("CXX", "g++")) is None:
        sys.exit(
            "On Windows, leakfree-envs is built with MinGW-w64's g++, which isn't on the PATH."
        )
    BUILD_OPTIONS["compiler"] = "mingw32"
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
    # Pairing a vector's x and y in a register lengthens the solver's chains of operations.
    own_flags = ["-fno-tree-slp-vectorize"] if is_engine else []
    headers = [h for h in HEADERS if is_engine or SOLVER not in h.parents]
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(path) for path in (source, *(sorted(SOLVER.glob("*.cpp")) if is_engine else ()))],
        depends=[str(h) for h in headers if is_cpp or h.parent == source.parent],
        include_dirs=[str(source.parent), "."],
        extra_compile_args=FLAGS + (CPP_FLAGS if is_cpp else []) + own_flags + LAST_FLAGS,
        extra_link_args=LINK_FLAGS + LAST_FLAGS,
    )


def swig_runs() -> bool:
    """Finding it isn't enough: the one that pip installs fails inside pip's builds."""
    swig = shutil.which("swig")
    return bool(swig) and subprocess.run([swig, "-version"], capture_output=True).returncode == 0


def is_installed(package: str) -> bool:
    """In the environment whose Python runs this build. pip hides those folders from `sys.path`."""
    folders = site.getsitepackages()
    if sys.base_prefix in site.PREFIXES:  # not in a virtual environment that stands alone
        folders.append(site.getusersitepackages())
    return any(Path(folder, package, "__init__.py").exists() for folder in folders)


def is_installing_here() -> bool:
    """Whether this build is for `pip install`, and runs in the environment that it is for."""
    if "PIP_BUILD_TRACKER" not in os.environ or "pip-build-env" in sys.prefix:
        return False
    callers = psutil.Process().parents()[: 2 if sys.platform == "win32" else 1]  # past a launcher
    words = (word for caller in callers for word in caller.cmdline())
    return next((word for word in words if word in ("install", "wheel")), None) == "install"


def box2d_and_pygame() -> list[str]:
    """Each is asked for only where it is known to be missing.

    Each has two distributions, box2d or box2d-py and pygame or pygame-ce. They write the same
    files, so to install one damages the other, and no requirement can say "either".
    """
    if not is_installing_here():
        return []
    machine_has_wheel = sys.platform == "darwin" or platform.machine() in ("x86_64", "AMD64")
    has_wheel = machine_has_wheel and sys.version_info < (3, 14)
    box2d = ["box2d==2.3.10"] if has_wheel else ["box2d-py==2.3.8"] if swig_runs() else []
    offers = {"Box2D": box2d, "pygame": ["pygame-ce"]}
    missing = [package for package in offers if not is_installed(package)]
    if missing == list(offers) and has_wheel and swig_runs():
        return ["gymnasium[box2d]"]  # any Gymnasium's pair installs, and others may ask for it too
    return [requirement for package in missing for requirement in offers[package]]


kernels = [kernel(source) for source in sorted(PACKAGE.rglob("*.pyx"))]
setup(
    ext_modules=cythonize(kernels, build_dir="build/cython"),
    options={"build_ext": BUILD_OPTIONS},
    install_requires=[
        "cloudpickle>=2.2",
        "gymnasium>=1.0",
        *box2d_and_pygame(),
        "numpy>=1.23",
        "psutil>=7.2",
        "pyglet>=1.5,<3",  # only human mode needs 2.1, and other simulators need 1.5
        "rich>=13",
    ],
)
