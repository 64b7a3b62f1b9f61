"""The checks beyond plain `pytest`. `nox -s NAME` runs one, and `.ci/run` all but `aarch64`."""

import shutil
import subprocess
from pathlib import Path

import nox

ROOT = Path(__file__).parent.resolve()
# What must hold on every binding of Box2D and every version of Python and Gymnasium.
PORTABLE_TESTS = [
    "tests/drawing",
    "tests/pooling",
    "tests/public/test_stored.py",
    "tests/engines/batch",
    "tests/engines/test_box2d.py",
    "tests/envs/car_racing",
    "tests/envs/test_batch_vector.py",
    "tests/envs/test_bipedal_walker.py",
    "tests/envs/test_box2d_family.py",
    "tests/envs/test_lunar_lander.py",
    "tests/envs/test_memory.py",
    "tests/envs/test_physics.py",
    "tests/envs/test_snapshots.py",
    "tests/fixes/test_box2d.py",
    "tests/fixes/test_box2d_safety.py",
    "tests/fixes/test_replacing.py",
    "tests/fixes/test_record_video.py",
    "tests/fixes/test_stock_envs.py",
    "tests/patches/test_diffs.py",
]
# The tools' tests that lean most on the interpreter: its heap, its pickles and its processes.
TOOL_TESTS = [
    "tests/cli/test_watch.py",
    "tests/diagnosis/monitor/test_attribution.py",
    "tests/diagnosis/monitor/test_wrapper.py",
    "tests/diagnosis/soak/test_runner.py",
    "tests/diagnosis/soak/test_specimens.py",
    "tests/diagnosis/watch/test_record.py",
    "tests/diagnosis/watch/test_watcher.py",
    "tests/recycling/test_failures.py",
    "tests/recycling/test_proxy.py",
    "tests/recycling/test_surroundings.py",
    "tests/test_factories.py",
]
# These environments have no Panda3D, and conda's Python 3.10 has no os.memfd_create.
PORTABLE = [*PORTABLE_TESTS, *TOOL_TESTS, "-k", "not terrain and not memfd"]
STORED_TESTS = [
    "tests/public/test_batch_episodes.py",
    "tests/envs/test_snapshots.py::test_a_snapshot_of_format_1_still_continues",
    "tests/envs/car_racing/test_batch.py::test_a_snapshot_of_format_1_still_continues",
]
OPTIONAL = ["memray", "moviepy", "opencv-python-headless"]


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
    session.install("-e", ".[test]", "gymnasium==1.0.0", "box2d-py==2.3.5", *OPTIONAL)
    pytest(session, *PORTABLE)


@nox.session(python="3.14", venv_backend="micromamba")
def newest(session: nox.Session) -> None:
    """Python 3.14 and Gymnasium 1.4, which there brings box2d-py 2.3.8 if swig can build it."""
    enter_a_copy(session)
    session.install("-e", ".[test]", "gymnasium==1.4.0", *OPTIONAL)
    rehearsal = ["pip", "install", "--dry-run", "--ignore-installed", "."]
    without_swig = session.run(*rehearsal, env={"PATH": session.bin, "PIP_QUIET": "0"}, silent=True)
    assert "pygame-ce" in without_swig and "box2d-py" not in without_swig, without_swig
    pytest(session, *PORTABLE)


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
def simulators(session: nox.Session) -> None:
    """The real robosuite, dm_control and old gym, which need an older MuJoCo and NumPy."""
    enter_a_copy(session)
    pins = ["robosuite==1.5.2", "mujoco==3.3.7", "dm_control==1.0.34", "gym==0.23.1"]
    session.install("-e", ".[test]", *pins, "h5py")
    pytest_marked(session, "simulators")


@nox.session(python="3.11")
def ray(session: nox.Session) -> None:
    """RLlib on a real local Ray."""
    enter_a_copy(session)
    session.install("-e", ".[test]", "ray[rllib]==2.61.0", "torch==2.13.0")
    del session.env["TMPDIR"]  # nox's is inside the virtual environment, which Ray refuses
    pytest_marked(session, "ray")


@nox.session
def sanitizers(session: nox.Session) -> None:
    """The batch engine and the tasks under the address and undefined-behaviour sanitizers."""
    enter_a_copy(session)
    checks = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    flags = f"-O0 -g1 -D_GLIBCXX_ASSERTIONS {checks}"  # optimising makes the build very slow
    session.install("-e", ".[test]", env={"LEAKFREE_BUILD_FLAGS": flags})
    # Python is built with neither. The sanitizer must load first, and finds C++'s throw only then.
    session.env["LD_PRELOAD"] = " ".join(
        subprocess.check_output(["g++", f"-print-file-name={library}"], text=True).strip()
        for library in ("libasan.so", "libstdc++.so")
    )
    session.env["ASAN_OPTIONS"] = "detect_leaks=0"  # Python frees little at exit
    pytest(
        session,
        "--capture=sys",  # or a report would die with the process
        "tests/engines/batch/test_limits.py",
        "tests/engines/batch/test_saving.py",
        "tests/envs/test_engines_agree.py",
        "tests/envs/test_snapshots.py",
    )


@nox.session
def installs(session: nox.Session) -> None:
    """A repaired wheel built from the sdist, with no compiler at hand, and then a git URL."""
    checkout = enter_a_copy(session)
    session.install("auditwheel", "build", "patchelf")
    session.run("python", "-m", "build", silent=True)
    session.run("auditwheel", "repair", *map(str, checkout.glob("dist/*.whl")), silent=True)
    [wheel] = checkout.glob("wheelhouse/*manylinux*.whl")
    no_compiler = {"PATH": session.bin, "CC": "false", "CXX": "false"}

    def check_the_install() -> None:
        session.chdir(checkout)  # whose source has no kernel, and must not shadow the package
        soak = ("leakfree", "soak", "LeakFreeCarRacing-v0", "--scenario=reset", "--duration=5")
        session.run(*soak, env=no_compiler)
        session.chdir(checkout.parent)
        session.run("python", str(checkout / "tests" / "installed.py"), env=no_compiler)

    session.install("--only-binary=:all:", "pyglet==1.5.31", str(wheel), env=no_compiler)
    check_the_install()
    session.run("pip", "uninstall", "-qy", "leakfree-envs")
    session.install(f"git+{ROOT.as_uri()}")
    check_the_install()
    session.run("pip", "uninstall", "-qy", "box2d", "pyglet")
    session.run("python", str(checkout / "tests" / "without_box2d.py"))


@nox.session(default=False)
def aarch64(session: nox.Session) -> None:
    """Cross-compiled and under QEMU, the batch ids give x86-64's stored episodes and snapshots.

    Needs micromamba, and Debian's g++-aarch64-linux-gnu and qemu-user.
    """
    arm = enter_a_copy(session).with_name("python")
    create = ["micromamba", "create", "-qy", "-c", "conda-forge", "--platform=linux-aarch64"]
    session.run(*create, "-p", str(arm), "python=3.14", external=True)
    platforms = [f"--platform=manylinux{name}_aarch64" for name in ("2014", "_2_28")]
    for_arm = [*platforms, "--python-version=3.14", "--only-binary=:all:", "--no-compile"]
    libraries = ["gymnasium", "hypothesis", "psutil", "pygame-ce", "pytest", "pytest-timeout"]
    session.install(*for_arm, f"--target={arm}/lib/python3.14/site-packages", *libraries)

    session.install("Cython", "setuptools")
    cc, cxx = "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"
    tools = {"CC": cc, "CXX": cxx, "LDSHARED": f"{cc} -shared", "LDCXXSHARED": f"{cxx} -shared"}
    build = ["setup.py", "-q", "build_ext", "--inplace", f"--include-dirs={arm}/include/python3.14"]
    session.run("python", *build, env={**tools, "SETUPTOOLS_EXT_SUFFIX": ".so"})

    python = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", str(arm / "bin" / "python")]
    session.run(*python, "-m", "tests.without_box2d", external=True)
    session.run(*python, "-m", "pytest", "-q", "--no-skips", *STORED_TESTS, external=True)


@nox.session(venv_backend="micromamba")
def workflow(session: nox.Session) -> None:
    """Lint the workflow that builds the wheels, and have cibuildwheel read its settings."""
    session.conda_install("actionlint", channel="conda-forge")
    session.install("cibuildwheel==4.4.0")
    session.run("actionlint", ".github/workflows/wheels.yml")
    for system in ("linux", "macos", "windows"):
        session.run("cibuildwheel", "--print-build-identifiers", "--platform", system)
