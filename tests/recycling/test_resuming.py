"""With resume=True, a lost worker's episode goes on in another: the same episode, or flagged."""

import contextlib
import os
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from leakfree_envs import Recycled, RecycledVectorEnv
from leakfree_envs.recycling import RecyclingStats, WorkerError, journal
from tests.recycling.envs import Echo, Walk, kill, play, strike, strike_once

pytestmark = pytest.mark.ci


class Long(Walk):
    def reset(self, **kwargs):
        result = super().reset(**kwargs)
        self.steps_left = 6
        return result

    def step(self, action):
        if self.token:
            strike_once(f"{self.token}-{self.steps_left}")
        return super().step(action)

    def push(self, distance):
        self.position += self.stride * distance

    def choose(self, level):
        self.level = level


def assert_same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), (ours, theirs)


def test_a_kill_before_any_call_changes_nothing(caplog):
    calls = [
        lambda env: env.reset(seed=0),
        lambda env: env.step(0),
        lambda env: setattr(env, "stride", 3.0),
        lambda env: env.push(2),
        lambda env: setattr(env, "stride", 5.0),
        lambda env: env.np_random.random(),
        lambda env: env.step(2),
        lambda env: env.render(),
        lambda env: env.choose(0),
        lambda env: env.reset(),  # cuts the episode short
        lambda env: [env.step(2) for _ in range(6)],
        lambda env: env.position,
        lambda env: env.choose(7),
        lambda env: env.reset(),
        lambda env: env.step(0),
    ]
    plain = Long()
    with Recycled(Long, resume=True) as env:
        for call in calls:
            kill(env.pid)
            assert_same(call(env), call(plain))
        stats = env.stats
    assert stats == RecyclingStats(16, 0, 15, 11, stats.memory)
    assert [record.levelname for record in caplog.records] == ["WARNING"] * 15


@pytest.mark.slow
def test_a_first_episode_with_no_seed_is_resumed_and_a_hang_too(tmp_path):
    with Recycled(lambda: Long(token=tmp_path / "at"), resume=True, step_timeout=1.5) as env:
        (tmp_path / "at-3").write_text("hang")
        assert [info for *_, info in play(env)[1:]] == [{"left": n} for n in range(5, -1, -1)]
        assert env.stats.resumes == 1


@pytest.mark.slow
def test_a_worker_may_be_lost_in_the_replay_too(tmp_path, caplog):
    plain = Long()
    with Recycled(lambda: Long(token=tmp_path / "at"), resume=True) as env:
        for each in (env, plain):
            each.reset(seed=0)
            each.step(0)
        (tmp_path / "at-6").write_text("segfault")
        kill(env.pid)
        assert_same(env.step(1), plain.step(1))
    assert "SIGSEGV during replay" in caplog.text


def test_a_step_that_kills_again_ends_the_episode_and_the_run_goes_on():
    with Recycled(Long, resume=True) as env:
        first, _ = env.reset(seed=0)
        env.arm("kill")
        observation, reward, terminated, truncated, info = env.step(0)
        assert_same((observation, reward, terminated, truncated), (first, 0.0, False, True))
        assert "a second worker was lost at the same point" in info["worker_failure"]
        assert (env.stats.failures, env.stats.resumes) == (2, 0)
        assert env.reset()[0].tolist() != first.tolist()
        kill(env.pid)
        assert "worker_failure" not in env.step(0)[4]


class Fickle(gym.Env):
    """One part of what it gives at one step depends on the process."""

    observation_space = action_space = gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        self.part, self.when, self.steps = options["part"], options["when"], 0
        return self.step(0)[0], {}

    def step(self, action):
        odd, self.steps = self.steps == self.when, self.steps + 1
        values = dict.fromkeys(["pixel", "image", "vector", "number", "reward", "info"], 0)
        values[self.part] = os.getpid() * odd
        image = np.full(5000, values["image"], np.int32)
        image[1] += values["pixel"]
        vector = np.array([values["vector"], np.nan])
        observation = {"image": image, "rest": (vector, values["number"])}
        return observation, float(values["reward"]), False, False, {"pid": values["info"]}

    pid = property(lambda _: os.getpid())


def test_an_episode_that_does_not_repeat_is_flagged():
    cases = [("pixel", 2), ("image", 1), ("vector", 1), ("number", 0), ("reward", 1), ("info", 1)]
    with Recycled(Fickle, resume=True) as env:
        for part, when in cases:
            env.reset(options={"part": part, "when": when})
            env.step(0)
            env.step(0)
            kill(env.pid)
            *_, truncated, info = env.step(0)
            assert truncated == (part != "info"), part
            assert not truncated or "can't be resumed: the replay" in info["worker_failure"]


def test_an_image_that_differed_earlier_in_the_episode_is_flagged():
    class Camera(Fickle):
        def step(self, action):
            observation, *rest = super().step(action)
            return observation["image"], *rest

    with Recycled(Camera, resume=True) as env:
        for part in ("info", "image"):
            env.reset(options={"part": part, "when": 1})
            env.step(0)
            env.step(0)
            kill(env.pid)
            assert env.step(0)[3] == (part == "image")


@pytest.mark.slow
def test_actions_are_replayed_as_they_were_when_they_were_taken():
    with Recycled(lambda: Echo(gym.spaces.Discrete(1)), resume=True) as env:
        env.reset(seed=0)
        action = np.zeros(5000)
        for _ in range(3):
            action += 1
            env.step(action)
        env.process = os.getpid
        kill(env.process())
        assert env.step(action)[0][0] == 3
        assert env.stats.resumes == 1


@pytest.mark.slow
def test_the_record_is_bounded_and_only_the_episode_that_passes_the_bound_is_lost(monkeypatch):
    monkeypatch.setattr(journal, "LARGEST", 300_000)
    with Recycled(lambda: Echo(gym.spaces.Discrete(1)), resume=True) as env:
        env.process = os.getpid
        env.reset(seed=0)
        tracemalloc.start()
        try:
            for _ in range(2500):
                env.step(0)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert 200_000 < peak < 330_000
        kill(env.process())
        assert "the record of its actions passed 300 KB" in env.step(0)[4]["worker_failure"]
        env.reset(seed=0)
        env.step(np.zeros(300_000))
        env.reset(seed=0)
        kill(env.process())
        assert "worker_failure" not in env.step(0)[4]


@pytest.mark.slow
@pytest.mark.parametrize("resume", [False, True])
def test_a_method_that_kills_its_worker_is_run_only_once_more(tmp_path, resume):
    def fatal(core):
        (tmp_path / str(os.getpid())).touch()
        strike("kill")

    with Recycled(Walk, resume=resume) as env:
        env.reset(seed=0)
        with pytest.raises(WorkerError, match="two workers were lost in 'run'"):
            env.run(fatal)
        assert len(os.listdir(tmp_path)) == 2
        assert "worker_failure" in env.step(0)[4]


def test_a_vector_resumes_and_counts():
    plain = gym.vector.SyncVectorEnv([Walk] * 2)
    with contextlib.closing(RecycledVectorEnv([Walk] * 2, resume=True, max_episodes=2)) as envs:
        assert_same(envs.reset(seed=0), plain.reset(seed=0))
        for step in range(24):
            if step % 4 == 0:
                kill(envs.get_attr("pid")[step // 4 % 2])
            assert_same(envs.step([0, 2]), plain.step([0, 2]))
        stats = envs.stats
    assert stats.failures >= 5
    assert stats.resumes >= 3
    assert stats.recycles >= 1
    assert stats.workers_started == 2 + stats.failures + stats.recycles
    assert stats.memory > 2_000_000
    assert envs.stats.memory == 0
