"""The verdict on garbage and freed memory, on made-up rounds of 64 operations."""

import dataclasses

import pytest

from leakfree_envs.diagnosis.verdict.buildup import Round, judge_buildup

MB = 1_000_000


def round_of(buildup, *, kind="garbage", progress=0.01, stays=lambda ops: 0, ops=64, **fields):
    counts = range(ops + 1)
    memory = [500 * MB + buildup(count) + stays(count) for count in counts]
    sizes = {"garbage": 0, "freed": 0, kind: buildup(ops)}
    return Round(counts, memory, **sizes, progress=progress, **{"episodes": ops, **fields})


def steady(per_op):
    return lambda ops: per_op * ops


@pytest.mark.parametrize(
    ("round_", "verdict"),
    [
        (round_of(steady(4 * MB), cut=True, progress=1), "leak"),
        (round_of(steady(100_000)), "leak"),
        (round_of(steady(100_000), stays=steady(MB)), "leak"),
        (round_of(steady(MB), kind="freed"), "inconclusive"),
        (round_of(steady(100_000), progress=0.5), "flat"),
        (round_of(steady(100_000), new_garbage=6_300_000), "flat"),
        (round_of(steady(MB), progress=0.5), "inconclusive"),
        (round_of(lambda ops: ops // 30 * 50 * MB), "inconclusive"),
        (round_of(lambda ops: ops % 13 * 5 * MB), "flat"),
        (round_of(lambda ops: min(ops, 1) * 400 * MB), "flat"),
        (round_of(lambda ops: min(ops, 1) * 5 * MB, stays=steady(MB)), "flat"),
        (round_of(lambda ops: min(ops, 1) * 400 * MB, kind="freed"), "flat"),
        (round_of(lambda ops: min(ops, 20) * 5 * MB, kind="freed"), "flat"),
        (round_of(steady(MB), kind="freed", episodes=1), "flat"),
        (round_of(lambda ops: 0, stays=steady(4 * MB), cut=True), "flat"),
    ],
    ids=[
        "past the limit",
        "on course",
        "beside real growth",
        "malloc on course",
        "soon collected",
        "collected once, and its pages kept",
        "large and never seen to fall",
        "few steps",
        "a sawtooth",
        "one old scene",
        "one old scene beside real growth",
        "one working set",
        "malloc levels",
        "one long episode",
        "only real growth",
    ],
)
def test_one_round(round_, verdict):
    assert judge_buildup([round_]).verdict == verdict


@pytest.mark.parametrize(
    "round_",
    [
        round_of(steady(MB), kind="freed"),
        round_of(lambda ops: ops % 13 * 5 * MB, promotions=3, old_garbage=15 * MB),
        round_of(lambda ops: min(ops, 1) * 10 * MB, promotions=9, old_garbage=10 * MB, episodes=1),
        round_of(steady(0), promotions=3, descriptors=18),
        round_of(steady(MB), progress=0.09, collections=1, new_garbage=32 * MB, waiting=MB // 2),
    ],
    ids=["malloc", "old scenes under young ones", "long episodes", "descriptors", "pinned pages"],
)
def test_a_foreseen_buildup_takes_two_rounds(round_):
    assert judge_buildup([round_]).verdict == "inconclusive"
    assert judge_buildup([round_, round_]).verdict == "leak"


def test_buildups_of_two_kinds_do_not_prove_each_other():
    just_collected = round_of(steady(MB), kind="freed")
    pinned = round_of(steady(MB), progress=0.18, collections=2, waiting=MB)
    assert judge_buildup([just_collected, pinned]).verdict == "inconclusive"


def counted_only(waiting, ops=16, **fields):
    """Its garbage lies in pages that the allocator had kept."""
    return round_of(steady(0), ops=ops, waiting=waiting, **{"collections": ops, **fields})


@pytest.mark.parametrize(
    ("rounds", "verdict"),
    [
        ([counted_only(6 * MB, promotions=16)], "inconclusive"),
        (
            [counted_only(6 * MB, promotions=16), counted_only(18 * MB, 48, promotions=48)],
            "inconclusive",
        ),
        ([counted_only(6 * MB, promotions=16), counted_only(6 * MB, 48, promotions=48)], "flat"),
        ([counted_only(6 * MB, promotions=16, progress=0.5)], "flat"),
        ([counted_only(900 * MB, promotions=16)], "flat"),
        ([counted_only(50 * MB, collections=10, progress=0.9)], "inconclusive"),
        ([counted_only(5 * MB, collections=10, progress=0.9)], "flat"),
        (
            [counted_only(40 * MB, collections=0), counted_only(25 * MB, 48, collections=3)],
            "inconclusive",
        ),
    ],
    ids=[
        "on course",
        "more in a longer round",
        "one old scene",
        "soon collected",
        "never written to",
        "large survivors before any promotion",
        "small survivors",
        "young garbage says nothing of survivors",
    ],
)
def test_garbage_that_only_the_heaps_count_shows(rounds, verdict):
    assert judge_buildup(rounds).verdict == verdict


def test_old_scenes_are_blamed_for_the_freed_memory_that_lies_between_them():
    freed = round_of(steady(2 * MB), kind="freed", promotions=12)
    pinned = dataclasses.replace(freed, freed=68 * MB, garbage=60 * MB, old_garbage=60 * MB)
    found = [judge_buildup([round_, round_]) for round_ in (freed, pinned)]
    assert [(buildup.verdict, buildup.kind) for buildup in found] == [
        ("leak", "freed"),
        ("leak", "garbage"),
    ]


def test_a_buildup_that_was_cut_short_for_want_of_room_is_no_leak():
    cramped = round_of(steady(MB), progress=0.6, cut=True)
    assert judge_buildup([cramped, cramped]).verdict == "inconclusive"


def test_only_a_round_as_long_clears_a_buildup_and_none_clears_two():
    buildup, none = round_of(steady(4 * MB), cut=True), round_of(steady(0))
    assert judge_buildup([buildup, none]).verdict == "flat"
    assert judge_buildup([buildup, round_of(steady(0), ops=8)]).verdict == "leak"
    assert judge_buildup([buildup, buildup, none]).verdict == "leak"
