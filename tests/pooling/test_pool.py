import gc
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import pytest

from leakfree_envs import PoolError, PoolStats, ResourcePool
from leakfree_envs.pooling.pool import stats_by_name
from tests.pooling.ledger import Handle, Ledger
from tests.support import run_python


@pytest.fixture
def ledger():
    return Ledger()


def test_a_released_object_is_lent_again(ledger):
    with ledger.pool() as pool:
        with pool.lease() as first:
            assert pool.stats == PoolStats(created=1, live=1)
        with pool.lease() as second:
            assert second is first
        assert pool.stats == PoolStats(created=1, reused=1, idle=1)
    assert ledger.all_destroyed_once()


@pytest.mark.parametrize("max_idle", [0, 2])
def test_objects_beyond_max_idle_are_destroyed(ledger, max_idle):
    with ledger.pool(max_idle=max_idle) as pool:
        for handle in [pool.acquire() for _ in range(5)]:
            pool.release(handle)
        assert pool.stats == PoolStats(created=5, idle=max_idle, destroyed=5 - max_idle)


def test_a_lease_ends_when_its_block_raises(ledger):
    with ledger.pool() as pool:
        with pytest.raises(KeyError), pool.lease():
            raise KeyError
        assert pool.stats.live == 0


def test_misuse_names_the_cause_and_changes_nothing(ledger):
    pool = ledger.pool(name="shapes")
    with pool.lease() as handle:
        pass
    before = pool.stats
    for give_back in (pool.release, pool.discard):
        with pytest.raises(PoolError, match="already released to pool 'shapes'"):
            give_back(handle)
        with pytest.raises(PoolError, match="not on loan"):
            give_back(Handle())
    assert pool.stats == before
    pool.close()
    pool.close()
    with pytest.raises(PoolError, match="closed"):
        pool.acquire()
    assert ledger.all_destroyed_once()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"create": None}, "create must be callable"),
        ({"create": list, "destroy": 3}, "destroy must be callable"),
        ({"create": list, "max_idle": -1}, "max_idle"),
        ({"create": list, "max_idle": "8"}, "max_idle"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ResourcePool(**arguments)


def test_numbers_are_handles_by_value_and_other_objects_by_identity():
    numbers = ResourcePool(itertools.count(1000).__next__)
    numbers.release(int(str(numbers.acquire())))
    assert numbers.stats.idle == 1
    lists = ResourcePool(list)
    assert lists.acquire() == []
    with pytest.raises(PoolError, match="not on loan"):
        lists.release([])


def test_a_create_that_repeats_itself_is_caught():
    pool = ResourcePool(lambda: 7)
    pool.acquire()
    with pytest.raises(PoolError, match="already holds"):
        pool.acquire()


def test_close_goes_on_past_a_failing_destroy(ledger):
    pool = ledger.pool()
    for handle in [pool.acquire() for _ in range(3)]:
        pool.release(handle)
    ledger.handles[1].fails_in = "destroy"
    with pytest.raises(OSError, match="destroy failed"):
        pool.close()
    assert ledger.all_destroyed_once()


def test_a_dropped_pool_destroys_its_objects_and_warns(ledger):
    pool = ledger.pool()
    pool.release(pool.acquire())
    with pytest.warns(ResourceWarning, match="dropped without close"):
        del pool
        gc.collect()
    assert ledger.all_destroyed_once()


def test_a_pickled_pool_arrives_empty():
    pool = ResourcePool(list, name="lists")
    pool.acquire()
    twin = cloudpickle.loads(cloudpickle.dumps(pool))
    assert twin.stats == PoolStats()
    twin.acquire()
    assert stats_by_name()["lists"].live == 2


def test_threads_never_share_an_object(ledger):
    pool = ledger.pool(max_idle=2)

    def borrow(worker):
        for _ in range(2000):
            with pool.lease() as handle:
                handle.user = worker
                assert pool.stats.live >= 1
                assert (handle.user, handle.times_destroyed) == (worker, 0)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(6) as threads:
            list(threads.map(borrow, range(6)))
    finally:
        sys.setswitchinterval(interval)
    pool.close()
    assert pool.stats.created + pool.stats.reused == 12_000
    assert ledger.all_destroyed_once()


def test_a_forked_child_leaves_the_parents_objects_and_lock_alone():
    printed = run_python("""
        import os, signal, threading
        from tests.pooling.ledger import Ledger

        ledger = Ledger()
        pool = ledger.pool()
        lent, idle = pool.acquire(), pool.acquire()
        pool.release(idle)
        holder = threading.Thread(target=pool._lock.acquire)
        holder.start()
        holder.join()
        if os.fork() == 0:
            signal.alarm(60)
            pool.release(lent)
            with pool.lease() as own:
                pass
            pool.close()
            print(own in (lent, idle), [h.times_destroyed for h in ledger.handles], flush=True)
            os._exit(0)
        os.wait()
    """)
    assert printed == "False [0, 0, 1]\n"
