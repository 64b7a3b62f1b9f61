"""When a worker is replaced, and what its successor inherits."""

import collections
import fcntl
import functools
import itertools
import logging
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from leakfree_envs import Recycled
from leakfree_envs.processes import tree
from leakfree_envs.processes.gpu import GpuMemory
from leakfree_envs.processes.memory import process_memory
from leakfree_envs.recycling import settings
from tests.processes import is_gone, wait_for
from tests.recycling.envs import MB, Walk, episodes, play, strike, workers_by_episode


def lifetimes(pids):
    return [len(list(run)) for _, run in itertools.groupby(pids)]


def test_a_leak_stays_in_its_budget_and_episodes_are_unchanged(caplog):
    caplog.set_level(logging.INFO, "leakfree_envs")
    with Recycled(Walk) as env:
        env.reset()
        budget = process_memory(env.pid).held + 60 * MB
    plain, sizes, workers = Walk(), [], set()
    with Recycled(lambda: Walk(leak_per_reset=4 * MB), max_memory=budget) as env:
        for number in range(80):
            seed = None if number else 5
            assert play(env, seed) == play(plain, seed)
            workers.add(env.pid)
            sizes.append(process_memory(env.pid).held)
    # Its part of the pages that it shares with the launcher varies as other workers come and go.
    assert budget - 12 * MB < max(sizes) < budget + 4 * MB
    assert 4 <= len(workers) <= 9
    assert "replacing the worker, as it uses" in caplog.text


def test_an_env_that_does_not_leak_keeps_its_worker():
    with Recycled(Walk, max_memory="120MB") as env:
        assert len(set(workers_by_episode(env, 200))) == 1


def test_max_episodes_is_a_budget_and_old_workers_end():
    with Recycled(Walk, max_memory=None, max_episodes=3) as env:
        pids = workers_by_episode(env, 9)
        wait_for(lambda: is_gone(pids[0]) and is_gone(pids[3]))
    assert lifetimes(pids) == [3, 3, 3]


def test_envs_made_together_are_not_replaced_together():
    with Recycled(Walk, max_episodes=10) as one, Recycled(Walk, max_episodes=10) as other:
        first, second = (lifetimes(workers_by_episode(env, 21)) for env in (one, other))
    assert first[0] != second[0]
    assert first[1] == second[1] == 10


def start_a_big_child(core):
    code = "import sys; data = b'x' * 100_000_000; print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    core.child = subprocess.Popen([sys.executable, "-S", "-c", code], **pipes)
    core.child.stdout.readline()
    return core.child.pid


def test_the_workers_children_count_and_an_episode_is_never_cut():
    with Recycled(Walk, max_memory="90MB") as env:
        _, info = env.reset(seed=0)
        worker, child = env.pid, env.run(start_a_big_child)
        for _ in range(info["steps"]):
            assert "worker_failure" not in env.step(0)[4]
        assert env.pid == worker
        wait_for(lambda: env.reset() and env.pid != worker)
        wait_for(lambda: is_gone(child))


def test_reading_a_mapped_file_is_not_held_against_a_worker(on_disk):
    def read_through(core):
        with open(on_disk / "data set", "w+b") as file:
            file.truncate(150 * MB)
            core.data = np.memmap(file, mode="r")
        return core.data[::4096].sum()

    with Recycled(Walk, max_memory="100MB", hard_memory_limit="100MB") as env:
        env.reset()
        worker = env.pid
        env.run(read_through)
        assert psutil.Process(worker).memory_info().rss > 150 * MB
        env.run(lambda core: time.sleep(0.2))  # several of the keeper's looks
        env.reset()
        assert env.pid == worker


@pytest.mark.slow
@pytest.mark.parametrize("whole_device", [False, True])
def test_gpu_memory_is_a_budget(monkeypatch, caplog, whole_device):
    """CI has no GPU, so the readings are made up: each episode of a worker takes 100 MB."""
    episodes_of = collections.Counter()

    def reading(pids):
        others = 5000 * MB if whole_device else 0
        return GpuMemory(others + 100 * MB * sum(episodes_of[pid] for pid in pids), whole_device)

    for module in (settings, tree):
        monkeypatch.setattr(module, "gpu_memory", reading)
    with Recycled(Walk, max_gpu_memory="450MB") as env:
        for _ in range(10):
            env.reset()
            episodes_of[env.pid] += 1
    assert list(episodes_of.values()) == [4, 4, 2]
    assert caplog.text.count("what the whole device gains") == whole_device


def test_a_gpu_budget_that_cannot_be_kept_is_refused(monkeypatch):
    monkeypatch.setattr(settings, "gpu_memory", lambda pids: None)
    with pytest.raises(ValueError, match="max_gpu_memory needs an NVIDIA GPU"):
        Recycled(Walk, max_gpu_memory="1GB")


def test_a_simulator_that_starts_too_large_in_its_first_reset_is_reported():
    env = Recycled(lambda: Walk(leak_per_reset=100 * MB), max_memory="90MB")
    with env, pytest.raises(ValueError, match=r"already uses .* after its first reset"):
        env.reset()


class Curriculum(Walk):
    def reset(self, **kwargs):
        self.level += 1
        return super().reset(**kwargs)


def test_attributes_carry_over_with_the_value_they_have_come_to():
    twin = Curriculum()
    with Recycled(Curriculum, max_episodes=2) as env:
        for each in (env, twin):
            each.stride, each.level, each.table = 3.0, 10, np.zeros(100_000)
        env.run(lambda core: core.table.fill(2))
        assert episodes(env, 7) == episodes(twin, 7)
        assert (env.level, env.table.sum()) == (17, 200_000)


def test_hooks_carry_what_python_cannot_see():
    class Hidden(Walk):
        level = property(lambda _: int(os.getenv("LEVEL", "0")), lambda *_: None)

        def reset(self, **kwargs):
            os.environ["LEVEL"] = str(self.level + 1)
            return super().reset(**kwargs)

    hooks = {
        "save_state": lambda env: env.level,
        "load_state": lambda env, level: os.environ.update(LEVEL=str(level)),
    }
    for given in ({}, hooks):
        with Recycled(Hidden, max_episodes=2, **given) as env:
            assert (episodes(env, 7) == episodes(Curriculum(), 7)) == bool(given)


def test_a_hook_that_adds_to_a_new_env_adds_nothing_twice():
    def load_state(env, level):
        env.level += level

    hooks = {"save_state": lambda env: env.level, "load_state": load_state}
    with Recycled(Curriculum, max_episodes=2, **hooks) as env:
        assert episodes(env, 7) == episodes(Curriculum(), 7)


def test_hooks_run_after_each_call():
    expected = episodes(Curriculum(), 7)
    hooks = {
        "save_state": lambda env: env.level,
        "load_state": lambda env, level: setattr(env, "level", level),
    }
    with Recycled(Curriculum, max_episodes=2, **hooks) as env:
        assert episodes(env, 7) == expected
        env.reset()
        env.run(lambda core: setattr(core, "level", 50))
        env.arm("kill")
        env.step(0)
        env.reset()
        assert env.level == 51


def test_a_hook_that_raises_reaches_the_caller_and_no_state_is_lost(tmp_path):
    def load_state(env, level):
        env.level = level + int((tmp_path / "offset").read_text())

    with Recycled(
        Curriculum, max_episodes=1, save_state=lambda env: env.level, load_state=load_state
    ) as env:
        env.reset()
        with pytest.raises(FileNotFoundError):
            env.reset()
        (tmp_path / "offset").write_text("0")
        env.reset()
        assert env.level == 2


def test_episodes_that_are_cut_short_keep_the_stream():
    def first_steps(env):
        env.reset(seed=0)
        return [(env.step(0)[1], env.reset()[1]) for _ in range(6)]

    with Recycled(Walk, max_episodes=2) as env:
        assert first_steps(env) == first_steps(Walk())


def test_global_generators_go_on_where_they_were_and_differ_between_envs():
    def draw(core):
        return random.random(), np.random.random()

    with Recycled(Walk, max_episodes=1) as env:
        env.reset()
        env.run(lambda core: (random.seed(1), np.random.seed(1)))
        env.reset()
        assert env.run(draw) == (random.Random(1).random(), np.random.RandomState(1).rand())
        after_crashes = []
        for _ in range(2):
            os.kill(env.pid, 9)
            after_crashes.extend(env.run(draw))
        assert len(set(after_crashes)) == 4


def signing_in(folder):
    (folder / str(os.getpid())).touch()
    return Walk()


def test_the_spare_is_made_before_it_is_needed(tmp_path):
    with Recycled(functools.partial(signing_in, tmp_path), max_episodes=1) as env:
        env.reset()
        for count in (2, 3):
            wait_for(lambda count=count: len(os.listdir(tmp_path)) == count)
            made, old = set(map(int, os.listdir(tmp_path))), env.pid
            env.reset()
            assert env.pid in made - {old}


def test_a_spare_that_dies_while_it_waits_is_made_again_before_it_is_needed(tmp_path, caplog):
    with Recycled(functools.partial(signing_in, tmp_path), max_memory=None) as env:
        env.reset()
        worker = env.pid
        wait_for(lambda: len(os.listdir(tmp_path)) == 2)
        (spare,) = set(map(int, os.listdir(tmp_path))) - {worker}
        wait_for(lambda: psutil.Process(spare).status() == psutil.STATUS_SLEEPING)  # it's ready
        os.kill(spare, signal.SIGKILL)
        wait_for(lambda: env.reset() and len(os.listdir(tmp_path)) == 3, seconds=30)
        assert env.pid == worker
    assert "the spare was killed by SIGKILL while it waited" in caplog.text


def test_a_spare_that_crashes_beside_the_worker_is_not_started_again_at_every_reset(tmp_path):
    def factory():
        env = signing_in(tmp_path)
        strike("kill" if len(os.listdir(tmp_path)) > 1 else None)
        return env

    with Recycled(factory, max_memory=None) as env:
        launcher = psutil.Process(env.pid).parent().parent()
        wait_for(lambda: len(os.listdir(tmp_path)) == 2 and len(launcher.children()) == 1)
        episodes(env, 20)
    assert len(os.listdir(tmp_path)) == 2


def with_licence(path):
    env = Walk()
    env.licence = open(path, "w")  # noqa: SIM115
    fcntl.flock(env.licence, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return env


def test_without_prewarm_two_simulators_never_overlap(tmp_path, caplog):
    factory = functools.partial(with_licence, tmp_path / "licence")
    with Recycled(factory, max_episodes=1, prewarm=False) as env:
        assert episodes(env, 5) == episodes(Walk(), 5)
        env.reset()
        env.arm("kill")
        env.step(0)
        env.reset()
    assert "spare" not in caplog.text


def test_a_spare_that_cannot_start_is_made_again_alone(tmp_path, caplog):
    def factory():
        try:
            return with_licence(tmp_path / "licence")
        except OSError:
            (tmp_path / "refused").touch()
            raise

    with Recycled(factory, max_episodes=1) as env:
        wait_for((tmp_path / "refused").exists)
        assert episodes(env, 2) == episodes(Walk(), 2)
    assert "pass prewarm=False" in caplog.text
