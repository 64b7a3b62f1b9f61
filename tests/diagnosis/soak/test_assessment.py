"""How the meters are weighed against each other, on made-up runs of 1,000 operations."""

import dataclasses

import pytest

from leakfree_envs.diagnosis.meters.catalog import DETAILS, METERS
from leakfree_envs.diagnosis.soak.assessment import assess, failed
from leakfree_envs.diagnosis.soak.guard import Breach
from leakfree_envs.diagnosis.soak.plan import Run, Sample, Settings, jobs_for
from leakfree_envs.diagnosis.verdict.buildup import Round

(JOB,) = jobs_for("Any-v0", Settings(), "reset")
MB = 1_000_000
NO_BUILDUP = Round([0, 250], [0, 0], freed=0, garbage=0, progress=1, episodes=250)


def run_of(samples=51, **growth):
    """Each keyword gives a meter's growth per operation, or its curve."""
    run = Run(ops=1000, seconds=10, running_seconds=10, available_memory=1000 * MB)
    run.rounds.append(NO_BUILDUP)
    for index in range(samples):
        ops = 1000 * index // (samples - 1)
        reading = dict.fromkeys((*METERS, *DETAILS), 0)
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
        ({"heap": 2400, "mapped": MB, "gpu": MB}, "gpu", MB),
        ({"unmapped": 10 * MB, "gpu": MB}, "unmapped", 10 * MB),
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
    run = Run(ops=1000, episodes_end=episodes_end, rounds=[NO_BUILDUP])
    for sample in run_of(heap=pace).log.samples:
        run.log.append(dataclasses.replace(sample, aligned=sample.ops == 0))
    run.after_reset = Sample(
        1000, 10, True, {**dict.fromkeys((*METERS, *DETAILS), 0), "heap": kept}
    )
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


def test_a_buildup_is_the_finding_unless_a_larger_leak_is():
    buildup = Round(range(0, 301, 30), range(0, 301 * MB, 30 * MB), 0, 300 * MB, 0.1, 300, cut=True)
    for heap, meter in ((48, "garbage"), (2 * MB, "heap")):
        run = run_of(heap=heap)
        run.rounds = [buildup]
        result = assess(JOB, run)
        assert (result.verdict, result.meter) == ("leak", meter)
        for finding in ("300 MB of garbage", "ReclaimMemory", "Growth in the malloc heap"):
            assert finding in " ".join([result.message, *result.notes])


def test_a_run_with_no_plain_loop_does_not_pass():
    run = run_of()
    assert assess(JOB, run).verdict == "flat"
    run.rounds.clear()
    assert assess(JOB, run).verdict == "inconclusive"


def test_a_pass_quotes_the_blindest_place_that_the_target_uses():
    alone = assess(JOB, run_of())
    assert 2000 < alone.detectable_per_op < 5000
    assert "(16 B in the malloc heap)" in alone.message
    on_a_gpu = assess(JOB, run_of(gpu=lambda ops: 500 * MB))
    assert on_a_gpu.detectable_per_op == pytest.approx(4 * alone.detectable_per_op)
    assert "per reset, in GPU memory" in on_a_gpu.message


def test_a_flat_run_stops_early_only_if_a_longer_one_could_see_no_more():
    result = assess(JOB, run_of())
    assert not Settings().is_settled(result)
    assert Settings().is_settled(dataclasses.replace(result, detectable_per_op=100))


@pytest.mark.parametrize(
    ("prefix", "blind"), [("", {"blind_to": "its objects"}), ("child_", {"child_allocator": "x"})]
)
@pytest.mark.parametrize("per_op", [500, MB])
def test_filling_a_reserve_that_nothing_vouches_for_gets_a_forecast(prefix, blind, per_op):
    growth = {f"{prefix}{name}": per_op for name in ("rss", "private", "in_reserves")}
    result = assess(JOB, dataclasses.replace(run_of(**growth), **blind))
    assert (result.verdict, result.meter) == ("inconclusive", f"{prefix}rss")
    assert result.seconds_to_exhaustion == pytest.approx(1000 * MB / per_op / 100)


def test_a_figure_for_a_whole_gpu_says_so():
    result = assess(JOB, dataclasses.replace(run_of(gpu=MB), gpu_is_shared=True))
    assert (result.verdict, result.meter, result.seconds_to_exhaustion) == ("leak", "gpu", None)
    assert "the whole device's" in result.notes[0]


@pytest.mark.parametrize(
    ("size", "allocator", "seconds", "verdict"),
    [
        (30, None, 10, "flat"),
        (30, "mimalloc", 10, "inconclusive"),
        (5, "mimalloc", 10, "flat"),
        (300, None, 10, "inconclusive"),
        (300, None, 60, "flat"),
    ],
)
def test_a_large_child_needs_more_operations_or_time_to_pass(size, allocator, seconds, verdict):
    child = dict.fromkeys(("child_rss", "child_private"), lambda ops: size * MB)
    run = dataclasses.replace(run_of(processes=lambda ops: 1, **child), seconds=seconds)
    result = assess(JOB, dataclasses.replace(run, child_allocator=allocator))
    assert result.verdict == verdict
    assert result.detectable_per_op >= 0.02 * size * MB / 1000
