import pytest

from leakfree_envs.engines.batch import _engine


@pytest.fixture(autouse=True)
def _keep_the_width():
    before = _engine.width()
    yield
    _engine.use_width(before)
