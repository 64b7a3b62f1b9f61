import pytest

import leakfree_envs


@pytest.fixture(autouse=True)
def _start_and_end_unpatched():
    leakfree_envs.unpatch()
    yield
    leakfree_envs.unpatch()
