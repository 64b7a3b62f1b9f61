"""The whole soak, on real leaks, their clean twins and the look-alikes."""

import math
import sys

import gymnasium as gym
import psutil
import pytest

from leakfree_envs import soak
from leakfree_envs.soaking.plan import Settings, jobs_for
from leakfree_envs.soaking.runner import Soak
from tests.processes import names_below
from tests.soaking import specimens
from tests.support import heap_per_op

EVERYDAY = ("Malloc", "PythonObjects", "Mmap", "Descriptors", "Sawtooth", "LazyZeros")


def cases(listed):
    return [
        pytest.param(case, id=case.name, marks=() if everyday else pytest.mark.slow)
        for case in listed
        for everyday in [case.env.__name__ in EVERYDAY]
    ]


def conclusive(target, scenario, **options):
    """One result, from a longer run if a busy machine left the short one in doubt."""
    for duration in (1.5, 6, 24):
        (result,) = soak(target, scenarios=scenario, duration=duration, **options)
        if result.verdict != "inconclusive":
            break
    return result


@pytest.mark.parametrize(
    "case", cases(leak for leak in specimens.LEAKS if leak.env is not specimens.Intermittent)
)
def test_a_leak_is_caught_and_sized_by_the_right_meter(case):
    result = conclusive(case.env, case.scenario, kwargs=case.kwargs)
    assert (result.verdict, result.meter) == ("leak", case.meter), str(result)
    counted = case.meter in ("descriptors", "threads", "processes")
    size, unused = result.bytes_per_op, result.count_per_op
    if counted:
        size, unused = unused, size
    rough = case.env is specimens.SceneCache
    assert size == pytest.approx(case.per_op, rel=0.4 if rough else 0.1)
    assert unused is None
    assert ("Python objects" in result.evidence.partition(":")[0]) == (
        case.env in (specimens.PythonObjects, specimens.SceneCache)
    )
    assert "sleep" not in names_below(psutil.Process())


@pytest.mark.slow
def test_a_leak_that_strikes_at_random_is_caught_and_sized():
    # By count, not time: a busy machine would fit in too few strikes to average out.
    settings = Settings(duration=math.inf, max_ops=150_000)
    (result,) = Soak(jobs_for(specimens.Intermittent, settings, "reset", {"leak": True})).run()
    assert (result.verdict, result.meter, result.resource) == ("leak", "heap", "the malloc heap")
    assert result.bytes_per_op == pytest.approx(100, rel=0.4)


@pytest.mark.parametrize("case", cases(specimens.TWINS + specimens.LOOK_ALIKES))
def test_a_clean_environment_is_cleared(case):
    result = conclusive(case.env, case.scenario)
    assert result.verdict in case.verdicts, str(result)


@pytest.mark.slow
def test_a_fixed_cycle_of_seeds_tells_a_cache_from_a_leak():
    result = conclusive(specimens.SceneCache, "reset", kwargs={"leak": True}, seeds=8)
    assert result.verdict == "flat"


@pytest.mark.slow
def test_growth_within_an_episode_that_never_ends_is_not_cleared():
    class Endless(specimens.LongEpisode):
        spec = None

    (result,) = soak(Endless, scenarios="step", duration=2)
    assert result.verdict == "inconclusive"
    assert "no episode ended" in result.evidence or "samples" in result.evidence


def test_stock_lunar_lander_is_sized_as_malloc_counts_it():
    env = gym.make("LunarLander-v3")

    def operation():
        env.reset(seed=0)
        env.step(0)
        env.step(0)

    counted = heap_per_op(operation, ops=100)
    env.close()
    result = conclusive("LunarLander-v3", "reset")
    assert (result.verdict, result.meter) == ("leak", "heap")
    assert result.bytes_per_op == pytest.approx(counted, rel=0.1)
    assert "memory runs out in" in result.evidence
    assert "still filling" in result.evidence


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["reset", "step", "render", "lifecycle"])
def test_cart_pole_is_clean(scenario):
    assert conclusive("CartPole-v1", scenario).verdict in ("flat", "bounded")


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["reset", "step", "lifecycle"])
def test_a_mujoco_environment_is_clean(scenario):
    pytest.importorskip("mujoco")
    assert conclusive("Hopper-v5", scenario).verdict in ("flat", "bounded")


def test_explain_points_at_the_lines_that_make_shapes():
    pytest.importorskip("memray")
    result = conclusive("LunarLander-v3", "reset", explain=True)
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

    assert expected in conclusive(make, "reset", explain=True).evidence


@pytest.mark.slow
def test_explain_names_what_a_leaked_descriptor_is_open_on():
    result = conclusive(specimens.Descriptors, "reset", kwargs={"leak": True}, explain=True)
    assert "left open: descriptor /dev/null" in result.evidence
