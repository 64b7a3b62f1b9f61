"""Long runs: a fast leak, and a storm of faults. Run with -s to see the figures."""

import collections
import contextlib
import itertools
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from leakfree_envs import Recycled, RecycledVectorEnv
from leakfree_envs.processes.memory import process_memory
from tests.processes import is_gone, wait_for
from tests.recycling.envs import MB, Walk, play
from tests.support import FLAT, ROOT, heap_in_use

pytestmark = pytest.mark.slow


def test_2000_episodes_that_each_lose_4_mb():
    this, twin, largest, workers, last_worker = psutil.Process(), Walk(), 0, 0, None
    marks = {}
    with Recycled(lambda: Walk(leak_per_reset=4 * MB), max_memory="200MB") as env:
        for number in range(2000):
            seed = None if number else 5
            assert play(env, seed) == play(twin, seed)
            worker = env.pid
            largest = max(largest, process_memory(worker).held)
            workers, last_worker = workers + (worker != last_worker), worker
            if number in (499, 1999):
                marks[number] = (heap_in_use(), this.memory_info().rss, this.num_fds())
    heap, rss, descriptors = (end - start for start, end in zip(*marks.values(), strict=True))
    print(f"\n{workers} workers, the largest {largest / MB:.1f} MB; over the last 1,500 episodes")
    print(f"the parent's heap grew by {heap / 1500:.1f} B an episode, its RSS by {rss} B in all")
    assert 190 * MB < largest <= 201 * MB
    assert workers >= 2000 * 4 / 200
    assert heap / 1500 < FLAT
    assert rss < 1 * MB
    assert descriptors <= 12  # two workers on their way out


def test_without_recycling_the_same_env_passes_the_budget():
    with Recycled(lambda: Walk(leak_per_reset=4 * MB), max_memory=None) as env:
        for _ in range(100):
            play(env)
        assert process_memory(env.pid).held > 400 * MB


PHASES = ("start-up", "reset", "step")
SIGNALS = (signal.SIGKILL, signal.SIGSEGV, signal.SIGSTOP)  # a stopped process is hung for good
PHASE_SECONDS = 0.004


class Victim(Walk):
    """Takes the fault that waits for a phase, and gets its signal at some moment in or after."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.work_through("start-up")

    def work_through(self, phase):
        with contextlib.suppress(FileNotFoundError):
            mine = Path(self.folder, phase).rename(Path(self.folder, f"taken-{os.getpid()}"))
            number, delay = mine.read_text().split()
            timer = threading.Timer(float(delay), os.kill, (os.getpid(), int(number)))
            timer.start()
            if float(delay) < PHASE_SECONDS:  # or on a busy machine it would slip into the next
                timer.join()
        time.sleep(PHASE_SECONDS)

    def reset(self, **kwargs):
        self.work_through("reset")
        observation, info = super().reset(**kwargs)
        return observation, {**info, "pid": os.getpid()}

    def step(self, action):
        self.work_through("step")
        *outcome, info = super().step(action)
        return *outcome, {**info, "pid": os.getpid()}


def faults(folder, count):
    """Set `count` faults, each once the last has cost a worker its life. Yields meanwhile."""
    chance = random.Random(0)
    kinds = list(itertools.islice(itertools.cycle(itertools.product(PHASES, SIGNALS)), count))
    chance.shuffle(kinds)
    for phase, number in kinds:
        (folder / "next").write_text(f"{int(number)} {chance.uniform(0, 1.2 * PHASE_SECONDS)}")
        (folder / "next").rename(folder / phase)
        while (folder / phase).exists():
            yield
        (taken,) = folder.glob("taken-*")
        while not is_gone(int(taken.name.removeprefix("taken-"))):
            yield
        taken.unlink()


class Ledger:
    """Checks that each episode runs to its end in one worker, or ends with a flag."""

    def __init__(self):
        self.outcomes = collections.Counter()
        self.victims = []

    def begin(self, observation, info):
        self.last, self.left, self.pid = observation.tolist(), info["steps"], info["pid"]

    def check(self, observation, reward, terminated, truncated, info):
        if "worker_failure" in info:
            assert (observation.tolist(), reward) == (self.last, 0)
            assert (terminated, truncated) == (False, True)
            self.outcomes["flagged"] += 1
            self.victims.append(self.pid)
            return
        self.last, self.left = observation.tolist(), self.left - 1
        assert (info["left"], info["pid"]) == (self.left, self.pid)
        assert (terminated or truncated) == (self.left == 0)
        self.outcomes["whole"] += self.left == 0


OPTIONS = {"max_episodes": 3, "step_timeout": 0.4, "reset_timeout": 1, "max_failures": 30}


def test_200_faults_at_random_moments(tmp_path, caplog):
    ledger = Ledger()
    with Recycled(lambda: Victim(tmp_path), **OPTIONS) as env:
        ledger.begin(*env.reset(seed=0))
        for _ in faults(tmp_path, 200):
            step = env.step(1)
            ledger.check(*step)
            if step[2] or step[3]:
                ledger.begin(*env.reset())
        wait_for(lambda: all(map(is_gone, ledger.victims)))
    moments = collections.Counter(message.split()[-1] for message in caplog.messages)
    causes = {cause: caplog.text.count(cause) for cause in ("SIGKILL", "SIGSEGV", "timed out")}
    print(f"\nepisodes: {dict(ledger.outcomes)}; workers lost: {dict(moments)}, by cause: {causes}")
    assert ledger.outcomes["flagged"] == moments["step"]
    moments["start-up"] += moments["waited"]  # a spare's, which struck just after it was ready
    assert all(moments[phase] >= 40 for phase in PHASES)
    assert all(count >= 40 for count in causes.values())


def test_faults_in_a_vector(tmp_path, caplog):
    ledgers, ended = [Ledger(), Ledger()], [False, False]

    def info_of(index, infos):
        keys = (key for key in infos if not key.startswith("_") and infos[f"_{key}"][index])
        return {key: infos[key][index] for key in keys}

    with contextlib.closing(RecycledVectorEnv([lambda: Victim(tmp_path)] * 2, **OPTIONS)) as envs:
        observations, infos = envs.reset(seed=0)
        for index, ledger in enumerate(ledgers):
            ledger.begin(observations[index], info_of(index, infos))
        for _ in faults(tmp_path, 36):
            *arrays, infos = envs.step([1, 1])
            for index, ledger in enumerate(ledgers):
                if ended[index]:
                    ledger.begin(arrays[0][index], info_of(index, infos))
                else:
                    ledger.check(*(array[index] for array in arrays), info_of(index, infos))
            ended = arrays[2] | arrays[3]
    flagged = sum(ledger.outcomes["flagged"] for ledger in ledgers)
    assert flagged == caplog.text.count("during step") >= 5


def benchmark(*arguments):
    """It fails if a result differs unflagged, or if anything is left behind."""
    command = [sys.executable, ROOT / "benchmarks" / "resuming.py", "faults", *arguments]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return {name: int(count) for name, count in re.findall(r"(\w+) (\d+)", finished.stdout)}


def test_200_kills_segfaults_and_hangs_change_no_result_of_a_run_that_resumes():
    counts = benchmark("--count=200", "--hangs")
    assert (counts["signals"], counts["flagged"]) == (200, 0)
    assert counts["resumes"] >= 100


def test_on_an_env_that_does_not_repeat_every_lost_episode_is_flagged():
    counts = benchmark("--count=20", "--noisy")
    assert counts["resumes"] == 0
    assert counts["flagged"] >= 10
