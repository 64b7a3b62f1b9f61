"""A command's result outlives its standard streams."""

import contextlib
import json
import os
import subprocess
from pathlib import Path

import pytest

from leakfree_envs.processes.starting import python_command
from tests.processes import started, wait_for

LEAKFREE = python_command("leakfree_envs.cli.main")
STORED = str(Path(__file__).with_name("soak_format_1.json"))
TOO_SHORT = ["soak", "CartPole-v1", "--scenario", "reset", "--duration", "1ms"]
FAULTS = ["no reader", "closed", "full disk"]


def status_with(fault, *arguments):
    if fault == "no reader":
        reading, writing = os.pipe()
        os.close(reading)
        with open(writing, "wb") as pipe:
            return subprocess.call([*LEAKFREE, *arguments], stdout=pipe, stderr=pipe)
    redirection = {"closed": "<&- >&- 2>&-", "full disk": ">/dev/full 2>&1"}[fault]
    return subprocess.call(["sh", "-c", f'exec "$@" {redirection}', "sh", *LEAKFREE, *arguments])


@pytest.mark.parametrize(
    "fault", [FAULTS[0], *(pytest.param(fault, marks=pytest.mark.slow) for fault in FAULTS[1:])]
)
def test_a_soak_keeps_its_status_and_its_file(tmp_path, fault):
    saved = tmp_path / "soak.json"
    status = status_with(fault, *TOO_SHORT, "--json", str(saved))
    document = json.loads(saved.read_text())
    assert document["complete"]
    assert (document["results"][0]["verdict"], status) in [("inconclusive", 3), ("flat", 0)]


@pytest.mark.slow
def test_a_soak_saves_while_a_pipe_that_nobody_reads_holds_up_its_output(tmp_path):
    saved = tmp_path / "soak.json"
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writing, bytes(4096))
    os.set_blocking(writing, True)
    with started([*LEAKFREE, *TOO_SHORT, "--json", saved], stdout=writing, stderr=writing) as soak:
        os.close(writing)
        wait_for(lambda: saved.exists() and json.loads(saved.read_text())["complete"])
        with open(reading, "rb") as pipe:
            assert b"CartPole-v1" in pipe.read()
        assert soak.wait() in (0, 3)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_watch_keeps_the_programs_status(fault):
    assert status_with(fault, "watch", "--", "sh", "-c", "exit 7") == 7


def test_a_mistake_is_never_mistaken_for_a_leak():
    assert status_with("no reader", "nonsense") == 2


@pytest.mark.parametrize(("fault", "status"), [("no reader", 0), ("full disk", 2)])
def test_a_report_that_could_not_be_printed_says_so(fault, status):
    assert status_with(fault, "report", STORED) == status
