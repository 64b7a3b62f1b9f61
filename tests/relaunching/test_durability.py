"""Kills, full disks and damage."""

import resource
import sys

import numpy as np
import pytest

from leakfree_envs import CheckpointError, Checkpoints
from leakfree_envs.relaunching import checkpoints as module
from tests.support import ROOT


@pytest.mark.parametrize("kills", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_no_kill_leaves_a_folder_that_cannot_be_loaded(program, kills):
    script = [sys.executable, ROOT / "benchmarks" / "checkpoint_kills.py", str(kills)]
    counts = {}
    for line in program.run(command=[*script, "--folder", "."]).splitlines():
        name, *numbers = line.split()
        counts[name] = dict(zip(numbers[1::2], map(int, numbers[::2]), strict=True))
    assert counts["Checkpoints"]["lost"] == 0
    assert counts["Checkpoints"]["mid-save"] > kills / 10
    assert counts["pickle.dump"]["lost"] > 0


@pytest.fixture
def disk_of():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size or before[0], before[1]))
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_disk_that_fills_at_any_byte_leaves_the_last_checkpoint(tmp_path, disk_of):
    state = {"array": np.ones(50_000), "text": "x" * 300_000}
    checkpoints = Checkpoints(tmp_path, keep=1)
    checkpoints.save({**state, "whole": True})
    size = (tmp_path / "checkpoint-000001.zip").stat().st_size
    for room in (*range(1, size - 50, size // 40), size - 50):
        disk_of(room)
        try:
            checkpoints.save(state)
        except CheckpointError as error:
            said = str(error)
        disk_of(None)
        assert said.startswith(f"cannot save a checkpoint in {tmp_path}")
        assert Checkpoints.peek(tmp_path)["whole"] and len(list(tmp_path.iterdir())) == 2


def test_a_full_disk_fails_the_first_offer_and_later_only_warns(
    tmp_path, disk_of, caplog, monkeypatch
):
    monkeypatch.setattr(module, "_RETRY_AFTER", 0)
    checkpoints, large = Checkpoints(tmp_path, every=0), "x" * 20_000_000
    disk_of(10_000_000)
    with pytest.raises(CheckpointError, match="File too large"):
        checkpoints.offer(large)
    checkpoints.offer("small"), checkpoints.offer(large)
    assert "The run goes on" in caplog.text and Checkpoints.peek(tmp_path) == "small"
    disk_of(None)
    checkpoints.offer(large)
    assert Checkpoints.peek(tmp_path) == large


def test_no_damage_gives_a_wrong_state(tmp_path, caplog):
    with Checkpoints(tmp_path) as checkpoints:
        checkpoints.save(["older", np.arange(50)]), checkpoints.save(["newer", np.arange(50)])
    file, random = tmp_path / "checkpoint-000002.zip", np.random.default_rng(0)
    whole, loaded = file.read_bytes(), set()
    for place in (*range(900), *range(len(whole) - 400, len(whole))):
        changed = bytearray(whole)
        changed[place] ^= 1 << random.integers(8)
        file.write_bytes(whole[:place] if place % 10 == 0 else changed)
        caplog.clear()
        name, array = Checkpoints.peek(tmp_path)
        assert array.tolist() == list(range(50))
        assert (f"{file} is damaged" in caplog.text) == (name == "older")
        loaded.add(name)
    assert "older" in loaded


def test_a_damaged_one_is_set_aside_and_none_whole_is_an_error(tmp_path):
    with Checkpoints(tmp_path) as checkpoints:
        checkpoints.save(1), checkpoints.save(2)
    (tmp_path / "checkpoint-000002.zip").write_bytes(b"")
    with Checkpoints(tmp_path) as checkpoints:
        assert checkpoints.load() == 1
        checkpoints.save(3)
    kept = sorted(tmp_path.glob("*.zip"))
    assert [path.name for path in kept] == ["checkpoint-000001.zip", "checkpoint-000003.zip"]
    for path in kept:
        path.write_bytes(path.read_bytes()[:-9])
    for _ in range(2):  # a second try must not start over either
        with (
            pytest.raises(CheckpointError, match="No checkpoint is whole"),
            Checkpoints(tmp_path) as c,
        ):
            c.load()
