"""Verdicts and bounds, on made-up readings."""

import json
import pickle
from typing import NamedTuple

import pytest

from leakfree_envs.soaking.machine import MemoryRoom
from leakfree_envs.watching import report
from leakfree_envs.watching.record import Record
from leakfree_envs.watching.tree import Usage

MB = 10**6
ROOM = MemoryRoom(limit=8000 * MB, available=3600 * MB, source="machine")


class Process(NamedTuple):
    pid: int


def watch(memory, reserved=None, seconds=range(600)):
    record = Record(1, "train", ROOM)
    for second in seconds:
        usage = Usage(0, "train", memory(second), (reserved or memory)(second))
        record.add(second, {Process(1): usage}, ROOM)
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
def test_a_filling_buffer_is_bounded_but_may_not_fit(reserved, runs_out):
    document = watch(lambda second: 500 * MB + second * MB, lambda second: reserved)
    assert document["total"]["verdict"] == "bounded"
    assert ("memory runs out" in report.outlook(document)) == runs_out


def test_workers_that_end_early_do_not_pass_a_leak_off_as_a_buffer():
    record = Record(1, "train", ROOM)
    for second in range(600):
        usages = {Process(1): Usage(0, "leaking", second * MB, second * MB)}
        if second < 500:
            usages[Process(2)] = Usage(1, "idle", MB // 10, 200 * MB)
        record.add(second, usages, ROOM)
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
            record.add(second, usages, ROOM)
        sizes.append(len(pickle.dumps(record)) if hour % 24 == 23 else 0)
    assert max(sizes) < 1.5 * sizes[23]

    document = json.loads(json.dumps(record.document(complete=False)))
    report.validate(document)
    assert len(document["processes"]) + document["processes_left_out"] == 1 + 7 * 24
    assert report.leaks(document)[0].startswith("pid 103 (child 4 of 1) grows by 360 MB/h")
