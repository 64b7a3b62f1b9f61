"""How the meters are weighed against each other, on made-up runs of 1,000 operations."""

import dataclasses

import pytest

from leakfree_envs.soaking.assessment import assess, failed
from leakfree_envs.soaking.guard import Breach
from leakfree_envs.soaking.meters import METERS
from leakfree_envs.soaking.plan import Run, Sample, Settings, jobs_for

(JOB,) = jobs_for("Any-v0", Settings(), "reset")
MB = 1_000_000


def run_of(samples=51, **growth):
    """Each keyword gives a meter's growth per operation, or its curve."""
    run = Run(ops=1000, seconds=10, running_seconds=10, available_memory=1000 * MB)
    for index in range(samples):
        ops = 1000 * index // (samples - 1)
        reading = dict.fromkeys(METERS, 0)
        for name, curve in growth.items():
            reading[name] = curve(ops) if callable(curve) else curve * ops
        run.log.append(Sample(ops, ops / 100, True, reading))
    return run


@pytest.mark.parametrize(
    ("growth", "meter", "per_op"),
    [
        ({"heap": 50_000, "mapped": 51_000, "rss": 52_000}, "heap", 50_000),
        ({"heap": 80, "mapped": MB, "rss": MB}, "mapped", MB),
        ({"mapped": MB}, "mapped", MB),
        ({"rss": MB, "mapped": lambda ops: ops // 300 * 300 * MB}, "rss", MB),
        ({"child_rss": MB, "child_mapped": MB}, "child_rss", MB),
        ({"threads": 1, "heap": 3000, "mapped": 8 * MB}, "threads", 1),
        ({"processes": 1, "descriptors": 2, "heap": 500}, "processes", 1),
        ({"heap": 48, "rss": 100_000}, "heap", 48),
    ],
)
def test_the_most_exact_meter_that_sees_the_growth_is_named(growth, meter, per_op):
    result = assess(JOB, run_of(**growth))
    assert (result.verdict, result.meter) == ("leak", meter)
    assert result.per_op == pytest.approx(per_op)


def test_time_until_memory_runs_out():
    result = assess(JOB, run_of(heap=1000))
    assert result.seconds_to_exhaustion == pytest.approx(10_000)
    assert "memory runs out in 2.78 h" in result.message
    barely_touched = assess(JOB, run_of(heap=MB, mapped=MB, rss=1000))
    assert barely_touched.seconds_to_exhaustion == pytest.approx(10_000)


@pytest.mark.parametrize("meter", ["rss", "child_rss"])
def test_touching_pages_that_are_mapped_is_bounded(meter):
    assert assess(JOB, run_of(**{meter: MB})).verdict == "bounded"


def test_address_space_reserved_in_a_few_steps_is_flat():
    assert assess(JOB, run_of(mapped=lambda ops: ops // 300 * 64 * MB)).verdict == "flat"


@pytest.mark.parametrize(
    ("pace", "kept", "episodes_end", "verdict", "per_op"),
    [
        (1000, 0, True, "bounded", 0),
        (1000, 0, False, "inconclusive", 1000),
        (1000, MB, True, "leak", 1000),
        (50, 0, False, "flat", 0),
        (-50, 0, False, "flat", 0),
    ],
)
def test_growth_within_one_episode_is_checked_by_a_reset(pace, kept, episodes_end, verdict, per_op):
    run = Run(ops=1000, episodes_end=episodes_end)
    for sample in run_of(heap=pace).log.samples:
        run.log.append(dataclasses.replace(sample, aligned=sample.ops == 0))
    run.after_reset = Sample(1000, 10, True, {**dict.fromkeys(METERS, 0), "heap": kept})
    result = assess(JOB, run)
    assert (result.verdict, round(result.per_op)) == (verdict, per_op)


def test_reaching_the_limit_is_a_leak_only_after_repeated_rises():
    run = run_of(samples=3, rss=MB, mapped=MB)
    run.breach = Breach("memory", 1000 * MB, MB, newly_mapped=True)
    assert assess(JOB, run).verdict == "leak"
    run.breach = Breach("memory", 1000 * MB, None, newly_mapped=True)
    result = assess(JOB, run)
    assert result.verdict == "inconclusive"
    assert "Run again with --max-memory 4000MB" in result.message


def test_a_leak_seen_before_a_crash_stands():
    result = failed(JOB, run_of(heap=48), "it raised MemoryError", "")
    assert (result.verdict, result.notes) == ("leak", ["Then it raised MemoryError."])
    assert failed(JOB, run_of(), "it raised MemoryError", "").verdict == "error"


def test_garbage_that_the_soak_collected_is_mentioned():
    run = run_of()
    run.garbage = 300 * MB
    assert "300 MB of garbage" in assess(JOB, run).notes[0]
