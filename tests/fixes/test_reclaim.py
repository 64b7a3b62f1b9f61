"""ReclaimMemory, in plain loops: nothing here collects or trims but the wrapper."""

import ctypes
import gc
import pickle

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env

from leakfree_envs import ReclaimMemory
from tests.support import run_python

SCENE = 20_000_000


class Quiet(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        self.build()
        return 0, {}


class SceneInACycle(Quiet):
    def build(self):
        self.scene = [np.ones(SCENE, np.uint8)]
        self.scene.append(self.scene)


class SceneInFreeLists(Quiet):
    """Each block is freed but for its first bytes, and the next scene's are too large to fit."""

    def __init__(self):
        self.block, self.libc = 80_000, ctypes.CDLL(None)
        self.libc.malloc.restype = ctypes.c_void_p

    def build(self):
        self.block += 1000
        scene = [self.libc.malloc(self.block) for _ in range(SCENE // self.block)]
        for address in scene:
            ctypes.memset(address, 1, self.block)
            self.libc.realloc(ctypes.c_void_p(address), 16)


class SceneThatStays(Quiet):
    def build(self):
        vars(self).setdefault("scenes", []).append(np.ones(SCENE, np.uint8))


def print_rise(make, wrapped, remake):
    def resident():
        return psutil.Process().memory_info().rss

    def new():
        return ReclaimMemory(make(), after_growth="50MB") if wrapped else make()

    env, start, highest = new(), resident(), 0
    for _ in range(14):
        env.reset()
        highest = max(highest, resident())
        if remake:
            env.close()
            env = new()
    print(highest - start)


@pytest.mark.parametrize(
    ("kind", "remake"),
    [("SceneInACycle", False), ("SceneInACycle", True), ("SceneInFreeLists", False)],
)
def test_old_scenes_do_not_build_up(kind, remake):
    code = f"""
        import os
        from {__name__} import {kind}, print_rise
        for wrapped in (False, True):
            if os.fork() == 0:
                print_rise({kind}, wrapped, {remake})
                break
            os.wait()
    """
    bare, wrapped = map(int, run_python(code).split())
    assert wrapped < 5 * SCENE
    assert bare > 10 * SCENE


@pytest.fixture
def collections(monkeypatch):
    calls = []
    monkeypatch.setattr(gc, "collect", lambda: calls.append(None))
    ReclaimMemory(gym.make("CartPole-v1"), after_growth=0).close()  # the count starts from here
    calls.clear()
    return calls


def test_a_flat_env_pays_for_no_collection(collections):
    env = ReclaimMemory(gym.make("CartPole-v1"))
    for _ in range(200):
        env.reset()
    assert not collections


def test_a_vector_shares_its_collections_and_a_true_leak_does_not_make_them_constant(collections):
    envs = gym.vector.SyncVectorEnv([lambda: ReclaimMemory(SceneThatStays(), "90MB")] * 4)
    for _ in range(3):
        envs.reset()
    assert len(collections) == 2


def test_it_is_an_ordinary_wrapper():
    env, bare = ReclaimMemory(gym.make("CartPole-v1"), after_growth=0), gym.make("CartPole-v1")
    options = {"low": 0.1, "high": 0.2}
    expected = bare.reset(seed=3, options=options)[0]
    for copy in (env, gym.make(env.spec), pickle.loads(pickle.dumps(env))):
        assert type(copy) is ReclaimMemory
        assert np.array_equal(copy.reset(seed=3, options=options)[0], expected)
    with pytest.warns(UserWarning):  # of CartPole's infinite bounds, and that it is wrapped
        check_env(ReclaimMemory(bare.unwrapped), skip_render_check=True, skip_close_check=True)


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="wrap each env inside it"):
        ReclaimMemory(gym.make_vec("CartPole-v1", 2))
    with pytest.raises(ValueError, match="'lots' is not a size"):
        ReclaimMemory(gym.make("CartPole-v1"), after_growth="lots")
