"""Python state that is the leak, or can't be copied, stays behind and is named once."""

import collections
import re
import sqlite3
import tracemalloc

import gymnasium as gym
import numpy as np
import psutil
import pytest

from leakfree_envs import Recycled
from leakfree_envs.processes.memory import process_memory
from tests.recycling.envs import MB, Walk, kill, leak, play

pytestmark = pytest.mark.slow

CACHE = {}


class Leaky(Walk):
    def __init__(self, where):
        super().__init__()
        self.where, self.history, self.episodes, self.scores = where, [], 0, [0.0] * 5000

    def reset(self, **kwargs):
        self.episodes += 1
        self.scores.append(1.0)
        if self.where == "list":
            self.history.append(np.ones(2 * MB, np.uint8))
        elif self.where == "global":
            CACHE[self.episodes] = b"x" * (2 * MB + self.episodes)
        elif self.where == "small objects":
            self.history += ({"step": [number]} for number in range(8000))
        else:
            leak(2 * MB)
        return super().reset(**kwargs)


@pytest.mark.parametrize(
    ("where", "name"),
    [
        ("list", "Leaky.history"),
        ("global", "CACHE"),
        ("native", None),
        ("small objects", "Leaky.history"),
    ],
)
def test_a_leak_stays_under_the_budget_and_the_rest_goes_on(where, name, caplog):
    def peak(budget):
        with Recycled(lambda: Leaky(where), budget) as env:
            sizes = [env.reset() and process_memory(env.pid).held for _ in range(70)]
            assert (env.episodes, len(env.scores)) == (70, 5070)
            return max(sizes), env.stats.recycles

    tracemalloc.start()
    try:
        size, recycles = peak(90 * MB)
        _, trainers_peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert size < 95 * MB
    assert 1 <= recycles <= 4
    assert trainers_peak < 10 * MB
    named = re.findall(r"(\S+) has grown to [\d.]+ MB", caplog.text)
    assert [each.endswith(name) for each in named] == ([True] if name else [])
    assert peak(None)[0] > 140 * MB


def test_large_data_that_is_no_leak_goes_on_through_replacements_and_crashes(caplog):
    class Large(Walk):
        def __init__(self):
            super().__init__()
            self.data_set, self.table = np.ones(4 * MB), np.zeros(MB)
            self.recent, self.frames, self.written = collections.deque(maxlen=3), [], 0

        def reset(self, **kwargs):
            self.written += len(self.frames)  # as a video is written at the next reset
            self.frames, self.window = [], self.data_set[self.written : self.written + 5]
            self.recent.append(np.full(MB, self.written, np.uint8))
            return super().reset(**kwargs)

        def step(self, action):
            self.frames.append(np.ones(12 * MB, np.uint8))
            self.table[self.written] += 1
            return super().step(action)

    def view(core):
        return core.written, core.table.sum(), [int(each[0]) for each in core.recent]

    plain = Large()
    with Recycled(Large, "220MB", max_episodes=2) as env:
        for seed in range(5):
            assert play(env, seed) == play(plain, seed)
            if seed == 2:
                kill(env.pid)
        assert env.run(view) == view(plain)
    assert "stays behind" not in caplog.text


def test_a_leak_in_a_dict_goes_without_its_neighbours(caplog):
    class Recording(gym.Wrapper):
        def __init__(self):
            super().__init__(gym.make("CartPole-v1"))
            self.log = {"frames": [], "resets": 0}

        def reset(self, **kwargs):
            self.log["frames"].append(np.ones(500_000))
            self.log["resets"] += 1
            return super().reset(**kwargs)[0], {"resets": self.log["resets"]}

    with Recycled(Recording, max_memory="100MB") as env:
        assert [env.reset()[1]["resets"] for _ in range(30)] == list(range(1, 31))
        assert env.stats.recycles > 0
    assert "Recording.log.frames has grown" in caplog.text


def test_a_queue_that_will_stop_growing_inside_the_budget_is_no_leak(caplog):
    class Recent(gym.Wrapper):
        def __init__(self):
            super().__init__(gym.make("CartPole-v1"))
            self.frames = collections.deque(maxlen=20)

        def reset(self, **kwargs):
            self.frames.append(np.ones(500_000))
            return super().reset(**kwargs)[0], {"frames": len(self.frames)}

    with Recycled(Recent, max_memory="150MB", max_episodes=22) as env:
        assert [env.reset()[1]["frames"] for _ in range(24)][-4:] == [20] * 4
    assert caplog.text == ""


def test_closing_lets_go_of_the_files_that_hold_large_data():
    def make():
        env = gym.make("CartPole-v1")
        env.unwrapped.table = np.zeros(1_000_000)
        return env

    before = psutil.Process().num_fds()
    with Recycled(make) as env:
        env.table[0] = 1
        env.reset()
    assert psutil.Process().num_fds() == before


def test_what_cannot_be_copied_is_named_when_the_env_is_made_and_only_then(caplog):
    class Odd(Walk):
        def __init__(self):
            super().__init__()
            self.levels = (self.np_random.random() for _ in iter(int, 1))
            self.scores = sqlite3.connect(":memory:")

        def reset(self, **kwargs):
            self.script = (number for number in range(9))
            return next(self.levels), {}

    with Recycled(Odd, max_episodes=1) as env:
        (warning,) = caplog.messages
        assert len({env.reset()[0] for _ in range(4)}) == 4
    assert caplog.messages == [warning]
    assert re.search("Odd.levels is a running generator.*Odd.scores.*save_state", warning)


def test_a_global_that_is_too_large_to_copy_is_named():
    CACHE["frames"] = np.ones(10 * MB)
    try:
        with pytest.raises(ValueError, match=r"each global that it uses: CACHE \(80 MB\)"):
            Recycled(lambda: Leaky("global"), "70MB")
    finally:
        CACHE.clear()
