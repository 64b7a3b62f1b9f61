"""The batch ids play the stored episodes. `nox -s aarch64` runs this on another CPU too."""

import sys
from importlib.util import find_spec
from unittest.mock import MagicMock

import pytest

from tests.public.episodes import RUNS, hashes
from tests.public.test_stored import EPISODES


@pytest.mark.parametrize("name", [name for name in EPISODES if RUNS[name].task != "TerrainDrive"])
def test_a_batch_id_plays_the_episodes_of_its_box2d_backed_id(name, monkeypatch):
    if find_spec("Box2D") is None:  # Gymnasium's pilot needs none, but its module imports it
        for module in ("Box2D", "Box2D.b2"):
            monkeypatch.setitem(sys.modules, module, MagicMock())
    assert hashes(RUNS[name], f"LeakFreeBatch/{RUNS[name].task}-v3") == EPISODES[name]
