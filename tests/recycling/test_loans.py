"""Values that the trainer gets from an env, or gives it, are what they are, and stay tied to it."""

import collections
import contextlib
import copy
import dataclasses
import heapq
import json
import os
import pickle
import threading

import numpy as np
import pytest

from leakfree_envs import Recycled, RecycledVectorEnv
from tests.recycling.envs import Walk, kill
from tests.support import FLAT, heap_per_op

CALLS = []


@dataclasses.dataclass
class Task:
    name: str
    weights: np.ndarray


class Engine:
    def __init__(self, env):
        self.env, self.lock, self.settings = env, threading.Lock(), {"gravity": 9.8}

    def process(self):
        return os.getpid()

    def __len__(self):
        return 2


class Tally:
    def add(self):
        CALLS.append(1)
        return len(CALLS)


class Rich(Walk):
    def __init__(self):
        super().__init__()
        self.config = {"sizes": [3, 1], "by name": collections.OrderedDict(a=1)}
        self.task = Task("reach", np.zeros(3))
        self.engine, self.tally, self.large = Engine(self), Tally(), np.zeros(1_000_000)

    def get_config(self):
        return self.config

    @property
    def front(self):
        return self.task.weights[:2]


def test_values_are_of_their_own_classes():
    with Recycled(Rich) as env:
        assert type(env.config) is dict
        assert json.dumps(env.config) == json.dumps(Rich().config)
        assert type(env.task) is Task
        assert dataclasses.asdict(pickle.loads(pickle.dumps(env.task)))["name"] == "reach"
        assert type(env.task.weights + 1) is np.ndarray
        config = env.config
        assert env.config is config is env.get_config()


def test_any_change_in_place_reaches_this_worker_and_the_next():
    def change(env):
        heapq.heapify(env.config["sizes"])
        env.get_config()["by name"]["b"] = {"new": [1]}
        np.copyto(env.task.weights, [1, 2, 3])
        env.task.weights += 1
        env.front[0] = 9
        env.large[5] = 5
        env.engine.settings["gravity"] = 1.6
        env.engine.mode = "fast"
        copy.deepcopy(env.config)["sizes"].clear()

    def view(core):
        engine = core.engine.settings, core.engine.mode
        return repr((core.config, core.task, core.large.sum(), engine))

    change(plain := Rich())
    with Recycled(Rich, max_episodes=1) as env:
        change(env)
        assert [env.reset() and env.run(view) for _ in range(2)] == [view(plain)] * 2


def test_a_value_that_is_held_follows_the_env_through_replacements_and_crashes():
    with Recycled(Rich, max_episodes=2) as env:
        env.reset(seed=0)
        position, given, sizes = env.position, {"level": 1}, env.config["sizes"]
        kill(env.pid)
        sizes.append(7)
        env.given = given
        assert env.step(0)[3]
        for level in range(4):
            env.reset()
            given["level"] = level
            env.run(lambda core: core.config["sizes"].append(core.given["level"]))
        assert sizes == [3, 1, 7, 0, 1, 2, 3]
        position = env.position
        assert np.array_equal(env.step(0)[0], position)


def test_an_object_that_cannot_leave_is_used_where_it_is():
    with Recycled(Rich, max_episodes=1) as env:
        engine = env.engine
        for count in (1, 2):
            env.reset()
            assert isinstance(engine, Engine)
            assert (engine.process(), len(engine), env.tally.add()) == (env.pid, 2, count)
        with pytest.raises(AttributeError, match="absent"):
            _ = engine.absent
        with pytest.raises(TypeError, match="pickle"):
            copy.deepcopy(engine)
    assert CALLS == []


def test_a_vector_lends_what_it_gets_and_copies_what_it_sets():
    with contextlib.closing(RecycledVectorEnv([Rich] * 2, prewarm=False)) as envs:
        envs.set_attr("config", shared := {"x": 0})
        envs.get_attr("config")[1]["x"] = 1
        assert envs.call("run", lambda core: core.config["x"]) == (0, 1)
        assert shared == {"x": 0}


def test_spaces_follow_the_env():
    class Growing(Walk):
        def reset(self, **kwargs):
            self.action_space = type(self.action_space)(self.action_space.n + 1)
            return self.observation_space.sample(), {"fps": self.metadata["render_fps"]}

    with Recycled(Growing, max_episodes=1) as env:
        env.metadata["render_fps"], starts = 3, []
        for size in (4, 5):
            env.observation_space.seed(0)
            observation, info = env.reset()
            starts.append(observation.tolist())
            assert (env.action_space.n, info) == (size, {"fps": 3})
        assert starts[0] == starts[1]


@pytest.mark.slow
def test_loans_that_are_let_go_cost_the_trainer_nothing():
    kept = []
    with Recycled(Rich, prewarm=False) as env:
        assert heap_per_op(lambda: (env.reset(), env.position, env.config)) < FLAT
        assert heap_per_op(lambda: (env.reset(), kept.append(env.position))) > 2 * FLAT
