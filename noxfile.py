"""The checks beyond plain `pytest`. `.ci/run` runs them all; `nox -s NAME` runs one."""

import shutil
import subprocess
from pathlib import Path

import nox

ROOT = Path(__file__).parent.resolve()
# What must hold on every binding of Box2D and every version of Python and Gymnasium.
PORTABLE_TESTS = [
    "tests/drawing",
    "tests/pooling",
    "tests/engines/test_box2d.py",
    "tests/envs/test_bipedal_walker.py",
    "tests/envs/test_box2d_family.py",
    "tests/envs/test_car_racing.py",
    "tests/envs/test_lunar_lander.py",
    "tests/envs/test_memory.py",
    "tests/fixes/test_box2d.py",
    "tests/fixes/test_box2d_safety.py",
    "tests/fixes/test_stock_envs.py",
    "tests/patches/test_diffs.py",
]
FOR_WRAPPERS = ["moviepy", "opencv-python-headless"]


def enter_a_copy(session: nox.Session) -> Path:
    """Work on a copy of the checkout, so that sessions can build and run side by side."""
    copy = Path(session.create_tmp()).resolve() / "checkout"
    shutil.rmtree(copy, ignore_errors=True)
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    session.chdir(copy)
    return copy


def pytest(session: nox.Session, *arguments: str) -> None:
    session.run("python", "-m", "pytest", "-q", "--no-skips", *arguments, *session.posargs)


def pytest_marked(session: nox.Session, marker: str) -> None:
    """Collect only the files that use `marker`: others would skip for libraries not needed here."""
    files = Path("tests").rglob("test_*.py")
    marked = [str(file) for file in sorted(files) if f"mark.{marker}" in file.read_text()]
    pytest(session, "-m", marker, "tests/test_docs.py", *marked)


@nox.session(python="3.10", venv_backend="micromamba")
def oldest(session: nox.Session) -> None:
    """Python 3.10 and Gymnasium 1.0, which brings box2d-py 2.3.5 and pygame."""
    enter_a_copy(session)
    session.install("-e", ".[test]", "gymnasium==1.0.0", *FOR_WRAPPERS)
    pytest(session, *PORTABLE_TESTS)


@nox.session(python="3.14", venv_backend="micromamba")
def newest(session: nox.Session) -> None:
    """Python 3.14 and the latest Gymnasium, which there brings box2d-py 2.3.8."""
    enter_a_copy(session)
    session.install("-e", ".[test]", *FOR_WRAPPERS)
    pytest(session, *PORTABLE_TESTS)


@nox.session(python="3.11")
def metadrive(session: nox.Session) -> None:
    """The real MetaDrive, offline."""
    enter_a_copy(session)
    session.install("-e", ".[test]", "metadrive-simulator==0.4.3")
    # MetaDrive brings pygame and Gymnasium pygame-ce, which overwrite each other's files.
    session.run("pip", "uninstall", "-qy", "pygame", "pygame-ce")
    session.install("pygame-ce")
    session.run("pip", "download", "-q", "--no-deps", "metadrive-simulator==0.3.0.1")
    assets = "metadrive_simulator-0.3.0.1-py3-none-any.whl"
    session.run("python", "-m", "tests.metadrive_offline", assets)
    pytest_marked(session, "metadrive")


@nox.session(python="3.10", venv_backend="micromamba")
def chrono(session: nox.Session) -> None:
    """The real Chrono."""
    session.conda_install("pychrono=7.0.0", channel="conda-forge")
    enter_a_copy(session)
    session.install("-e", ".[test]")
    pytest_marked(session, "chrono")


@nox.session(python="3.11")
def ray(session: nox.Session) -> None:
    """RLlib on a real local Ray."""
    enter_a_copy(session)
    session.install("-e", ".[test]", "ray[rllib]", "torch==2.13.0")
    del session.env["TMPDIR"]  # nox's is inside the virtual environment, which Ray refuses
    pytest_marked(session, "ray")


@nox.session
def installs(session: nox.Session) -> None:
    """A wheel built from the sdist, then a git URL: no extras, inside and outside a checkout."""
    checkout = enter_a_copy(session)
    session.install("build")
    session.run("python", "-m", "build", silent=True)
    for source in (*checkout.glob("dist/*.whl"), f"git+{ROOT.as_uri()}"):
        session.install(str(source))
        session.chdir(checkout)  # whose source has no kernel, and must not shadow the package
        session.run("leakfree", "soak", "LeakFreeCarRacing-v0", "--scenario=reset", "--duration=5")
        session.chdir(checkout.parent)
        session.run("python", str(checkout / "tests" / "installed.py"))
        session.run("pip", "uninstall", "-qy", "leakfree-envs")
