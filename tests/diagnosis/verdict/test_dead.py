"""The verdict on garbage and freed memory, on made-up rounds of 32 and then 64 operations."""

import dataclasses

import pytest

from leakfree_envs.diagnosis.soak.findings import dead_findings
from leakfree_envs.diagnosis.soak.plan import Run, Sample
from leakfree_envs.diagnosis.verdict.dead import Round

MB = 1_000_000


def round_of(dead, ops=64, *, kind="garbage", stays=0, **fields):
    counts = range(ops + 1)
    memory = [500 * MB + dead(count) + stays * count for count in counts]
    sizes = {kind: dead(ops), "waiting": dead(ops) * (kind == "garbage")}
    return Round(counts, memory, **{**sizes, "progress": 0.01, "stage": 2, **fields})


def both(dead, **fields):
    return [round_of(dead, ops, **fields) for ops in (32, 64)]


def steady(per_op):
    return lambda ops: per_op * ops


def first(size):
    return lambda ops: min(ops, 1) * size


SHORT, LONG = both(steady(100_000))
ROUNDS = {
    "on course": ([SHORT, LONG], {"garbage": "leak"}),
    "beside real growth": (both(steady(100_000), stays=MB), {"garbage": "leak"}),
    "soon collected": (both(steady(100_000), progress=0.5), {}),
    "never yet collected": (
        both(steady(100_000), progress=0.5, stage=0),
        {"garbage": "inconclusive"},
    ),
    "a little that never was": (both(steady(10_000), progress=0.5, stage=0), {}),
    "one round": ([LONG], {"garbage": "inconclusive"}),
    "two alike": ([LONG, LONG], {"garbage": "inconclusive"}),
    "in two generations": (
        [SHORT, dataclasses.replace(LONG, stage=1)],
        {"garbage": "inconclusive"},
    ),
    "one old scene": (both(first(400 * MB)), {}),
    "past the limit": ([round_of(steady(4 * MB), cut=True, progress=1)], {"garbage": "leak"}),
    "cleared by a longer round": ([round_of(steady(4 * MB), 32), round_of(steady(0))], {}),
    "but not by a shorter": ([SHORT, LONG, round_of(steady(0), 3)], {"garbage": "leak"}),
    "cut by real growth": (both(steady(100_000), stays=9 * MB, cut=True, waiting=0), {}),
    "malloc on course": (both(steady(MB), kind="freed"), {"freed": "leak"}),
    "malloc past the limit": (
        [round_of(steady(40 * MB), 8, kind="freed", cut=True)],
        {"freed": "leak"},
    ),
    "malloc, once": ([round_of(steady(MB), kind="freed")], {"freed": "inconclusive"}),
    "cut at once": ([round_of(steady(300 * MB), 2, cut=True)], {"garbage": "leak"}),
    "hardly longer": (
        [round_of(steady(MB), 60), round_of(steady(MB))],
        {"garbage": "inconclusive"},
    ),
    "young garbage": (both(steady(MB), waiting=0, freed=40 * MB), {}),
    "a little, in few operations": ([Round([0, 9], [0, MB], freed=MB)] * 2, {}),
    "malloc, cut for room": (both(steady(MB), kind="freed", cut=True), {"freed": "leak"}),
    "malloc levels": (both(lambda ops: min(ops, 10) * 5 * MB, kind="freed"), {}),
    "beside a leak": (both(first(50 * MB), kind="freed", stays=MB), {}),
    "one working set": (both(first(400 * MB), kind="freed"), {}),
    "descriptors": (
        [round_of(steady(0), ops, descriptors=ops) for ops in (32, 64)],
        {"garbage_descriptors": "leak"},
    ),
    "no round": ([], {"garbage": "inconclusive"}),
    "too short": ([round_of(steady(0), 3)], {"garbage": "inconclusive"}),
}


@pytest.mark.parametrize(("rounds", "expected"), ROUNDS.values(), ids=ROUNDS)
def test_what_does_not_pass(rounds, expected):
    found = dead_findings(Run(rounds=rounds))
    assert {name: one.verdict for name, one in found.items() if not one.passed} == expected


def test_garbage_is_sized_and_foreseen():
    found = dead_findings(Run(rounds=[SHORT, LONG]))["garbage"]
    assert (found.pace, found.to_go) == (100_000, pytest.approx(640 * MB))


@pytest.mark.parametrize(("scenes", "passes"), [(0, True), (10, False), (100, True)])
def test_the_rounds_must_be_long_enough_for_the_old_scenes_that_samples_found(scenes, passes):
    run = Run(rounds=both(first(10 * MB)))
    for index in range(101):
        run.unseeded.append(Sample(10 * index, 0, 0, True, {}, 10 * MB * (index <= scenes)))
    assert dead_findings(run)["garbage"].passed == passes
