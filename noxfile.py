"""The full matrix. `nox` runs all of it, and `nox -s NAME` a part."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import nox

ROOT = Path(__file__).parent.resolve()
# What must hold on every binding of Box2D and every version of Python and Gymnasium.
PORTABLE_TESTS = [
    "tests/drawing",
    "tests/pooling",
    "tests/public/test_batch_episodes.py",
    "tests/public/test_stored.py",
    "tests/engines/batch",
    "tests/worlds",
    "tests/engines/test_box2d.py",
    "tests/envs/car_racing",
    "tests/envs/test_batch_vector.py",
    "tests/envs/test_bipedal_walker.py",
    "tests/envs/test_bodies.py",
    "tests/envs/test_box2d_family.py",
    "tests/envs/test_levels.py",
    "tests/envs/test_lunar_lander.py",
    "tests/envs/test_memory.py",
    "tests/envs/test_nothing_ignored.py",
    "tests/envs/test_physics.py",
    "tests/envs/test_readings.py",
    "tests/envs/test_snapshots.py",
    "tests/envs/test_v2_ids.py",
    "tests/fixes/test_box2d.py",
    "tests/fixes/test_box2d_safety.py",
    "tests/fixes/test_replacing.py",
    "tests/fixes/test_record_video.py",
    "tests/fixes/test_serving.py",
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
    "tests/recycling/test_files.py",
    "tests/recycling/test_handles.py",
    "tests/recycling/test_loans.py",
    "tests/recycling/test_outside_the_env.py",
    "tests/recycling/test_proxy.py",
    "tests/recycling/test_same_as_plain.py",
    "tests/recycling/test_sets.py",
    "tests/recycling/test_streams.py",
    "tests/recycling/test_surroundings.py",
    "tests/relaunching/test_checkpoints.py",
    "tests/relaunching/test_state.py",
    "tests/relaunching/test_supervisor.py",
    "tests/test_factories.py",
]
# These environments have no Panda3D, torch or JAX, and conda's Python 3.10 has no os.memfd_create.
LACKING = "terrain or the_table or memfd or torch or stable_baselines3 or sb3 or jax"
LEFT_OUT = "slow or chrono or simulators or trainers or old_gym or jax or gymnax"
PORTABLE = [*PORTABLE_TESTS, *TOOL_TESTS, "-m", f"not ({LEFT_OUT})", "-k", f"not ({LACKING})"]
STORED_TESTS = [
    "tests/public/test_batch_episodes.py",
    "tests/envs/test_snapshots.py::test_a_snapshot_of_format_1_still_continues",
    "tests/envs/car_racing/test_batch.py::test_a_snapshot_of_format_1_still_continues",
]
OPTIONAL = ["memray", "moviepy", "opencv-python-headless", "pettingzoo"]
TESTING = ["hypothesis", "pytest", "pytest-timeout", "pytest-xdist"]
BOX2D_AND_PYGAME = ["box2d==2.3.10", "pygame-ce"]
PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]
# The last of each series, and 1.2.2, after which its `box2d` extra changed.
GYMNASIUMS = ["1.0.0", "1.1.1", "1.2.2", "1.2.3", "1.3.0", "1.4.0"]
BUILT_FROM = ("leakfree_envs/", "setup.py", "pyproject.toml", "MANIFEST.in", "LICENSE")


def checkout_files() -> list[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return sorted(name for name in names if (ROOT / name).is_file())


def enter_a_copy(session: nox.Session) -> Path:
    """Work on a copy of the checkout, so that no build leaves anything in it."""
    copy = Path(session.create_tmp()).resolve() / "checkout"
    session.chdir(ROOT)  # out of an earlier copy
    shutil.rmtree(copy, ignore_errors=True)
    for name in checkout_files():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    session.chdir(copy)
    return copy


def wheel_for(session: nox.Session) -> Path:
    """The one wheel of this session's Python. It is built anew only when the source changes."""
    digest = hashlib.sha256()
    for name in checkout_files():
        if name.startswith(BUILT_FROM):
            digest.update(name.encode() + (ROOT / name).read_bytes())
    folder = ROOT / ".nox" / "wheels" / str(session.python)
    if not list((built := folder / digest.hexdigest()[:16]).glob("*.whl")):
        shutil.rmtree(folder, ignore_errors=True)
        session.install("build")
        session.run("python", "-m", "build", f"--outdir={built}", silent=True)
    [wheel] = built.glob("*.whl")
    return wheel


def install_wheel(session: nox.Session, *libraries: str) -> None:
    """And enter a copy of the checkout that has no source to shadow it."""
    copy = enter_a_copy(session)
    session.install(str(wheel_for(session)), *TESTING, *libraries)
    shutil.rmtree(copy / "leakfree_envs")
    session.env["LEAKFREE_CHECKOUT"] = str(ROOT)


def would_install(session: nox.Session, *others: str, swig: bool = True) -> set[str]:
    """The Box2Ds and pygames that `pip install .` would bring."""
    path = {} if swig else {"PATH": session.bin}
    session.install("--dry-run", "--report=report.json", ".", *others, env=path)
    report = json.loads(Path("report.json").read_text())
    names = {each["metadata"]["name"].lower().replace("_", "-") for each in report["install"]}
    return {name for name in names if name.startswith(("box2d", "pygame"))}


def pytest(session: nox.Session, *arguments: str) -> None:
    session.run("python", "-m", "pytest", "-q", "--no-skips", *arguments, *session.posargs)


def pytest_marked(session: nox.Session, marker: str) -> None:
    """Collect only the files that use `marker`: others would skip for libraries not needed here."""
    files = Path("tests").rglob("test_*.py")
    marked = [str(file) for file in sorted(files) if f"mark.{marker}" in file.read_text()]
    pytest(session, "-m", marker, "tests/test_docs.py", *marked)


@nox.session(python="3.11")
def tests(session: nox.Session) -> None:
    """The everyday tests and the slow ones, with every optional library."""
    install_wheel(session, "-r", ".ci/requirements.txt")
    pytest(session, "-n", "2")
    pytest(session, "-n", "2", "-m", "(slow or ci) and not jax")
    pytest_marked(session, "jax")


@nox.session(python="3.10", venv_backend="micromamba")
def oldest(session: nox.Session) -> None:
    """Python 3.10 and Gymnasium 1.0, with its box2d-py 2.3.5 and pygame."""
    install_wheel(session, "gymnasium[box2d]==1.0.0", *OPTIONAL)
    too_new = "tests/worlds/test_multiwalker.py"  # its PettingZoo has no multiwalker_v10
    pytest(session, "-n", "2", *PORTABLE, f"--ignore={too_new}")


@nox.session(python="3.14", venv_backend="micromamba")
def newest(session: nox.Session) -> None:
    """Python 3.14 and Gymnasium 1.4, with box2d-py 2.3.8."""
    install_wheel(session, "gymnasium==1.4.0", "box2d-py==2.3.8", "pygame-ce", *OPTIONAL)
    pytest(session, "-n", "2", *PORTABLE)


@nox.session(python=PYTHONS, venv_backend="micromamba")
def combinations(session: nox.Session) -> None:
    """On each Python, the source resolves beside each Gymnasium, and the wheel runs there."""
    enter_a_copy(session)
    box2d = "box2d-py" if session.python == "3.14" else "box2d"
    without_swig = would_install(session, "gymnasium==1.0.0", swig=False)
    assert without_swig == {box2d, "pygame-ce"} - {"box2d-py"}, without_swig
    for version in GYMNASIUMS:
        brought = would_install(session, f"gymnasium=={version}")
        assert sorted(name.partition("-")[0] for name in brought) == ["box2d", "pygame"], brought
    install_wheel(session, box2d, "pygame-ce")
    for version in GYMNASIUMS:
        session.install(f"gymnasium=={version}")
        session.run("python", "tests/installed.py")


@nox.session(python="3.11")
def metadrive(session: nox.Session) -> None:
    """The real MetaDrive, offline. It brings pygame."""
    install_wheel(session, "metadrive-simulator==0.4.3", "box2d==2.3.10")
    session.run("pip", "download", "-q", "--no-deps", "metadrive-simulator==0.3.0.1")
    assets = "metadrive_simulator-0.3.0.1-py3-none-any.whl"
    session.run("python", "-m", "tests.metadrive_offline", assets)
    pytest_marked(session, "metadrive")


@nox.session(python="3.10", venv_backend="micromamba")
def chrono(session: nox.Session) -> None:
    """The real Chrono."""
    session.conda_install("pychrono=7.0.0", channel="conda-forge")
    install_wheel(session, *BOX2D_AND_PYGAME)
    pytest_marked(session, "chrono")


@nox.session(python="3.11")
def simulators(session: nox.Session) -> None:
    """The real robosuite, dm_control and old gym, which need an older MuJoCo and NumPy."""
    pins = ["robosuite==1.5.2", "mujoco==3.3.7", "dm_control==1.0.34", "gym==0.23.1"]
    install_wheel(session, *pins, "h5py", *BOX2D_AND_PYGAME)
    pytest_marked(session, "simulators")
    for version in ("1.5.1", "1.4.1"):
        session.install("--no-deps", f"robosuite=={version}")
        pytest(session, "-m", "simulators", "-k", "any_release", "tests/fixes/test_robosuite.py")


@nox.session(python="3.11")
def ray(session: nox.Session) -> None:
    """RLlib on a real local Ray."""
    install_wheel(session, "ray[rllib]==2.61.0", "torch==2.13.0", *BOX2D_AND_PYGAME)
    del session.env["TMPDIR"]  # nox's is inside the virtual environment, which Ray refuses
    pytest_marked(session, "ray")


@nox.session(python="3.11")
def trainers(session: nox.Session) -> None:
    """The real TorchRL and Tianshou."""
    pins = ["torch==2.13.0", "torchrl==0.15.0", "tianshou==2.1.0", "stable-baselines3==2.9.2"]
    install_wheel(session, *pins, *BOX2D_AND_PYGAME)
    pytest_marked(session, "trainers")


@nox.session(python="3.11")
@nox.parametrize("version", ["0.21.0", "0.26.2"])
def old_gym(session: nox.Session, version: str) -> None:
    """The real gym, with the NumPy and the pyglet of its day."""
    install_wheel(session, "numpy<2", "pyglet==1.5.27", *BOX2D_AND_PYGAME)
    session.install("pip<24.1", "setuptools==65.5.0", "wheel==0.38.4")  # later ones refuse 0.21
    session.install("--no-build-isolation", f"gym=={version}")
    if version == "0.26.2":
        pytest_marked(session, "old_gym")
    else:  # its LunarLander-v2 has older rules, and it has no CarRacing-v2
        pytest(session, "-m", "old_gym", "tests/test_docs.py", "tests/old_gym")


@nox.session(venv_backend="micromamba")
@nox.parametrize(
    ("python", "jax", "gymnax"),
    [("3.10", "jax==0.5.3", "gymnax==0.0.9"), ("3.13", "jax", "gymnax==1.1.0")],
    ids=["oldest", "newest"],
)
def gymnax(session: nox.Session, jax: str, gymnax: str) -> None:
    """The JAX envs on other releases of JAX, and under gymnax's own wrappers."""
    install_wheel(session, jax, gymnax, *BOX2D_AND_PYGAME)
    pytest(session, "-m", "jax or gymnax", "tests/jax_envs")


@nox.session(python="3.11")
def mimalloc(session: nox.Session) -> None:
    """The releases of mimalloc that are newer than Debian's, and keep their pages otherwise."""
    install_wheel(session, *BOX2D_AND_PYGAME)
    counted = ["-m", "not mimalloc31", "-k", "mimalloc", "tests/diagnosis/soak/test_specimens.py"]
    for version, chosen in {
        "3.1.5": ["-m", "mimalloc31"],
        "3.2.7": counted,
        "3.4.1": counted,
    }.items():
        folder = Path.cwd().with_name(f"mimalloc-{version}")
        create = ["micromamba", "create", "-qy", "-c", "conda-forge", "--no-deps"]
        session.run(*create, "-p", str(folder), f"mimalloc={version}", external=True)
        library = [
            f"-I{folder}/include",
            f"-L{folder}/lib",
            f"-Wl,-rpath,{folder}/lib",
            "-lmimalloc",
        ]
        session.env["LEAKFREE_MIMALLOC"] = malloc = f"{folder}/malloc.so"
        build = ["gcc", "-shared", "-fPIC", "tests/as_malloc.c", *library, "-o", malloc]
        session.run(*build, external=True)
        pytest(session, *chosen, "tests/test_allocators.py")


@nox.session
def sanitizers(session: nox.Session) -> None:
    """The batch engine and the tasks under the address and undefined-behaviour sanitizers."""
    enter_a_copy(session)
    checks = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    flags = f"-O0 -g1 -D_GLIBCXX_ASSERTIONS {checks}"  # optimising makes the build very slow
    session.install("-e", ".[test,pettingzoo,jax]", env={"LEAKFREE_BUILD_FLAGS": flags})
    # Python is built with neither. The sanitizer must load first, and finds C++'s throw only then.
    session.env["LD_PRELOAD"] = " ".join(
        subprocess.check_output(["g++", f"-print-file-name={library}"], text=True).strip()
        for library in ("libasan.so", "libstdc++.so")
    )
    session.env["ASAN_OPTIONS"] = "detect_leaks=0"  # Python frees little at exit
    pytest(
        session,
        "--capture=sys",  # or a report would die with the process
        *("-k", "not stable_baselines3"),
        "tests/worlds/test_attributes.py",
        "tests/worlds/test_envs.py",
        "tests/worlds/test_exactness.py",
        "tests/worlds/test_saving.py",
        "tests/worlds/test_worlds.py",
        "tests/envs/test_bodies.py",
        "tests/envs/test_engines_agree.py",
        "tests/envs/test_levels.py",
        "tests/envs/test_readings.py",
        "tests/envs/test_snapshots.py",
    )
    jax_tests = ["tests/jax_envs/test_purity.py", "tests/jax_envs/test_refusals.py"]
    pytest(session, "--capture=sys", "-m", "jax", *jax_tests)


@nox.session(python="3.11")
def installs(session: nox.Session) -> None:
    """The repaired wheel with no compiler at hand, and a git URL beside another pygame."""
    checkout = enter_a_copy(session)
    session.install("auditwheel", "patchelf")
    session.run("auditwheel", "repair", str(wheel_for(session)), silent=True)
    [wheel] = checkout.glob("wheelhouse/*manylinux*.whl")
    no_compiler = {"PATH": session.bin, "CC": "false", "CXX": "false"}

    def run(script: str) -> None:
        session.run("python", str(checkout / "tests" / script), env=no_compiler)

    def check_the_install() -> None:
        # The working directory's source has no kernel, and must not shadow the package.
        soak = ("leakfree", "soak", "LeakFreeCarRacing-v0", "--scenario=reset", "--duration=5")
        session.run(*soak, env=no_compiler)
        run("installed.py")

    session.install("--only-binary=:all:", "pyglet==1.5.31", str(wheel), env=no_compiler)
    run("without_pygame.py")
    session.install("pygame==2.6.1")
    run("without_box2d.py")
    assert would_install(session) == {"box2d"}
    session.install("box2d==2.3.10")
    check_the_install()

    session.run("pip", "uninstall", "-qy", "leakfree-envs", "box2d")
    session.install("box2d-py==2.3.5")
    session.install(f"git+{ROOT.as_uri()}")
    check_the_install()


@nox.session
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

    session.install("Cython", "psutil", "setuptools")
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
