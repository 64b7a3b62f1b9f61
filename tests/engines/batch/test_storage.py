"""The memory of worlds."""

from leakfree_envs.engines.batch import lend_storage
from leakfree_envs.pooling import Scope
from leakfree_envs.pooling.pool import stats_by_name


def test_storage_is_reused_and_a_large_one_gives_most_back():
    with Scope() as scope:
        first = lend_storage(scope, worlds=1000, threads=2)
        assert (first.world_count, first.scratch_count) == (1000, 2)
        lent = stats_by_name()["batch storage"].live
    assert (first.world_count, first.scratch_count) == (32, 0)
    assert stats_by_name()["batch storage"].live == lent - 1
    with Scope() as scope:
        assert lend_storage(scope, worlds=3) is first
        assert first.world_count == 3
