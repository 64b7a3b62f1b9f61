import copy
import gc
import itertools
import pickle
import warnings

import gymnasium as gym
import pytest

from leakfree_envs import PooledEnv, PoolError, ResourcePool, Scope
from tests.pooling.ledger import Ledger
from tests.support import run_python


class LoggingEnv(PooledEnv):
    def __init__(self, log):
        self.log = log
        self.lifetime_scope.defer(log.append, "lifetime")

    def reset(self, *, seed=None, options=None):
        if options == {"fail": "early"}:
            raise ValueError("bad options")
        super().reset(seed=seed)
        self.episode_scope.defer(self.log.append, "first")
        if options == {"fail": "half-way"}:
            raise RuntimeError("half-way")
        self.episode_scope.defer(self.note, "second")  # a bound method, so the env is in a cycle
        return 0, {}

    def note(self, entry):
        self.log.append(entry)


def test_a_scope_releases_newest_first_past_failures_and_only_once():
    log = []
    scope = Scope()
    scope.defer(log.append, 1)
    scope.defer(int, "x")
    scope.defer(log.append, 2)
    scope.defer(lambda: 1 / 0)
    assert len(scope) == 4
    with pytest.raises(ValueError, match="invalid literal") as raised:
        scope.release()
    assert isinstance(raised.value.__context__, ZeroDivisionError)
    scope.release()
    assert log == [2, 1]


def test_a_scope_can_discard_a_broken_object():
    with Ledger().pool() as pool:
        with Scope() as scope:
            broken, _ = scope.acquire(pool), scope.acquire(pool)
            scope.discard(broken)
            with pytest.raises(PoolError, match="not held"):
                scope.discard(broken)
        assert (broken.times_destroyed, pool.stats.idle) == (1, 1)


def test_equal_handles_of_two_pools_are_never_confused():
    destroyed = []
    bodies, textures = (
        ResourcePool(itertools.count().__next__, lambda _, k=kind: destroyed.append(k), name=kind)
        for kind in ("body", "texture")
    )
    with bodies, textures, Scope() as scope:
        assert scope.acquire(bodies) == scope.acquire(textures) == 0
        with pytest.raises(PoolError, match=r"0 is ambiguous.*'body' and 'texture'"):
            scope.discard(0)
        scope.discard(0, textures)
        with pytest.raises(PoolError, match="not held by this scope from pool 'texture'"):
            scope.discard(0, textures)
        assert destroyed == ["texture"]
        scope.discard(0)
        assert destroyed == ["texture", "body"]


def test_a_scope_never_returns_what_has_since_been_lent_to_another():
    with Ledger().pool() as pool:
        scope = Scope()
        pool.release(scope.acquire(pool))
        with pool.lease():
            with pytest.raises(PoolError, match="already released"):
                scope.release()
            assert pool.stats.live == 1


def test_a_mixins_reset_is_guarded_too():
    class Mixin:
        def reset(self):
            super().reset()
            self.episode_scope.defer(log.append, "released")
            raise RuntimeError

    class Env(Mixin, PooledEnv):
        pass

    env, log = Env(), []
    with pytest.raises(RuntimeError):
        env.reset()
    assert log == ["released"]


def test_a_forked_child_leaves_the_parents_clean_ups_to_the_parent():
    printed = run_python("""
        import gc, os
        from leakfree_envs import PooledEnv

        for ending in ("env.reset()", "env.close()", "del env; gc.collect()"):
            env = PooledEnv()
            env.episode_scope.defer(print, "parent's", flush=True)
            env.episode_scope.defer_always(print, "both's", flush=True)
            if os.fork() == 0:
                env.episode_scope.defer(print, "child's", flush=True)
                exec(ending)
                os._exit(0)
            os.wait()
            env.close()
    """)
    assert printed.split() == ["child's", "both's", "both's", "parent's"] * 3


def test_defer_catches_a_call_made_too_early():
    with pytest.raises(TypeError, match=r"defer\(free, handle\)"):
        Scope().defer(None)


def test_reset_ends_the_episode_and_close_ends_both():
    env = LoggingEnv(log := [])
    env.reset()
    env.reset()
    assert log == ["second", "first"]
    env.close()
    env.close()
    assert log == ["second", "first", "second", "first", "lifetime"]


def test_the_scopes_are_read_only_and_reset_reopens_them():
    env = LoggingEnv([])
    for name in ("episode_scope", "lifetime_scope"):
        with pytest.raises(AttributeError):
            setattr(env, name, Scope())
    env.close()
    with pytest.raises(PoolError, match="closed"):
        env.lifetime_scope.defer(print)
    env.reset()
    assert not env.lifetime_scope.closed
    env.close()


def test_a_reset_that_fails_half_way_releases_what_it_took():
    with LoggingEnv(log := []) as env:
        with pytest.raises(RuntimeError, match="half-way"):
            env.reset(options={"fail": "half-way"})
        assert log == ["first"]


@pytest.mark.parametrize("arguments", [{"options": {"fail": "early"}}, {"seed": -1}])
def test_a_refused_reset_leaves_the_episode_running(arguments):
    with LoggingEnv(log := []) as env:
        env.reset()
        with pytest.raises((ValueError, gym.error.Error)):
            env.reset(**arguments)
        assert log == []


def test_a_dropped_env_is_cleaned_up_with_a_warning():
    env = LoggingEnv(log := [])
    env.reset()
    with pytest.warns(ResourceWarning, match="LoggingEnv was dropped without close"):
        del env
        gc.collect()
    assert log == ["second", "first", "lifetime"]


def test_a_closed_env_or_a_shallow_copy_goes_quietly():
    gc.collect()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with LoggingEnv(log := []) as env:
            copy.copy(env)
            gc.collect()
            assert log == []
        del env
        gc.collect()
    assert not caught


def test_only_an_env_that_owns_nothing_is_pickled_by_value():
    with LoggingEnv([]) as env, pytest.raises(TypeError, match="EzPickle"):
        pickle.dumps(env)
    assert pickle.loads(pickle.dumps(env)).lifetime_scope.closed
