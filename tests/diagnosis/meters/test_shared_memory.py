"""Memory in no mapping, made by this process or by a neighbour."""

import ctypes
import mmap
import os
import secrets
import shutil
from pathlib import Path

import pytest

from leakfree_envs.processes.shared_memory import UnmappedMemory

MIB = 2**20


@pytest.fixture
def folder():
    path = Path("/dev/shm", "zqm" + secrets.token_hex(8))
    path.mkdir()
    yield path
    shutil.rmtree(path)


def read(meter):
    return meter.read([os.getpid()], fresh=True)


def test_a_memfd_counts_while_it_is_open_and_not_mapped():
    meter = UnmappedMemory()
    before = read(meter)
    with open(os.memfd_create("frames"), "r+b", buffering=0) as file:
        file.write(bytes(MIB))
        assert read(meter) - before == MIB
        with mmap.mmap(file.fileno(), MIB):
            assert read(meter) == before
    assert read(meter) == before


def test_a_file_that_was_seen_open_for_writing_counts_until_it_is_removed(folder):
    (folder / "log").write_bytes(bytes(MIB))
    meter = UnmappedMemory()
    before = read(meter)
    (folder / "data set").write_bytes(bytes(MIB))
    with open(folder / "data set", "rb"), open(folder / "log", "ab", buffering=0) as log:
        log.write(bytes(2 * MIB))
        assert read(meter) - before == 2 * MIB
    assert read(meter) - before == 2 * MIB
    (folder / "log").unlink()
    assert read(meter) == before


def test_a_file_of_unknown_making_counts_only_once_it_is_claimed(folder):
    meter = UnmappedMemory()
    before = read(meter)
    (folder / "frame").write_bytes(bytes(MIB))
    assert read(meter) == before
    assert meter.unclaimed["/dev/shm/zqm*"] == MIB
    meter.claimed.add("/dev/shm/zqm*")
    assert read(meter) - before == MIB


def test_a_detached_system_v_segment_counts_for_its_maker_alone():
    libc = ctypes.CDLL(None)
    libc.shmat.restype = ctypes.c_void_p
    meter = UnmappedMemory()
    before = read(meter)
    segment = libc.shmget(0, MIB, 0o600)
    try:
        address = ctypes.c_void_p(libc.shmat(segment, None, 0))
        ctypes.memset(address, 1, MIB)
        assert read(meter) == before
        libc.shmdt(address)
        assert read(meter) - before == MIB
        assert UnmappedMemory().read([]) == 0
    finally:
        libc.shmctl(segment, 0, None)
