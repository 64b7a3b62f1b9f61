import os
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leakfree_envs.pooling import PoolError, Scope
from leakfree_envs.pooling.cache import BudgetCache, CacheStats


class Block:
    def __init__(self, name, size):
        self.name, self.size, self.times_destroyed = name, size, 0


class Store:
    """A cache of blocks that remembers what it made and destroyed."""

    def __init__(self, budget):
        self.made, self.destroyed = [], []
        self.cache = BudgetCache(budget, lambda block: block.size, self.destroy)

    def make(self, name, size):
        self.made.append(block := Block(name, size))
        return block

    def destroy(self, block):
        block.times_destroyed += 1
        self.destroyed.append(block.name)

    def hold(self, scope, name, size=10, keep=True):
        return self.cache.acquire(scope, name, lambda: self.make(name, size), keep=keep)

    def use(self, *names, **kwargs):
        for name in names:
            with Scope() as scope:
                self.hold(scope, name, **kwargs)


def test_one_value_serves_every_user_of_a_key():
    store = Store(100)
    with Scope() as first, Scope() as second:
        assert store.hold(first, "a") is store.hold(second, "a")
    store.use("a")
    assert store.cache.stats == CacheStats(100, 10, 1, in_use=0, hits=2, misses=1, evictions=0)


def test_the_least_recently_used_goes_first():
    store = Store(30)
    store.use(*"abc", "a", *"de")
    assert store.destroyed == ["b", "c"]
    assert store.cache.stats.evictions == 2


def test_one_large_value_evicts_as_many_as_it_needs():
    store = Store(40)
    store.use(*"abcd")
    store.use("large", size=25)
    assert sorted(store.destroyed) == ["a", "b", "c"]


def test_a_value_lives_until_its_last_user_lets_go_whatever_the_budget():
    store = Store(0)
    with Scope() as first:
        store.hold(first, "a")
        store.use("a", "b")
        store.cache.clear()
        assert store.destroyed == ["b"]
    assert store.destroyed == ["b", "a"]


def test_a_smaller_budget_takes_effect_at_once():
    store = Store(100)
    store.use(*"abc")
    store.cache.set_budget(10)
    assert sorted(store.destroyed) == ["a", "b"]


def test_a_value_is_kept_only_if_some_user_asked_for_that():
    store = Store(100)
    store.use("once", keep=False)
    store.use("wanted")
    store.use("wanted", keep=False)
    assert store.destroyed == ["once"]


def test_a_create_that_raises_leaves_no_trace():
    store = Store(100)
    with Scope() as scope:
        with pytest.raises(ZeroDivisionError):
            store.cache.acquire(scope, "a", lambda: 1 / 0)
        assert (len(scope), store.cache.stats.entries) == (0, 0)
        assert store.hold(scope, "a").name == "a"


def test_a_closed_scope_pins_nothing():
    store, scope = Store(100), Scope()
    scope.close()
    with pytest.raises(PoolError):
        store.hold(scope, "a")
    assert store.cache.stats.in_use == 0


def test_eviction_goes_on_past_a_destroy_that_raises():
    attempted = []

    def destroy(name):
        attempted.append(name)
        raise OSError("cannot free")

    cache = BudgetCache(100, len, destroy)
    with Scope() as scope:
        for name in "abc":
            cache.acquire(scope, name, name.__str__)
    with pytest.raises(OSError, match="cannot free"):
        cache.clear()
    assert sorted(attempted) == ["a", "b", "c"]
    assert cache.stats.nbytes == 0


def test_threads_that_make_the_same_value_end_up_sharing_one():
    store, both_creating, received = Store(100), threading.Barrier(2), []

    def create():
        both_creating.wait(timeout=60)
        return store.make("a", 10)

    def user():
        with Scope() as scope:
            received.append(store.cache.acquire(scope, "a", create))

    threads = [threading.Thread(target=user) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert received[0] is received[1]
    assert received[0].times_destroyed == 0
    assert (store.destroyed, store.cache.stats.nbytes) == (["a"], 10)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_forked_child_is_not_locked_out_by_its_parents_thread():
    store, locked, forked = Store(100), threading.Event(), threading.Event()
    store.use("a")

    def hold_the_lock():
        with store.cache._lock:
            locked.set()
            forked.wait()

    holder = threading.Thread(target=hold_the_lock)
    holder.start()
    locked.wait()
    if (child := os.fork()) == 0:
        os._exit(0 if store.cache._lock.acquire(blocking=False) else 1)
    forked.set()
    holder.join()
    assert os.waitpid(child, 0)[1] == 0


OPERATIONS = st.one_of(
    st.tuples(st.just("hold"), st.integers(0, 2), st.integers(0, 7), st.booleans()),
    st.tuples(st.just("release"), st.integers(0, 2)),
    st.tuples(st.just("budget"), st.integers(0, 60)),
)


@given(st.lists(OPERATIONS, max_size=40))
def test_any_history_keeps_the_guarantees(operations):
    store, scopes, held = Store(30), [Scope() for _ in range(3)], [[], [], []]
    for operation in operations:
        match operation:
            case "hold", user, key, keep:
                held[user].append(store.hold(scopes[user], key, size=3 * key, keep=keep))
            case "release", user:
                scopes[user].release()
                held[user].clear()
            case "budget", budget:
                store.cache.set_budget(budget)
        stats = store.cache.stats
        assert not any(block.times_destroyed for blocks in held for block in blocks)
        assert stats.nbytes == sum(block.size for block in store.made if not block.times_destroyed)
        assert stats.nbytes <= stats.budget or stats.in_use == stats.entries
    for scope in scopes:
        scope.close()
    store.cache.clear()
    assert all(block.times_destroyed == 1 for block in store.made)
