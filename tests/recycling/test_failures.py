"""Workers that crash, hang or swell."""

import signal

import numpy as np
import psutil
import pytest
from gymnasium.error import ResetNeeded

from leakfree_envs import Recycled
from leakfree_envs.recycling import WorkerError
from tests.processes import is_gone, wait_for
from tests.recycling.envs import Walk, WithHelpers, kill, play, strike, strike_once
from tests.recycling.interrupting import handling, once_waiting, signalling


@pytest.mark.parametrize(
    ("fault", "options", "cause"),
    [
        ("segfault", {}, "was killed by SIGSEGV"),
        ("kill", {}, "was killed by SIGKILL"),
        ("exit", {}, "exited with status 3"),
        ("hang", {"step_timeout": 1.5}, "timed out after 1.5 s"),
        ("swell", {"hard_memory_limit": "200MB"}, "passed the hard memory limit"),
    ],
)
def test_a_lost_worker_truncates_its_episode(caplog, fault, options, cause):
    with Recycled(WithHelpers, **options) as env:
        env.stride = 2.0
        first, _ = env.reset(seed=0)
        last, *_ = env.step(0)
        expected, pids = last.copy(), env.pids
        last[:] = 0  # the caller's to change
        env.arm(fault)
        observation, *rest = env.step(0)
        assert np.array_equal(observation, expected)
        assert rest == [0, False, True, {"worker_failure": f"the worker {cause} during step"}]
        assert [record.levelname for record in caplog.records] == ["WARNING"]
        assert cause in caplog.text
        with pytest.raises(ResetNeeded):
            env.step(0)
        wait_for(lambda: all(map(is_gone, pids)))

        twin = Walk()
        twin.stride = 2.0
        twin.reset(seed=0)
        episode = play(env)
        assert episode == play(twin)
        assert episode[0][0] != first.tolist()


@pytest.mark.parametrize("fault", ["segfault", "kill"])
def test_a_reset_that_crashes_gives_the_same_episode_in_a_new_worker(tmp_path, caplog, fault):
    twin = Walk()
    with Recycled(lambda: Walk(token=tmp_path / "token")) as env:
        for seed in (3, None, None):
            (tmp_path / "token").write_text(fault)
            assert play(env, seed) == play(twin, seed)
    assert caplog.text.count("during reset") == 3


def test_an_episode_that_always_crashes_its_reset_is_skipped():
    twin = Walk()
    play(twin, seed=0)
    poison = twin.reset()[0].tolist()

    class Allergic(Walk):
        def reset(self, **kwargs):
            observation, info = super().reset(**kwargs)
            strike("kill" if observation.tolist() == poison else None)
            return observation, info

    with Recycled(Allergic) as env:
        play(env, seed=0)
        assert env.reset()[0].tolist() != poison


@pytest.mark.parametrize(
    ("fault", "timeout", "cause"),
    [
        ("segfault", 60, "killed by SIGSEGV"),
        pytest.param("hang", 3, "timed out after 3 s", marks=pytest.mark.slow),
    ],
)
def test_a_start_that_fails_is_tried_again(tmp_path, caplog, fault, timeout, cause):
    (tmp_path / "token").write_text(fault)

    def factory():
        strike_once(tmp_path / "token")
        return Walk()

    with Recycled(factory, reset_timeout=timeout) as env:
        assert play(env, seed=0) == play(Walk(), seed=0)
    assert f"{cause} during start-up" in caplog.text


def test_a_crash_loop_raises_wherever_it_is():
    with pytest.raises(WorkerError, match=r"3 workers in a row.*SIGKILL during start-up"):
        Recycled(lambda: strike("kill"), max_failures=3)
    with Recycled(Walk, max_failures=3) as env:
        with pytest.raises(WorkerError, match=r"crash loop.*during reset"):
            env.reset(options={"fault": "kill"})
        for _ in range(5):  # crashes with progress between them are no loop
            env.reset(seed=0)
            env.step(0)
            env.arm("kill")
            assert env.step(0)[3]
        env.reset()
        env.arm("kill")
        env.step(0)
        env.reset()
        env.arm("kill")
        with pytest.raises(WorkerError, match=r"crash loop.*during step"):
            env.step(0)
        assert play(env, seed=0) == play(Walk(), seed=0)


def test_a_death_between_episodes_loses_nothing():
    twin = Walk()
    with Recycled(Walk) as env:
        for seed in (3, None, None):
            assert play(env, seed) == play(twin, seed)
            kill(env.pid)


def test_a_death_that_render_discovers_is_reported_by_the_next_step():
    with Recycled(lambda: Walk(render_mode="rgb_array")) as env:
        last, _ = env.reset(seed=0)
        kill(env.pid)
        assert env.render().shape == (48, 64, 3)
        observation, _, _, truncated, info = env.step(0)
        assert np.array_equal(observation, last)
        assert truncated
        assert "SIGKILL during access to 'render'" in info["worker_failure"]
        assert env.render().shape == (48, 64, 3)


@pytest.mark.slow
def test_the_keeper_the_launcher_and_the_spare_may_die_too():
    with Recycled(WithHelpers, max_episodes=2) as env:
        env.reset(seed=0)
        worker, child, daemon = env.pids
        kill(psutil.Process(worker).ppid())
        wait_for(lambda: is_gone(worker))
        assert "keeper" in env.step(0)[4]["worker_failure"]
        env.reset()
        wait_for(lambda: is_gone(child))
    assert is_gone(daemon)

    twin = Walk()
    with Recycled(Walk, max_episodes=2) as env:
        assert play(env, 0) == play(twin, 0)
        keeper = psutil.Process(env.pid).parent()
        launcher = keeper.parent()
        wait_for(lambda: len(launcher.children(recursive=True)) == 4)
        (spare,) = (each.children()[0] for each in launcher.children() if each != keeper)
        kill(spare.pid)
        kill(launcher.pid)
        for _ in range(5):
            assert play(env) == play(twin)
    wait_for(lambda: is_gone(keeper.pid))


def test_after_ctrl_c_in_a_step_no_stale_answer_is_taken_for_a_new_one(tmp_path):
    class Dawdling(Walk):
        def step(self, action):
            if action == 9:
                (tmp_path / "stepping").touch()
                wait_for((tmp_path / "interrupted").exists)
            return super().step(action)

    with Recycled(Dawdling) as env:
        env.reset(seed=0)
        with (
            handling(signal.SIGINT, signal.default_int_handler),
            once_waiting(tmp_path / "stepping", signalling(signal.SIGINT)),
            pytest.raises(KeyboardInterrupt),
        ):
            env.step(9)
        (tmp_path / "interrupted").touch()
        assert "interrupted" in env.step(0)[4]["worker_failure"]
        assert play(env, seed=1) == play(Walk(), seed=1)
