"""The batch ids play the episodes that Gymnasium's envs gave, with none of those at hand.

`nox -s aarch64` runs this on another CPU too.
"""

import gymnasium as gym
import pytest

from leakfree_envs.registration import BATCH_SPECS
from tests.public.episodes import RUNS, as_first_stored, play
from tests.public.stock_episodes import stored, without_pixels
from tests.public.test_stored import EPISODES

STOCKS = stored("v3") | stored("v2")


@pytest.mark.filterwarnings("ignore:.*is out of date")
@pytest.mark.parametrize("name", STOCKS)
def test_a_batch_id_plays_stocks_episodes(name):
    played = play(RUNS[name], gym.make, f"LeakFreeBatch/{RUNS[name].stock_id}")
    assert without_pixels(played) == STOCKS[name]
    if name in EPISODES:  # which has our pixels too
        assert as_first_stored(played) == EPISODES[name]


def test_each_id_both_loses_and_wins_in_stocks_episodes():
    lost, won = set(), set()
    for name, played in STOCKS.items():
        run = RUNS[name]
        for ending in played["endings"]:
            if ending.endswith("for -100"):
                lost.add(run.stock_id)
            elif "terminated" in ending or run.steps < run.arguments.get("max_episode_steps", 0):
                won.add(run.stock_id)
    assert lost == set(BATCH_SPECS)
    assert lost - won == {"BipedalWalkerHardcore-v3"}  # no player of ours gets through its course
