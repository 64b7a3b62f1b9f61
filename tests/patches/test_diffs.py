"""Each reproducer shows its leak on the installed library, and none once its diff is applied."""

import ast
import importlib.util
import re
from pathlib import Path

import gymnasium
import pytest

from tests.patches.harness import PATCHES, patched_copy, reproduce
from tests.support import FLAT

DIFFS = sorted(PATCHES.glob("*/*.diff"))


@pytest.mark.parametrize("diff", DIFFS, ids=lambda path: path.parent.name)
def test_a_diff_only_adds_lines_and_has_a_note(diff):
    for line in diff.read_text().splitlines():
        assert re.match(r"\+|--- (a/|/dev/null)|@@ -\d+,0 \+[\d,]+ @@$|diff |new file ", line), line
    assert (diff.parent / "README.md").exists()
    assert f"]({diff.parent.name}/" in (PATCHES / "README.md").read_text()


def test_box2d(tmp_path):
    stock = reproduce("box2d/reproduce.py")
    copy = patched_copy("Box2D", (PATCHES / "box2d/fix.diff").read_text(), tmp_path)
    patched = reproduce("box2d/reproduce.py", libraries=copy)
    assert len(stock) == len(patched) == 10
    assert max(patched.values()) < FLAT < min(stock.values())


def moved_to_the_installed_close(diff):
    """The diff is for Gymnasium 1.4.0, and `close` is on another line in each release."""
    path = Path(importlib.util.find_spec("gymnasium").origin).parent / "envs/box2d/car_racing.py"
    nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    (line,) = (node.lineno for node in nodes if getattr(node, "name", None) == "close")
    moved = re.sub(r"@@ -\d+,0 \+\d+", f"@@ -{line},0 +{line + 1}", diff)
    assert moved == diff or gymnasium.__version__ != "1.4.0"
    return moved


@pytest.mark.slow
def test_gymnasium(tmp_path):
    diff = moved_to_the_installed_close((PATCHES / "gymnasium/fix.diff").read_text())
    copy = patched_copy("gymnasium", diff, tmp_path)
    assert reproduce("gymnasium/reproduce.py")["CarRacing-v3"] > 10_000
    assert reproduce("gymnasium/reproduce.py", libraries=copy)["CarRacing-v3"] < FLAT


def test_pyglet(display):
    lost = reproduce("pyglet/reproduce.py", env={"DISPLAY": display})
    assert lost["one list, flushed"] < FLAT < 10_000 < lost["one list, never flushed"]
    assert lost["a new list, deleted"] < FLAT < 10_000 < lost["a new list, not deleted"]


@pytest.mark.slow
def test_pybullet():
    pytest.importorskip("pybullet")
    lost = reproduce("pybullet/reproduce.py")
    assert lost["resetSimulation"] > 1_000_000
    assert abs(lost["restoreState"]) < 10_000
    assert abs(lost["a new connection"]) < 10_000


@pytest.mark.simulators
def test_robosuite(tmp_path):
    copy = patched_copy("robosuite", (PATCHES / "robosuite/fix.diff").read_text(), tmp_path)
    (stock,) = reproduce("robosuite/reproduce.py", "3").values()
    (patched,) = reproduce("robosuite/reproduce.py", "3", libraries=copy).values()
    assert patched < 50e6 < 150e6 < stock


@pytest.mark.chrono
def test_chrono(tmp_path):
    copy = patched_copy("pychrono", (PATCHES / "chrono/fix.diff").read_text(), tmp_path)
    stock = reproduce("chrono/reproduce.py")
    patched = reproduce("chrono/reproduce.py", libraries=copy)
    assert len(stock) == len(patched) == 2
    assert max(patched.values()) < 100 < 30_000 < min(stock.values())
