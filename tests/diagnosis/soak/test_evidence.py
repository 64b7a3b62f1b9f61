"""What a pass needs, and how long a run with no duration goes on, on real targets."""

import collections
import dataclasses
import math
import os
import platform
import random
import subprocess
import sys
import threading
import time

import pytest

from leakfree_envs.diagnosis.soak import findings, sampler
from leakfree_envs.diagnosis.soak.client import Client
from leakfree_envs.diagnosis.soak.driver import Driver
from leakfree_envs.diagnosis.soak.plan import Run, Settings, jobs_for
from leakfree_envs.diagnosis.soak.runner import Soak
from tests.diagnosis.soak import generated
from tests.diagnosis.soak.specimens import Plain
from tests.diagnosis.soak.test_runner import run

pytestmark = pytest.mark.ci


class Strikes(Plain):
    """Loses `size` bytes once in `period` steps: on the dot, or by chance."""

    def __init__(self, leak, size, period, by_chance=False, episode_steps=20):
        super().__init__(leak)
        self.size, self.period, self.episode_steps = size, period, episode_steps
        self.count, self.rng = 0, random.Random(0) if by_chance else None

    def on_step(self):
        self.count += 1
        if (self.rng.randrange(self.period) if self.rng else self.count % self.period) == 0:
            self.allocate(self.size)


@pytest.mark.parametrize(
    "strikes",
    [{"size": 20_000_000, "period": 5000}, {"size": 3000, "period": 400, "by_chance": True}],
    ids=["large and rare", "small, on a rare action"],
)
def test_growth_that_was_measured_does_not_pass(strikes):
    leak, twin = (run(Strikes, "step", {"leak": k, **strikes}, max_ops=9000)[0] for k in (1, 0))
    assert (leak.passed, twin.verdict) == (False, "flat")
    assert twin.detectable_every < 9000 / 6


def test_old_scenes_that_seldom_become_garbage_do_not_pass():
    class Rebuilds(Strikes):
        def allocate(self, size):
            self.leak or getattr(self, "scene", []).clear()
            self.scene = [b"x" * size]
            self.scene.append(self.scene)

    strikes = {"size": 20_000_000, "period": 3000}
    leak, twin = (run(Rebuilds, "step", {"leak": k, **strikes}, max_ops=14_000)[0] for k in (1, 0))
    assert (leak.passed, leak.meter, twin.passed) == (False, "garbage", True)


def test_one_episode_is_no_evidence():
    kwargs = {"leak": True, "size": 1_000_000, "period": 1000, "episode_steps": 1000}
    (result,) = run(Strikes, "step", kwargs, max_ops=900)
    assert (result.verdict, result.rule) == ("inconclusive", "few_episodes")


def test_a_cache_of_levels_is_in_doubt_until_it_is_full():
    class Levels(Plain):
        levels, rng = {}, random.Random(0)

        def on_reset(self, seed):
            self.levels.setdefault(self.rng.randrange(200), b"x" * 100_000)

    filling, full = (run(Levels, "step", max_ops=ops)[0] for ops in (6000, 200_000))
    assert (filling.verdict, full.verdict) == ("inconclusive", "bounded")


class Timed(Plain):
    """Keeps `size` bytes every `seconds`, and the last `most` of them."""

    def __init__(self, size, seconds, most=None):
        super().__init__()
        self.size, self.seconds, self.kept = size, seconds, collections.deque(maxlen=most)
        self.due = time.monotonic() + seconds

    def on_step(self):
        time.sleep(0.0005)
        while time.monotonic() > self.due:
            self.due += self.seconds
            self.kept.append(b"x" * self.size)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kwargs", "verdict", "least", "most"),
    [
        ({"size": 0, "seconds": math.inf}, "flat", 4, 12),
        ({"size": 10_000, "seconds": 0.01}, "leak", 6, 30),
        ({"size": 10_000, "seconds": 0.01, "most": 450}, "bounded", 6, 45),
        ({"size": 3000, "seconds": 1.5}, "leak", 12, 45),
        ({"size": 5_000_000, "seconds": 2}, "leak", 12, 45),
    ],
    ids=["flat", "steady", "a ring that fills late", "small steps", "large and rare"],
)
def test_a_run_goes_on_until_its_answer_is_stable(monkeypatch, kwargs, verdict, least, most):
    for module in (findings, sampler):  # all is five times as short as by default
        monkeypatch.setattr(module, "LONG_SECONDS", 12)
    settings = dataclasses.replace(Settings.lasting(None), duration=4, overtime=40)
    (result,) = Soak(jobs_for(Timed, settings, "step", kwargs)).run()
    assert result.verdict == verdict, result.message
    assert least <= result.seconds < most


def test_a_timed_run_takes_its_overtime_to_see_whether_small_steps_go_on():
    kwargs = {"size": 3000, "seconds": 0.6}
    (result,) = Soak(jobs_for(Timed, Settings(2, overtime=3), "step", kwargs)).run()
    assert not result.passed


@pytest.mark.parametrize(
    "seed", [pytest.param(s, marks=[pytest.mark.slow] * (s > 1)) for s in range(16)]
)
def test_a_generated_target_is_never_misjudged(seed):
    class Hurried(generated.Generated):
        def __init__(self):
            super().__init__(seed)
            self.design = dataclasses.replace(self.design, op_seconds=0)

    plan = generated.design(seed)
    (result,) = run(Hurried, plan.scenario, max_ops=round(40 / plan.op_seconds))
    assert not (result.passed if plan.leaks else result.verdict == "leak"), (plan, result.message)


def test_new_scenes_are_played_though_episodes_outlast_the_wait_between_samples():
    class Remembers(Plain):
        episode_steps, scenes = 200, set()

        def on_reset(self, seed):
            if (scene := int(self.np_random.integers(2**62))) not in self.scenes:
                self.scenes.add(scene if self.leak else None)
                self.allocate(100_000)

    leak, twin = (run(Remembers, "step", {"leak": k}, max_ops=12_000)[0] for k in (1, 0))
    assert twin.verdict == "flat"
    assert not leak.passed
    # One episode in two, where the plain loop alone has one in five.
    assert leak.samples["heap"][-1] - leak.samples["heap"][0] > 100_000 * 60 * 0.45


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of waits for a processor")
def test_time_spent_waiting_for_a_processor_is_no_evidence():
    class Crowded(Plain):
        def __init__(self, rivals):
            super().__init__()
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
            for _ in range(rivals):
                subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"])

        def on_step(self):
            due = time.thread_time() + 0.01
            while time.thread_time() < due:
                pass

    (job,) = jobs_for(Crowded, Settings(math.inf, max_ops=40), "step", {"rivals": 3})
    with Client(60, threading.Event()) as worker:
        driver = Driver(job, worker, measured := Run())
        driver.start()
        while measured.ops < 40:
            driver.batch(1, 40 - measured.ops, align=False, seeded=False)
    assert 0.35 < measured.worked < measured.running_seconds / 2


def test_the_young_garbage_of_a_long_episode_is_not_taken_for_its_scene():
    class Young(Plain):
        episode_steps = 100

        def on_step(self):
            cycle = [b"x" * (100_000 + self.steps)]
            cycle.append(cycle)

    uncollected, collected = (run(Young, "step", max_ops=ops)[0] for ops in (1500, 8000))
    assert (uncollected.rule, collected.passed) == ("short_plain_loop", True)


HOLES = """
import sys
loaded = [b"x" * 8000 for _ in range(5000)][99::100]
for line in sys.stdin:
    loaded[len(loaded) if int(line) else 50 :] = [b"x" * 8000]
    print(flush=True)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it reads glibc's heap")
def test_a_child_that_leaks_into_memory_that_it_had_freed_is_caught():
    class Worker(Plain):
        def __init__(self, leak):
            super().__init__(leak)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.child = subprocess.Popen([sys.executable, "-S", "-c", HOLES], **pipes)

        def on_reset(self, seed):
            print(int(self.leak), file=self.child.stdin, flush=True)
            self.child.stdout.readline()

    leak, twin = (run(Worker, "reset", {"leak": k}, max_ops=2000)[0] for k in (1, 0))
    assert (leak.rule, leak.bytes_per_op) == ("refilling", pytest.approx(8050, rel=0.05))
    assert "only fills memory that it had freed" in leak.message
    assert twin.verdict == "flat"
    assert twin.detectable_per_op > 40e6 / 2000
