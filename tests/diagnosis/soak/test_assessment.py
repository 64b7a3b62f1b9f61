"""How the meters are weighed against each other, on made-up runs of 1,000 operations."""

import dataclasses

import pytest

from leakfree_envs.diagnosis.meters.catalog import DETAILS, METERS
from leakfree_envs.diagnosis.reports.soak_words import Breach
from leakfree_envs.diagnosis.soak.assessment import assess, failed
from leakfree_envs.diagnosis.soak.plan import Part, Run, Sample, Settings, jobs_for
from leakfree_envs.diagnosis.verdict.dead import Round

(JOB,) = jobs_for("Any-v0", Settings(), "reset")
MB = 1_000_000
NO_BUILDUP = Round([0, 250], [0, 0])


def part_of(samples=51, *, is_seeded=False, is_aligned=lambda ops: True, **growth):
    """Each keyword gives a meter's growth per operation, or its curve."""
    part = Part(is_seeded)
    for index in range(samples):
        ops = 1000 * index // (samples - 1)
        reading = dict.fromkeys((*METERS, *DETAILS), 0)
        for name, curve in growth.items():
            reading[name] = curve(ops) if callable(curve) else curve * ops
        part.append(Sample(ops, ops / 100, ops / 100, is_aligned(ops), reading))
    return part


def run_of(*samples, **growth):
    sizes = {"ops": 1000, "seconds": 10, "running_seconds": 10, "available_memory": 1000 * MB}
    return Run(unseeded=part_of(*samples, **growth), rounds=[NO_BUILDUP], **sizes)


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


def saw(height):
    return lambda ops: ops % 240 * height


@pytest.mark.parametrize(
    ("heap", "verdict"),
    [
        (saw(50_000), "flat"),
        (lambda ops: saw(50_000)(ops) + ops // 240 * MB, "inconclusive"),
        (lambda ops: 1000 * ops, "leak"),
    ],
    ids=["freed by each reset", "not all of it", "at every step"],
)
def test_a_few_long_episodes_are_compared_at_their_resets(heap, verdict):
    run = run_of(heap=heap, is_aligned=lambda ops: ops % 240 == 0)
    assert assess(JOB, run).verdict == verdict


@pytest.mark.parametrize(
    ("scenario", "episodes", "has_time_limit", "verdict"),
    [
        ("step", 2, True, "inconclusive"),
        ("step", 3, False, "flat"),
        ("render", 0, False, "inconclusive"),
        ("render", 0, True, "flat"),
    ],
)
def test_a_pass_needs_episodes_that_ended(scenario, episodes, has_time_limit, verdict):
    run = dataclasses.replace(run_of(), episodes=episodes, has_time_limit=has_time_limit)
    result = assess(dataclasses.replace(JOB, scenario=scenario), run)
    assert result.verdict == verdict
    assert ("max_episode_steps" in result.message) == (verdict != "flat")


@pytest.mark.parametrize(
    ("unseeded", "seeded", "only_when"),
    [
        (1000, 1000, None),
        (0, 1000, "seeded"),
        (1000, lambda ops: MB, "unseeded"),
        (1000, 0, "never seeded"),
    ],
)
def test_a_leak_of_one_kind_of_reset_is_named_so(unseeded, seeded, only_when):
    run = dataclasses.replace(run_of(heap=unseeded), seeded=part_of(heap=seeded, is_seeded=True))
    result = assess(JOB, run)
    assert (result.verdict, round(result.per_op), result.only_when) == ("leak", 1000, only_when)


@pytest.mark.parametrize(
    ("levels", "verdict"), [([0, 1, 2, 3], "leak"), ([0, 0, 0, 3], "inconclusive")]
)
def test_reaching_the_limit_is_a_leak_only_after_repeated_rises(levels, verdict):
    run = run_of(3, rss=MB, mapped=MB)
    run.breach = Breach("memory", 1000 * MB, [0, 1, 2, 3], [level * 300 * MB for level in levels])
    result = assess(JOB, run)
    assert result.verdict == verdict
    assert ("Run again with --max-memory 4000MB" in result.message) == (verdict != "leak")


@pytest.mark.parametrize(("replays", "is_told"), [(10, False), (50, True)])
def test_a_leak_says_if_many_of_its_episodes_were_of_one_scene(replays, is_told):
    run = dataclasses.replace(run_of(heap=1000), episodes=100, replays=replays)
    assert ("50% of its episodes replayed" in " ".join(assess(JOB, run).notes)) == is_told


def test_a_pass_with_no_count_of_the_heap_or_with_untried_files_needs_more():
    run = dataclasses.replace(run_of(), ops=500)
    assert assess(JOB, dataclasses.replace(run, files={"a*": "untried"})).rule == "untried_files"
    for sample in run.unseeded.all.samples:
        del sample.reading["heap"]
    assert assess(JOB, run).rule == "no_heap_count"
    assert assess(JOB, dataclasses.replace(run, ops=5000)).passed


def test_the_forecast_respects_a_limit_on_addresses():
    result = assess(JOB, dataclasses.replace(run_of(heap=1000), address_room=10 * MB))
    assert "that ulimit -v allows runs out in 100 s" in result.message


def test_a_leak_seen_before_a_crash_stands():
    result = failed(JOB, run_of(heap=48), "it raised MemoryError", "")
    assert (result.verdict, result.notes) == ("leak", ["Then it raised MemoryError."])
    assert failed(JOB, run_of(), "it raised MemoryError", "").verdict == "error"


@pytest.mark.parametrize(("heap", "meter"), [(48, "garbage"), (3 * MB, "heap")])
def test_a_buildup_is_the_finding_unless_a_far_larger_leak_is(heap, meter):
    buildup = Round(range(0, 301, 30), range(0, 301 * MB, 30 * MB), garbage=300 * MB, cut=True)
    result = assess(JOB, dataclasses.replace(run_of(heap=heap), rounds=[buildup]))
    assert (result.verdict, result.meter) == ("leak", meter)
    for finding in ("garbage in reference cycles", "the malloc heap"):
        assert finding in " ".join([result.message, *result.notes])


def test_a_run_with_no_plain_loop_does_not_pass():
    run = run_of()
    assert assess(JOB, run).verdict == "flat"
    run.rounds.clear()
    assert assess(JOB, run).verdict == "inconclusive"


def test_a_pass_quotes_the_blindest_place_that_the_target_uses():
    alone = assess(JOB, run_of())
    assert 4000 < alone.detectable_per_op < 8000
    assert (
        "B in its own malloc heap), if it strikes at least once in 125 operations" in alone.message
    )
    on_a_gpu = assess(JOB, run_of(gpu=lambda ops: 500 * MB))
    assert on_a_gpu.detectable_per_op == pytest.approx(4 * alone.detectable_per_op)
    assert "per reset, in GPU memory" in on_a_gpu.message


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
    run = dataclasses.replace(run_of(processes=lambda ops: 1, **child), worked=seconds)
    result = assess(JOB, dataclasses.replace(run, child_allocator=allocator))
    assert result.verdict == verdict
    assert result.detectable_per_op >= 0.02 * size * MB / 1000


def test_enough_aligned_samples_are_all_that_is_judged():
    run = run_of(
        101, heap=lambda ops: 1000 * ops * bool(ops % 50), is_aligned=lambda ops: ops % 50 == 0
    )
    assert assess(JOB, run).verdict == "flat"


@pytest.mark.parametrize(("samples", "every"), [(51, 500), (6, 200)])
def test_a_few_aligned_samples_alone_clear_nothing(samples, every):
    run = run_of(
        samples, heap=lambda ops: ops % every * 9000, is_aligned=lambda ops: ops % every == 0
    )
    assert assess(JOB, run).verdict != "flat"


def test_with_no_aligned_samples_the_others_are_judged():
    assert assess(JOB, run_of(is_aligned=lambda ops: not ops)).verdict == "flat"


def test_a_faster_pass_does_not_take_a_leaks_place():
    seeded = part_of(heap=lambda ops: MB * (ops > 600), is_seeded=True)
    assert (
        assess(JOB, dataclasses.replace(run_of(heap=lambda ops: 9 * ops), seeded=seeded)).verdict
        == "leak"
    )
    seeded = part_of(heap=lambda ops: 900 * ops - 0.3 * ops * ops, is_seeded=True)
    assert assess(JOB, dataclasses.replace(run_of(heap=9), seeded=seeded)).verdict == "leak"


def test_the_seeded_part_needs_fewer_samples_and_tells_its_own_faster_leak():
    assert assess(JOB, dataclasses.replace(run_of(), seeded=part_of(6, is_seeded=True))).passed
    for seeded, per_op in ((50, 1000), (9000, 9000)):
        run = dataclasses.replace(run_of(heap=1000), seeded=part_of(heap=seeded, is_seeded=True))
        assert assess(JOB, run).per_op == pytest.approx(per_op)
    run = dataclasses.replace(
        run_of(), seeded=part_of(heap=lambda ops: 3000 * (ops > 600), is_seeded=True)
    )
    run.unseeded = part_of(heap=lambda ops: MB * (ops > 0))
    assert assess(JOB, run).verdict == "bounded"


def test_a_childs_pages_are_followed_one_by_one():
    assert assess(JOB, run_of(child_private=200)).verdict == "leak"
    assert assess(JOB, run_of(private=200)).verdict != "leak"


def test_a_few_pages_that_the_target_maps_by_itself_do_not_pass():
    assert assess(JOB, run_of(off_heap=lambda ops: ops // 120 * 4096)).verdict == "inconclusive"
