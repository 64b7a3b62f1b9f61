"""Whatever the order of calls and failures, everything created is destroyed exactly once."""

import contextlib

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from leakfree_envs import PooledEnv, PoolError
from tests.pooling.ledger import Ledger

FAILURES = st.sampled_from([None, None, "reset", "destroy"])


class PoolMachine(RuleBasedStateMachine):
    @initialize(max_idle=st.integers(0, 3))
    def start(self, max_idle):
        self.ledger = Ledger()
        self.max_idle = max_idle
        self.pool = self.ledger.pool(max_idle=max_idle)
        self.env = PooledEnv()
        self.held = {"caller": [], "episode": [], "lifetime": []}

    def everything_held(self):
        return [handle for handles in self.held.values() for handle in handles]

    @rule(owner=st.sampled_from(["caller", "episode", "lifetime"]), fails_in=FAILURES)
    def acquire(self, owner, fails_in):
        scope = getattr(self.env, f"{owner}_scope", None)
        borrow = (lambda: scope.acquire(self.pool)) if scope else self.pool.acquire
        if self.pool.closed or (scope and scope.closed):
            with pytest.raises(PoolError, match="closed"):
                borrow()
            return
        handle = borrow()
        assert handle not in self.everything_held()
        handle.fails_in = fails_in
        self.held[owner].append(handle)

    @precondition(lambda self: self.held["caller"])
    @rule(index=st.integers(0, 9), verb=st.sampled_from(["release", "discard"]))
    def give_back_twice(self, index, verb):
        handle = self.held["caller"].pop(index % len(self.held["caller"]))
        with contextlib.suppress(OSError):
            getattr(self.pool, verb)(handle)
        with pytest.raises(PoolError, match="already released"):
            getattr(self.pool, verb)(handle)

    @rule()
    def reset_env(self):
        with contextlib.suppress(OSError):
            self.env.reset()
        self.held["episode"] = []

    @rule()
    def close_env(self):
        with contextlib.suppress(OSError):
            self.env.close()
        self.held["episode"], self.held["lifetime"] = [], []

    @precondition(lambda self: len(self.ledger.handles) > 3)
    @rule()
    def close_pool(self):
        with contextlib.suppress(OSError):
            self.pool.close()

    @invariant()
    def the_counts_are_true(self):
        stats, handles = self.pool.stats, self.ledger.handles
        assert stats.created == len(handles)
        assert stats.live == len(self.everything_held())
        assert stats.destroyed == sum(handle.times_destroyed for handle in handles)
        assert stats.idle <= (0 if self.pool.closed else self.max_idle)
        assert not any(handle.times_destroyed for handle in self.everything_held())

    def teardown(self):
        self.close_pool()
        self.close_env()
        while self.held["caller"]:
            self.give_back_twice(0, "release")
        assert self.ledger.all_destroyed_once()


TestPoolMachine = PoolMachine.TestCase
TestPoolMachine.settings = settings(max_examples=100, stateful_step_count=40)
