"""Soak popular simulators, and write the page docs/reference/does-it-leak.md from the results.

    python benchmarks/survey.py [FOLDER] [--only WORD ...]

FOLDER gets a virtual environment for each group of packages that can live together, and each
soak's JSON. What it already holds is not made again, so delete a JSON file to repeat its soak.
Needs Python 3.11, Mesa's EGL, 4 GB of memory and about half an hour.
"""

import argparse
import dataclasses
import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from leakfree_envs.diagnosis.reports import wording
from leakfree_envs.diagnosis.reports.documents import read_document
from leakfree_envs.diagnosis.reports.soak_result import from_document

ROOT = Path(__file__).parents[1].resolve()
OWN = f"{ROOT / 'benchmarks' / 'survey_targets.py'}:"

GROUPS = {
    "current": "gymnasium==1.4.0 mujoco==4.2.0 imageio pybullet==3.2.7 pettingzoo==1.28.0 scipy"
    " dm_control==1.0.54 ale-py==0.12.1 highway-env==1.12.2 minigrid==3.3.0 vizdoom==1.3.3"
    " box2d==2.3.10",
    "mujoco-3": "mujoco==3.3.7 robosuite==1.5.2 gymnasium-robotics==1.4.2",
    "numpy-1": "panda-gym==3.0.7 PyFlyt==0.29.0",
    "gymnasium-1.1": "gymnasium==1.1.1 moviepy pygame-ce",
    "metadrive": "metadrive-simulator==0.4.3",
}


@dataclasses.dataclass(frozen=True)
class Case:
    """`cause` and `remedy` are printed only if it leaks. A `fix` is soaked too."""

    package: str
    env: str
    target: str
    scenarios: str = "reset,step"
    group: str = "current"
    cause: str = "Not looked into."
    remedy: str = "[`Recycled`](../guides/recycling.md)"
    fix: str = ""
    options: tuple[str, ...] = ()

    @property
    def name(self):
        return re.sub(r"\W+", "-", f"{self.package} {self.env}".lower()).strip("-")


SHAPES = "Box2D never frees the shapes of fixture definitions."
CASES = [
    Case("gymnasium", "LunarLander", "LunarLander-v3", "reset", cause=SHAPES, fix="box2d"),
    Case("gymnasium", "HalfCheetah", "HalfCheetah-v5", "reset,render"),
    Case(
        "gymnasium",
        "`RecordVideo` on every episode",
        OWN + "recorded_cart_pole",
        "step",
        group="gymnasium-1.1",
        cause="Each video's frames wait in a reference cycle.",
        fix="gymnasium",
    ),
    Case(
        "pettingzoo",
        "multiwalker",
        "pettingzoo.sisl.multiwalker_v10:parallel_env",
        "reset",
        cause=SHAPES,
        fix="box2d",
    ),
    Case(
        "robosuite",
        "Lift with a camera",
        OWN + "lift_with_a_camera",
        "reset",
        group="mujoco-3",
        cause="Old simulations wait in reference cycles.",
        fix="robosuite",
        options=("--max-memory=3.5GB",),
    ),
    Case(
        "metadrive-simulator",
        "physics only",
        OWN + "metadrive",
        "lifecycle",
        group="metadrive",
        cause="Closed engines stay, in cycles that run through C++.",
        fix="metadrive",
        options=("--seeds=1",),
    ),
    Case(
        "pybullet",
        "`resetSimulation` with the EGL plugin",
        OWN + "BulletScene",
        "reset",
        cause="The plugin keeps every texture.",
        remedy="[`restoreState`](../../patches/pybullet/README.md)",
    ),
    Case(
        "vizdoom",
        "Basic",
        "vizdoom.gymnasium_wrapper:VizdoomBasic-v1",
        "reset",
        options=("--duration=2m",),
    ),
    Case("dm_control", "cheetah", OWN + "cheetah", "reset,render"),
    Case("ale-py", "Breakout", "ale_py:ALE/Breakout-v5"),
    Case("highway-env", "highway-fast", "highway_env:highway-fast-v0"),
    Case("minigrid", "DoorKey", "minigrid:MiniGrid-DoorKey-8x8-v0"),
    Case("gymnasium-robotics", "FetchReach", "gymnasium_robotics:FetchReach-v4", group="mujoco-3"),
    Case("panda-gym", "PandaReach", "panda_gym:PandaReach-v3", group="numpy-1"),
    Case("PyFlyt", "QuadX hover", "PyFlyt.gym_envs:PyFlyt/QuadX-Hover-v4", group="numpy-1"),
]

PAGE = """\
# Does my simulator leak?

This is what `leakfree soak` says of popular packages. Another version, env or graphics driver can
differ, so [soak your own](../guides/soak.md).

## These leak

| package | env | loses | cause | remedy |
|---|---|---|---|---|
{leaking}

## In these it found no leak

| package | env | verdict, and the smallest leak that it could have seen |
|---|---|---|
{others}

## Method

`python benchmarks/survey.py` installs these versions, soaks each env in the scenarios shown, and
writes this page. [The soak's page](soak.md) explains the scenarios. A smaller leak than the
one shown can hide in a pass, and a longer `--duration` sees smaller ones. Each cause that is named
was confirmed by its remedy. It ran on {machine},
and drew in software, with Mesa's llvmpipe.
"""


def wheel_in(folder):
    if not any(folder.glob("*.whl")):
        build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT]
        subprocess.run(build, check=True)
    return next(folder.glob("*.whl"))


def python_of(group, folder):
    python = folder / group / "bin" / "python"
    if not python.exists():
        venv.create(folder / group, with_pip=True)
        pip = [python, "-m", "pip", "install", "-q"]
        subprocess.run([*pip, wheel_in(folder), *GROUPS[group].split()], check=True)
    return python


def soak(case, folder):
    """The stored soak of `case`, which is run first if need be."""
    saved = folder / f"{case.name}.json"
    if not (saved.exists() and read_document(saved)["complete"]):
        command = [python_of(case.group, folder), "-m", "leakfree_envs", "soak", case.target]
        command += [f"--scenario={case.scenarios}", f"--json={saved}", *case.options]
        with tempfile.TemporaryDirectory() as scratch:  # for videos and ViZDoom's settings
            variables = {**os.environ, "MUJOCO_GL": "egl", "SDL_VIDEODRIVER": "dummy"}
            subprocess.run(command + ["--patch"] * bool(case.fix), cwd=scratch, env=variables)
    return read_document(saved)


def version(case, folder):
    code = f"import importlib.metadata as m; print(m.version({case.package!r}))"
    return subprocess.check_output([python_of(case.group, folder), "-c", code], text=True).strip()


def describe(result):
    unit = wording.operation(result.scenario)
    if result.verdict == "leak":
        return f"{wording.amount(result, result.per_op)} per {unit}"
    if result.passed and result.detectable_per_op:
        return f"{unit}: {result.verdict}, {wording.amount(result, result.detectable_per_op)}"
    return f"{unit}: {result.verdict}"


def row(case, folder):
    """Whether `case` leaks, and its line of the table."""
    results = from_document(soak(case, folder))
    stock = [result for result in results if not result.patched]
    leaks = [result for result in stock if result.verdict == "leak"]
    cells = [f"{case.package} {version(case, folder)}", case.env]
    cells.append("; ".join(map(describe, leaks or stock)))
    if leaks:
        after = ", ".join(
            describe(result) if result.verdict == "leak" else result.verdict
            for result in results
            if result.patched
        )
        remedy = f'[`patch("{case.fix}")`](fixes.md); then {after}' if case.fix else case.remedy
        cells += [case.cause, remedy]
    return bool(leaks), f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / ".nox" / "survey")
    parser.add_argument("--only", nargs="+", metavar="WORD", help="soak these, and write no page")
    args = parser.parse_args()
    folder = args.folder.absolute()
    if args.only:
        for case in CASES:
            if any(word in case.name for word in args.only):
                print(row(case, folder)[1], flush=True)
        return

    rows = [row(case, folder) for case in CASES]
    machine = soak(CASES[0], folder)["machine"]
    page = PAGE.format(
        leaking="\n".join(line for leaks, line in rows if leaks),
        others="\n".join(line for leaks, line in rows if not leaks),
        machine=f"{machine['cpus']} cores of {machine['processor']} (Linux x86-64)",
    )
    (ROOT / "docs/reference/does-it-leak.md").write_text(page)


if __name__ == "__main__":
    main()
