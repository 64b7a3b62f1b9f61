"""Gymnasium's own envs still give the episodes that are stored as theirs."""

import numpy as np
import pytest

from tests.public.episodes import RUNS
from tests.public.stock_episodes import play_stock, stored


@pytest.mark.ci
@pytest.mark.parametrize("name", stored("v3"))
def test_gymnasium_gives_the_stored_episodes(name):
    assert np.lib.NumpyVersion(np.__version__) >= "2.0.0", "a walker's float32 actions need NumPy 2"
    assert play_stock(RUNS[name]) == stored("v3")[name]


@pytest.mark.old_gym
@pytest.mark.parametrize("name", stored("v2"))
def test_gym_0_26_gives_the_stored_v2_episodes(name):
    assert play_stock(RUNS[name], "gym") == stored("v2")[name]
