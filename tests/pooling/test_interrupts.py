"""Ctrl-C at any moment strands nothing. Real signals, with hooks that a signal can't split."""

import contextlib
import itertools
import random
import signal

import pytest

from leakfree_envs import ResourcePool, Scope

INTERRUPTS = 2000


@contextlib.contextmanager
def ctrl_c_on_a_timer():
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    pending = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, previous)
        signal.setitimer(signal.ITIMER_REAL, *pending)


def through_a_scope(pool, scope):
    for _ in range(3):
        last = scope.acquire(pool)
    scope.discard(last)
    scope.release()


def through_leases(pool, scope):
    with pool.lease(), pool.lease(), pool.lease():
        pass


def by_hand(pool, scope):
    """The control: nobody can see an interrupt that comes between these two calls."""
    pool.release(pool.acquire())


def stranded(use):
    destroyed, dice = [], random.Random(0)
    pool = ResourcePool(itertools.count().__next__, destroyed.append, max_idle=1)
    with pool, Scope() as scope, ctrl_c_on_a_timer():
        for _ in range(INTERRUPTS):
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, dice.uniform(1e-5, 1e-4))
                for _ in range(10_000):  # not for ever: a finalizer can swallow the interrupt
                    use(pool, scope)
                signal.setitimer(signal.ITIMER_REAL, 0)
    assert len(destroyed) == len(set(destroyed)) == pool.stats.destroyed
    return pool.stats.created - len(destroyed)


@pytest.mark.parametrize("use", [through_a_scope, through_leases])
def test_closing_frees_all_that_the_pool_ever_got(use):
    assert stranded(use) == 0


def test_the_count_sees_what_bare_calls_strand():
    assert stranded(by_hand) > 0
