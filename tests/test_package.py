"""Finding the compiled package from inside a checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

import leakfree_envs
from leakfree_envs.processes.starting import python_command
from tests.support import run_python

PACKAGE = Path(leakfree_envs.__file__).parent


@pytest.fixture
def unbuilt_checkout(tmp_path):
    compiled = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(PACKAGE, tmp_path / "leakfree_envs", ignore=compiled)
    return tmp_path


def test_a_missing_kernel_says_how_to_build_it(unbuilt_checkout):
    printed = run_python(
        """
        import gymnasium as gym, leakfree_envs
        for env_id in leakfree_envs.registration.STOCK_TWINS.values():
            try:
                gym.make(env_id)
            except ImportError as error:
                print(error)
        """,
        cwd=unbuilt_checkout,
    )
    assert printed.count(f"pip install -e {unbuilt_checkout}") == 5


def main():
    """Run in a child process by the next test."""
    with gym.make("LeakFreeCarRacing-v0") as env:
        print(leakfree_envs.__file__, env.reset()[0].shape, sys.argv[1:])


def test_a_child_process_is_not_shadowed_by_the_checkout(unbuilt_checkout, monkeypatch):
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    command = python_command(__name__, "a b")
    printed = subprocess.check_output(command, cwd=unbuilt_checkout, text=True)
    assert printed == f"{leakfree_envs.__file__} (96, 96, 3) ['a b']\n"


def test_the_command_runs_as_a_module():
    command = [sys.executable, "-m", "leakfree_envs", "--version"]
    assert subprocess.check_output(command, text=True) == f"leakfree {leakfree_envs.__version__}\n"
