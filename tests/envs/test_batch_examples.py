"""The batch's examples work. The landers are scored on Gymnasium's env."""

import re
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.slow


def run(example, *arguments):
    command = [sys.executable, ROOT / "examples" / example, *arguments]
    return subprocess.check_output(command, text=True)


def test_the_evolution_strategy_solves_it():
    printed = run("lander_evolution.py", "--episodes", "20")
    assert int(re.search(r"LunarLander-v3: (-?\d+)", printed)[1]) >= 200


def test_the_planner_lands():
    assert "landed 2 of 2" in run("lander_planner.py", "--episodes", "2")


def test_the_curriculum_moves_on_and_draws_its_levels(tmp_path):
    pytest.importorskip("matplotlib")
    printed = run("walker_curriculum.py", "--steps", "7000", "--picture", tmp_path / "levels.png")
    assert int(printed.split()[0]) > 0
    assert (tmp_path / "levels.png").read_bytes().startswith(b"\x89PNG")
