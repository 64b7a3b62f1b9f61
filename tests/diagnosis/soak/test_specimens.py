"""The whole soak, on real leaks, their clean twins and the look-alikes."""

import math
import os
import resource
import subprocess
import sys
import tempfile

import gymnasium as gym
import psutil
import pytest

from leakfree_envs import soak
from leakfree_envs.diagnosis.soak.plan import Settings, jobs_for
from leakfree_envs.diagnosis.soak.runner import Soak
from tests.diagnosis.soak import outside, simulators, specimens
from tests.diagnosis.soak.cases import LEAKS, LOOK_ALIKES, SHORTEST, SPECIMEN_LEAKS, TWINS
from tests.processes import names_below
from tests.support import heap_per_op
from tests.test_allocators import preloading

IN_CI = ("Malloc", "Descriptors", "Curriculum", "OldScenes", "Sawtooth", "LazyZeros")
OF_OBJECTS = (specimens.PythonObjects, specimens.SceneCache)


def cases(listed):
    return [
        pytest.param(case, id=case.name, marks=pytest.mark.ci if in_ci else pytest.mark.slow)
        for case in listed
        for in_ci in [case.env.__name__ in IN_CI]
    ]


def soaked(target, scenario, seconds=SHORTEST, **options):
    """The result of one soak, of twice the `seconds` that a quiet machine needs."""
    (result,) = soak(target, scenarios=scenario, duration=2 * seconds, **options)
    return result


@pytest.mark.parametrize("case", cases(c for c in LEAKS if c.env is not specimens.Intermittent))
def test_a_leak_is_caught_and_sized_by_the_right_meter(case):
    result = soaked(case.env, case.scenario, case.seconds, kwargs=case.kwargs)
    assert result.verdict == "leak", str(result)
    assert result.meter in case.meter.split(" or "), str(result)
    size, unused = result.bytes_per_op, result.count_per_op
    if case.meter.endswith(("descriptors", "threads", "processes")) or "Clients" in case.name:
        size, unused = unused, size
    assert unused is None
    exact = case in SPECIMEN_LEAKS and case.env is not specimens.SceneCache
    if case.per_op:
        assert size == pytest.approx(case.per_op, rel=0.1 if exact else 0.4)
    if case in SPECIMEN_LEAKS and case.env not in OF_OBJECTS:
        assert "Python objects" not in result.evidence.partition(":")[0]
    assert ("ReclaimMemory" in result.evidence) == (case.meter in ("garbage", "freed"))
    assert "sleep" not in names_below(psutil.Process())


@pytest.mark.slow
@pytest.mark.parametrize("env", OF_OBJECTS)
def test_a_leak_of_python_objects_is_named_so(env):
    # By count, since a busy machine may not get to the few hundred objects that this takes.
    settings = Settings(duration=math.inf, max_ops=20_000)
    (result,) = Soak(jobs_for(env, settings, "reset", {"leak": True})).run()
    assert (result.verdict, result.resource) == ("leak", "the heap and its Python objects")


@pytest.mark.slow
def test_a_leak_that_strikes_at_random_is_caught_and_sized():
    # By count, not time: a busy machine would fit in too few strikes to average out.
    settings = Settings(duration=math.inf, max_ops=1_500_000)
    (result,) = Soak(jobs_for(specimens.Intermittent, settings, "reset", {"leak": True})).run()
    assert (result.verdict, result.meter, result.resource) == ("leak", "heap", "the malloc heap")
    assert result.bytes_per_op == pytest.approx(100, rel=0.4)


@pytest.mark.parametrize("case", cases(TWINS + LOOK_ALIKES))
def test_a_clean_environment_is_cleared(case):
    result = soaked(case.env, case.scenario, case.seconds)
    assert result.verdict in case.verdicts, str(result)


@pytest.mark.slow
def test_a_fixed_cycle_of_seeds_tells_a_cache_from_a_leak():
    result = soaked(specimens.SceneCache, "reset", kwargs={"leak": True}, seeds=8)
    assert result.verdict == "flat"


@pytest.mark.slow
def test_growth_within_an_episode_that_never_ends_is_not_cleared():
    class Endless(specimens.LongEpisode):
        spec = None

    # By count, so that a busy machine can't leave it inconclusive for want of samples.
    settings = Settings(duration=math.inf, max_ops=100_000)
    (result,) = Soak(jobs_for(Endless, settings, "step")).run()
    assert result.verdict == "inconclusive"
    assert "No episode ran to its end" in " ".join(result.notes)


@pytest.mark.slow
@pytest.mark.parametrize("leak", [True, False])
def test_a_few_long_episodes_do_not_clear_scenes_in_cycles(leak):
    class LongScenes(specimens.Plain):
        def reset(self, *, seed=None, options=None):
            if not leak:
                getattr(self, "scene", []).clear()
            self.scene, self.steps = [b"x" * 10_000_000], 0
            self.scene.append(self.scene)
            return 0, {}

        def step(self, action):
            self.steps += 1
            return 0, 0.0, self.steps >= 600, False, {}

    settings = Settings(duration=math.inf, max_ops=4000)
    (result,) = Soak(jobs_for(LongScenes, settings, "step")).run()
    assert result.passed != leak, result.message
    assert ("garbage in reference cycles" in result.message) == leak


def test_stock_lunar_lander_is_sized_as_malloc_counts_it():
    env = gym.make("LunarLander-v3")

    def operation():
        env.reset(seed=0)
        env.step(0)
        env.step(0)

    counted = heap_per_op(operation, ops=100)
    env.close()
    result = soaked("LunarLander-v3", "reset")
    assert (result.verdict, result.meter) == ("leak", "heap")
    assert result.bytes_per_op == pytest.approx(counted, rel=0.1)
    assert "memory runs out in" in result.evidence
    assert "still filling" in result.evidence


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["reset", "step", "render", "lifecycle"])
def test_cart_pole_is_clean(scenario):
    assert soaked("CartPole-v1", scenario).verdict in ("flat", "bounded")


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["reset", "step", "lifecycle"])
def test_a_mujoco_environment_is_clean(scenario):
    pytest.importorskip("mujoco")
    assert soaked("Hopper-v5", scenario).verdict in ("flat", "bounded")


@pytest.mark.slow
def test_explain_points_at_the_lines_that_make_shapes():
    pytest.importorskip("memray")
    result = soaked("LunarLander-v3", "reset", explain=True)
    lines = [line for line in result.evidence.splitlines() if "lunar_lander.py:" in line]
    assert any("Shape" in line or "CreateEdgeFixture" in line for line in lines), result.evidence
    assert "new_b2EdgeShape" in result.evidence


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "expected"),
    [(specimens.PythonObjects, "self.chain = "), (specimens.Malloc, "leakfree-envs[memray]")],
)
def test_explain_without_memray(env, expected):
    def make():
        sys.modules["memray"] = None  # as if it were not installed
        return env(leak=True)

    assert expected in soaked(make, "reset", explain=True).evidence


@pytest.mark.slow
def test_explain_without_memray_does_not_blame_its_own_records():
    def make():
        sys.modules["memray"] = None
        return gym.make("LunarLander-v3")

    result = soaked(make, "reset", explain=True)
    assert result.verdict == "leak"
    for ours in ("PythonTrace", "Frame", "<string>"):
        assert ours not in result.evidence


def test_a_missing_library_is_named_with_no_traceback():
    def make():
        raise gym.error.DependencyNotInstalled("it needs Panda3D")

    (result,) = soak(make, scenarios="reset")
    assert (result.verdict, result.evidence) == ("error", "Could not run: it needs Panda3D.")


@pytest.mark.slow
def test_explain_names_what_a_leaked_descriptor_is_open_on():
    result = soaked(specimens.Descriptors, "reset", kwargs={"leak": True}, explain=True)
    assert "left open: descriptor /dev/null" in result.evidence


@pytest.mark.slow
@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc", "mimalloc"])
def test_under_another_allocator_no_leak_passes(allocator, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", preloading(allocator)["LD_PRELOAD"])
    assert soaked("CarRacing-v3", "reset", 3).verdict == "leak"
    assert soaked(specimens.Malloc, "reset").verdict == "flat"
    settings = Settings(duration=math.inf, max_ops=2000)
    jobs = jobs_for(outside.EngineBehindAScript, settings, "reset", {"leak": True})
    (in_a_child,) = Soak(jobs).run()
    assert (in_a_child.passed, in_a_child.meter) == (False, "child_rss")
    assert in_a_child.seconds_to_exhaustion


@pytest.mark.slow
def test_another_programs_files_do_not_count():
    program = (
        "import sys, time\nwhile not time.sleep(0.01): open(sys.argv[1], 'ab').write(bytes(9999))"
    )
    with (
        tempfile.NamedTemporaryFile(dir="/dev/shm", prefix="yyy") as file,
        subprocess.Popen([sys.executable, "-S", "-c", program, file.name]) as neighbour,
    ):
        try:
            clean, leaky = (
                soaked(outside.CameraBlocks, "reset", 3, kwargs={"leak": leak})
                for leak in (False, True)
            )
        finally:
            neighbour.kill()
    assert clean.verdict == "flat"
    assert "another program's" in clean.evidence
    assert leaky.bytes_per_op == pytest.approx(32_768, rel=0.05)


@pytest.mark.slow
def test_with_a_cycle_of_seeds_every_reset_has_one():
    class Particular(specimens.Plain):
        def on_reset(self, seed):
            assert seed in (0, 1, 2)

    results = Soak(jobs_for(Particular, Settings(math.inf, max_ops=2000, seeds=3))).run()
    assert [result.verdict for result in results] == ["flat"] * 3


@pytest.mark.slow
@pytest.mark.parametrize(("fail", "cause"), [(lambda: 1 / 0, "by zero"), (os.abort, "SIGABRT")])
def test_a_renderer_that_fails_leaves_the_rest_of_a_lifecycle_to_judge(fail, cause):
    class NoDriver(simulators.LazyRenderer):
        def render(self):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            fail()

    result = soaked(NoDriver, "lifecycle")
    assert result.verdict == "flat"
    assert "not rendered, as that failed" in result.evidence
    assert cause in result.evidence


@pytest.mark.slow
@pytest.mark.parametrize(("leak", "verdict"), [(True, "inconclusive"), (False, "flat")])
def test_a_leak_under_the_frames_of_a_few_long_episodes_does_not_pass(leak, verdict):
    class Recorder(specimens.Plain):
        episode_steps = 2000

        def on_reset(self, seed):
            self.frames = []

        def on_step(self):
            self.frames.append(b"x" * 10_000)
            if self.steps == self.episode_steps:
                self.allocate(1_000_000)

    settings = Settings(duration=math.inf, max_ops=11_000)
    (result,) = Soak(jobs_for(Recorder, settings, "step", {"leak": leak})).run()
    assert result.verdict == verdict, result.message


@pytest.mark.slow
def test_filling_a_buffer_up_to_the_memory_limit_does_not_pass():
    (result,) = soak(specimens.LazyZeros, scenarios="step", duration=30, max_memory="100MB")
    assert result.verdict == "inconclusive"
    assert "--max-memory" in result.evidence
