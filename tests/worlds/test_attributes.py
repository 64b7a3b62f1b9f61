"""A task's attributes: those that each env has its own of, and those that are fixed."""

import collections
import contextlib
import copy
import dataclasses
import importlib
import itertools
import logging
import random
import types

import gymnasium as gym
import numpy as np
import pytest

from leakfree_envs.worlds import Scene, Task, WorldsEnv, WorldsVectorEnv, per_world
from tests.support import run_python


class Counting(Task):
    """Each step pays how far `x` has come in it, which is the level."""

    def __init__(self, held=None, change=None):
        self.observation_space = self.action_space = gym.spaces.Box(-99, 99, (2,))
        self.scene, self.held, self.change = Scene(), held, change
        self.x, self.pair = per_world(0.0), per_world([0.0, 0.0])
        self.level = per_world(1, lasting=True)

    def reset(self, which):
        self.worlds.reset(which=which)

    def step(self, actions):
        if self.change:
            self.change(self.held)
        before = self.x
        self.x = self.x + self.level
        return self.x - before, False

    def observe(self):
        return self.pair

    def promote(self, by):
        self.level += by
        return {"now": (self.level, by)}

    @property
    def double(self):
        return 2 * self.level


Counting.register("Counting-v0")


def vector(mode="vector_entry_point", **arguments):
    return contextlib.closing(gym.make_vec("Counting-v0", 2, mode, **arguments))


def rewards_of(envs):
    return envs.step(np.zeros((2, 2)))[1].tolist()


def test_an_assignment_leaves_the_old_array_alone():
    with vector() as envs:
        envs.reset(seed=0)
        assert [rewards_of(envs) for _ in range(3)] == [[1, 1]] * 3
        envs.reset(options={"reset_mask": np.array([True, False])})
        assert envs.get_attr("x") == (0, 3)


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
def test_any_vector_reaches_each_envs_own_values_and_methods(mode):
    with vector(mode) as envs:
        envs.set_attr("level", [3, 4])
        envs.reset(seed=0)
        assert rewards_of(envs) == [3, 4]
        assert envs.call("promote", by=10) == ({"now": (13, 10)}, {"now": (14, 10)})
        assert rewards_of(envs) == [13, 14]
        assert envs.get_attr("double") == (26, 28)
        envs.set_attr("pair", np.array([1, 2]))
        assert envs.step(np.zeros((2, 2)))[0].tolist() == [[1, 2], [1, 2]]
        envs.set_attr("pair", [5, 6])
        assert envs.step(np.zeros((2, 2)))[0].tolist() == [[5, 5], [6, 6]]
        assert envs.get_attr("held") == (None, None)


def test_a_fixed_attribute_cannot_be_set_from_outside():
    with vector() as envs, gym.make("Counting-v0") as env:
        for set_attr in (envs.set_attr, env.set_wrapper_attr):
            with pytest.raises(AttributeError, match="per_world"):
                set_attr("held", 3)
        with pytest.raises(ValueError, match="vector's reset"):
            envs.call("reset")
        with pytest.raises(AttributeError, match="use set_attr"):
            envs.level = 3
        with pytest.raises(ValueError, match="read-only"):
            env.unwrapped.pair[0] = 3
        env.unwrapped.note = "mine"
        with copy.deepcopy(env) as copied:
            assert copied.unwrapped.note == "mine"


def test_stable_baselines3_calls_a_method_for_some_envs_only():
    pytest.importorskip("stable_baselines3")
    from leakfree_envs.sb3 import BatchVecEnv

    with contextlib.closing(BatchVecEnv("Counting-v0", 3)) as envs:
        assert envs.env_method("promote", 5, indices=[0, 2]) == [{"now": (6, 5)}] * 2
        envs.env_method("set_wrapper_attr", "level", 9, indices=2)
        assert envs.get_attr("level") == [6, 1, 9]


@dataclasses.dataclass
class Gains:
    total: float = 0


class Wind:
    def __init__(self):
        self.phase, self.itself = np.zeros(100), self


HIDDEN_STATE = {
    "list": ([], lambda held: held.append(1)),
    "dict": ({"a": {"b": 0}}, lambda held: held["a"].update(b=1)),
    "set": (set(), lambda held: held.add(1)),
    "deque": (collections.deque(maxlen=2), lambda held: held.append(1)),
    "namespace": (types.SimpleNamespace(a=0), lambda held: setattr(held, "a", 1)),
    "dataclass": (Gains(), lambda held: setattr(held, "total", 1)),
    "own class": (Wind(), lambda held: held.phase.fill(1)),
    "space": (gym.spaces.Discrete(3), lambda held: held.sample()),
    "generator": (np.random.default_rng(0), lambda held: held.random()),
    "old generator": (np.random.RandomState(0), lambda held: held.rand()),
    "python's generator": (random.Random(0), lambda held: held.random()),
}


@pytest.mark.parametrize(("held", "change"), HIDDEN_STATE.values(), ids=HIDDEN_STATE)
def test_state_that_all_envs_would_share_is_refused(held, change):
    envs = WorldsVectorEnv(Counting, 2, held=copy.deepcopy(held), change=change)
    with contextlib.closing(envs):
        envs.reset(seed=0)
        rewards_of(envs)
        with pytest.raises(RuntimeError, match=r"held has changed.*per_world"):
            rewards_of(envs)


def test_state_is_found_in_a_class_of_another_file_and_in_the_tasks_class(tmp_path, monkeypatch):
    (tmp_path / "curricula.py").write_text("class Curriculum:\n    stage = 0")
    monkeypatch.syspath_prepend(tmp_path)
    curriculum = importlib.import_module("curricula").Curriculum()
    kind = type("Remembering", (Counting,), {"history": []})
    for name, change in {"held": vars(curriculum).update, "history": kind.history.append}.items():
        with WorldsEnv(kind, held=curriculum) as env:
            env.reset(seed=0)
            for _ in range(1100):
                env.step([0, 0])
            change({"stage": 1})
            with pytest.raises(RuntimeError, match=f"{name} has changed"):
                for _ in range(300):
                    env.step([0, 0])


@pytest.mark.parametrize(
    ("held", "cause"),
    [(itertools.cycle("ab"), "has an iterator"), ({"x": per_world(0)}, "not inside held")],
)
def test_what_can_only_be_state_is_refused_at_once(held, cause):
    with pytest.raises(TypeError, match=cause):
        WorldsEnv(Counting, held=held)


def test_a_librarys_own_caches_are_no_state():
    logger = logging.Logger("unused")
    with WorldsEnv(Counting, held=logger, change=lambda held: held.debug("a step")) as env:
        env.reset(seed=0)
        assert [env.step([0, 0])[1] for _ in range(3)] == [1, 1, 1]
        assert logger._cache


def test_a_snapshot_knows_its_arguments_in_another_process():
    held = "{'names': {'a', 'b', 'c'}, 'ground': np.arange(99), 'wind': Wind(), 'rule': len}"
    printed = run_python(f"""
        from tests.worlds.test_attributes import *
        with WorldsEnv(Counting, held={held}) as env:
            env.reset(seed=0), env.step([0, 0])
            print(env.clone_state().hex())
    """)
    held = eval(held)
    with WorldsEnv(Counting, held=held) as env:
        env.restore_state(bytes.fromhex(printed))
        assert env.x == 1
    held["ground"][50] = 0
    with WorldsEnv(Counting, held=held) as env, pytest.raises(ValueError, match="arguments"):
        env.restore_state(bytes.fromhex(printed))
