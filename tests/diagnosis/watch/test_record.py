"""Verdicts and bounds, on made-up readings."""

import itertools
import json
import pickle
import random
from typing import NamedTuple

import pytest

from leakfree_envs.diagnosis.reports import watch_document, watch_report
from leakfree_envs.diagnosis.watch.history import History, Sample
from leakfree_envs.diagnosis.watch.record import Record
from leakfree_envs.processes.gpu import GpuMemory
from leakfree_envs.processes.limits import MemoryRoom
from leakfree_envs.processes.tree import TreeUsage, Usage

MB = 10**6
ROOM = MemoryRoom(limit=8000 * MB, available=3600 * MB, source="machine")


class Process(NamedTuple):
    pid: int


def watch(memory, reserved=None, seconds=range(600), **traits):
    record = Record(1, "train", ROOM)
    for second in seconds:
        usage = Usage(0, "train", memory(second), (reserved or memory)(second), **traits)
        record.add(second, TreeUsage({Process(1): usage}), ROOM)
    return record.document(complete=True, exit_status=0)


def test_a_leak_is_sized_and_forecast():
    total = watch(lambda second: 500 * MB + second * MB)["total"]
    assert total["verdict"] == "leak"
    assert total["bytes_per_second"] == pytest.approx(MB)
    assert total["seconds_to_exhaustion"] == pytest.approx(3600)


def test_what_a_program_frees_on_its_way_out_does_not_clear_it():
    total = watch(lambda second: 500 * MB + second * MB if second < 590 else 20 * MB)["total"]
    assert total["verdict"] == "leak"


@pytest.mark.parametrize(
    ("memory", "verdict"),
    [
        (lambda second: 500 * MB, "flat"),
        (lambda second: 500 * MB + min(second, 200) * MB, "bounded"),
        (lambda second: 500 * MB + second % 30 * 10 * MB, "bounded"),
    ],
)
def test_look_alikes_get_no_forecast(memory, verdict):
    total = watch(memory)["total"]
    assert (total["verdict"], total["seconds_to_exhaustion"]) == (verdict, None)


@pytest.mark.parametrize(("reserved", "runs_out"), [(2000 * MB, False), (50_000 * MB, True)])
def test_a_filling_buffer_is_bounded_if_it_fits(reserved, runs_out):
    document = watch(lambda second: 500 * MB + second * MB, lambda second: reserved)
    assert document["total"]["verdict"] == ("inconclusive" if runs_out else "bounded")
    assert ("memory runs out" in watch_report.outlook(document)) == runs_out


def test_workers_that_end_early_do_not_pass_a_leak_off_as_a_buffer():
    record = Record(1, "train", ROOM)
    for second in range(600):
        usages = {Process(1): Usage(0, "leaking", second * MB, second * MB)}
        if second < 500:
            usages[Process(2)] = Usage(1, "idle", MB // 10, 200 * MB)
        record.add(second, TreeUsage(usages), ROOM)
    assert record.document(complete=True)["total"]["verdict"] == "leak"


def test_slowing_readings_stay_evenly_spread():
    seconds = [tick / 20 for tick in range(2000)] + list(range(100, 3000, 5))
    kept = watch(lambda second: MB, seconds=seconds)["total"]["samples"]["seconds"]
    assert sum(second < 1500 for second in kept) == pytest.approx(len(kept) / 2, abs=3)


def test_a_week_of_passing_workers_takes_no_more_room_than_a_day():
    record, sizes = Record(1, "train", ROOM), []
    for hour in range(7 * 24):
        for second in range(hour * 3600, (hour + 1) * 3600, 240):
            worker = 100 * MB + (second % 3600 * 10**5 if hour == 3 else 0)
            usages = {
                Process(1): Usage(0, "train", 500 * MB, 500 * MB),
                Process(100 + hour): Usage(1, "worker", worker, worker),
            }
            record.add(second, TreeUsage(usages), ROOM)
        sizes.append(len(pickle.dumps(record)) if hour % 24 == 23 else 0)
    assert max(sizes) < 1.5 * sizes[23]

    document = json.loads(json.dumps(record.document(complete=False)))
    watch_document.validate(document)
    assert len(document["processes"]) + document["processes_left_out"] == 1 + 7 * 24
    assert watch_report.leaks(document)[0].startswith("pid 103 (child 4 of 1) grows by 360 MB/h")


def test_filling_what_an_allocator_reserved_is_in_doubt_and_keeps_its_forecast():
    document = watch(lambda second: second * MB, lambda second: 2000 * MB, allocator="mimalloc")
    for series in (document["total"], *document["processes"]):
        assert series["verdict"] == "inconclusive"
        assert series["seconds_to_exhaustion"] == pytest.approx(3600)
    assert "3.6 GB/h and fills memory that mimalloc had" in watch_report.leaks(document)[0]


@pytest.mark.parametrize(("seconds", "verdict"), [(300, "inconclusive"), (1000, "flat")])
def test_a_pass_allows_for_what_an_allocator_keeps_spare(seconds, verdict):
    total = watch(lambda _: 500 * MB, seconds=range(seconds), allocator="tcmalloc")["total"]
    assert (total["verdict"], total["seconds_to_exhaustion"]) == (verdict, None)
    assert total["detectable_bytes_per_second"] > 500 * MB / seconds


@pytest.mark.parametrize("seconds", range(260, 520, 37))
def test_an_array_that_doubles_never_passes(seconds):
    def capacity(second):
        return 2 ** (second * MB).bit_length()

    total = watch(lambda second: second * MB, capacity, range(seconds))["total"]
    assert total["verdict"] in ("leak", "inconclusive")
    assert total["seconds_to_exhaustion"] == pytest.approx(3600, rel=0.05)


def test_a_filling_buffer_does_not_hide_a_slower_leak():
    total = watch(lambda second: second * MB, lambda second: 2000 * MB + second * 50_000)["total"]
    assert total["verdict"] == "leak"
    assert total["bytes_per_second"] == pytest.approx(50_000)


def recycling(budget, trainer_pace=0, lifetime=200):
    record = Record(1, "train", ROOM)
    for second in range(590):
        trainer, worker = 500 * MB + second * trainer_pace, (50 + second % lifetime) * MB
        usages = {
            Process(1): Usage(0, "train", trainer, trainer),
            Process(2 + second // lifetime): Usage(1, "worker", worker, worker, budget=budget),
        }
        record.add(second, TreeUsage(usages), ROOM)
    document = record.document(complete=True)
    return document, [p["pid"] for p in document["processes"] if p["verdict"] == "leak"]


@pytest.mark.parametrize(("budget", "lifetime"), [(250 * MB, 200), (0, 200), (2000 * MB, 1000)])
def test_a_recycled_worker_within_its_budget_is_no_leak(budget, lifetime):
    document, leaking = recycling(budget, lifetime=lifetime)
    assert (leaking, document["total"]["verdict"]) == ([], "bounded")
    assert "runs out" not in watch_report.outlook(document)


def test_recycling_excuses_nothing_else():
    assert sorted(recycling(None)[1]) == [2, 3, 4]
    assert recycling(100 * MB, lifetime=1000)[1] == [2]
    document, leaking = recycling(250 * MB, trainer_pace=MB // 10)
    assert (leaking, document["total"]["verdict"]) == ([1], "leak")
    assert "runs out" in watch_report.outlook(recycling(9000 * MB, lifetime=1000)[0])


def test_short_lived_children_share_one_row():
    record = Record(1, "train", ROOM)
    for tick in range(6000):
        loading = (10 + tick % 40) * MB  # for 4 s each, which on its own looks like a leak
        usages = {
            Process(1): Usage(0, "train", 500 * MB, 500 * MB),
            Process(2 + tick // 40): Usage(1, "ffmpeg", loading, loading),
        }
        record.add(tick / 10, TreeUsage(usages), ROOM)
    document = record.document(complete=True)
    assert [p["pid"] for p in document["processes"] if p["ended"]] == []
    assert document["short_lived"] == {"count": 149, "peak_bytes": 49 * MB, "commands": ["ffmpeg"]}
    assert "149 short-lived" in watch_report.render_html(document)


@pytest.mark.parametrize(
    ("growing", "told", "total"),
    [
        (lambda size: {"unmapped": size}, "The unmapped memory grows by 3.6 GB/h", "leak"),
        (
            lambda size: {"unclaimed": {"/dev/shm/a*": size}},
            "/dev/shm/a* grows by 3.6 GB/h",
            "flat",
        ),
        (lambda size: {"gpu": GpuMemory(size)}, "The GPU memory grows by 3.6 GB/h", "flat"),
        (lambda size: {"gpu": GpuMemory(size, True)}, "GPU memory (whole device) grows", "flat"),
    ],
)
def test_memory_in_no_process_is_told_apart(growing, told, total):
    record = Record(1, "train", ROOM)
    for second in range(600):
        usages = {Process(1): Usage(0, "train", 500 * MB, 500 * MB)}
        record.add(second, TreeUsage(usages, **growing(second * MB)), ROOM)
    document = json.loads(json.dumps(record.document(complete=True)))
    watch_document.validate(document)
    assert told in watch_report.render_html(document)
    assert document["total"]["verdict"] == total


@pytest.mark.parametrize("what", ["threads", "descriptors", "children"])
@pytest.mark.parametrize("piles_up", [True, False])
def test_what_piles_up_is_a_leak_though_memory_is_flat(what, piles_up):
    record = Record(1, "train", ROOM)
    for second in range(600):
        count = {what: second // 3 if piles_up else min(second, 40) + second % 7}
        record.add(second, TreeUsage({Process(1): Usage(0, "train", MB, MB, **count)}), ROOM)
    document = json.loads(json.dumps(record.document(complete=True)))
    watch_document.validate(document)
    for series in (document["total"], *document["processes"]):
        assert series["verdict"] == ("leak" if piles_up else "flat")
    told = "".join(watch_report.leaks(document))
    assert (": 199 so far, at 1,200 an hour. Close" in told) == piles_up


@pytest.mark.parametrize("seed", range(20))
def test_the_only_process_and_the_total_have_one_verdict_around_a_trace(seed):
    rng, record, memory = random.Random(seed), Record(1, "train", ROOM), 500 * MB
    drift, clock = rng.choice((0, MB, 5 * MB)), itertools.count()

    def run(seconds):
        nonlocal memory
        for _ in range(seconds):
            memory += round(rng.gauss(drift, 5 * MB))
            record.add(
                next(clock), TreeUsage({Process(1): Usage(0, "train", memory, memory)}), ROOM
            )
            document = record.document(complete=False)
            assert document["total"]["rule"] == document["processes"][0]["rule"]

    run(30)
    with record.live[Process(1)].history.traced():
        run(20)
    run(40)


def test_a_leak_stands_while_it_fills_what_a_trace_freed():
    history = History()
    for second in range(100):
        history.add(Sample(second, second * MB, second * MB))
    with history.traced():
        history.add(Sample(120, 200 * MB, 200 * MB))
    verdicts = {}
    for second in range(121, 400):
        history.add(Sample(second, 200 * MB, 200 * MB))
        verdicts[second] = history.findings(final=True)["memory"].verdict
    assert (verdicts[200], verdicts[399]) == ("leak", "flat")


def test_small_leaks_of_many_workers_add_up():
    record = Record(1, "train", ROOM)
    for second in range(600):
        worker = Usage(1, "worker", *[50 * MB + (second > 300) * 2 * MB + (second > 500) * MB] * 2)
        usages = {Process(pid): worker for pid in range(2, 10)}
        record.add(second, TreeUsage({Process(1): Usage(0, "train", MB, MB), **usages}), ROOM)
    document = record.document(complete=True)
    assert {process["verdict"] for process in document["processes"]} == {"flat", "bounded"}
    assert document["total"]["verdict"] == "inconclusive"


def test_the_forecast_respects_a_limit_on_addresses_but_a_buffer_has_its_own():
    room = MemoryRoom(900 * MB, 100 * MB, "ulimit")
    document = watch(lambda second: second * MB, address_room=room)
    assert "100 s: 100 MB of the 900 MB of address space" in watch_report.outlook(document)
    filling = watch(lambda second: second * MB, lambda second: 800 * MB, address_room=room)
    assert filling["total"]["seconds_to_exhaustion"] is None


def test_a_sawtooth_says_what_would_have_shown_and_a_spent_limit_says_so():
    document = watch(lambda second: 500 * MB + second % 30 * 10 * MB)
    assert "troughs: a leak of " in watch_report.render_html(document)
    document["limit"] = {"source": "user", "bytes": 20 * MB, "free_bytes": 0}
    assert watch_report.outlook(document) == "All of the 20 MB given as --max-memory is used up."


def test_a_leak_into_freed_memory_is_seen_or_within_what_a_pass_claims():
    def watch_with(freed):
        record = Record(1, "train", ROOM)
        for second in range(200):
            usage = Usage(0, "train", 500 * MB, 500 * MB, freed=freed(second))
            record.add(second, TreeUsage({Process(1): usage}), ROOM)
        return record.document(complete=True)

    seen, unseen = watch_with(lambda second: (400 - second) * MB), watch_with(lambda second: 0)
    assert "which so far only fills memory that it had freed" in watch_report.leaks(seen)[0]
    assert seen["total"]["bytes_per_second"] == pytest.approx(MB)
    assert unseen["total"]["detectable_bytes_per_second"] > 500 * MB / 200
