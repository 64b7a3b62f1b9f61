"""A short share of benchmarks/exactness.py, on every width that this CPU runs."""

import pytest

from leakfree_envs.engines.batch import _engine
from tests.envs.agreement import compare
from tests.envs.vectors import BATCH_IDS

STOCK_IDS = [env_id.removeprefix("LeakFreeBatch/") for env_id in BATCH_IDS]


@pytest.fixture(params=_engine.widths())
def seed(request):
    """Switches to each width, and gives it seeds of its own."""
    before = _engine.width()
    _engine.use_width(request.param)
    yield 100 * _engine.widths().index(request.param)
    _engine.use_width(before)


@pytest.mark.parametrize("stock_id", STOCK_IDS)
def test_a_batch_equals_box2d_through_resets(stock_id, seed):
    tally = compare(stock_id, seed, count=5, steps=130, time_limit=120)
    assert tally["failed"] + tally["out of time"] >= 5


@pytest.mark.slow
@pytest.mark.parametrize("stock_id", STOCK_IDS)
def test_a_batch_equals_box2d_through_landings_whole_courses_and_laps(stock_id, seed):
    assert compare(stock_id, seed, count=7, steps=1000)["finished"] > 0
