"""The solver as other compilers build it, and for another CPU, gives this build's bytes."""

import contextlib
import struct
import subprocess
from pathlib import Path

import pytest

from tests.support import SOURCE, require_programs
from tests.worlds.scenes import Ours, Plan, engine_bytes

SOURCES = [
    Path(__file__).with_name("replay.cpp"),
    *(SOURCE / "engines/batch/solver").glob("*.cpp"),
]
STEPS = 150


def framed(batches):
    saved = [each for ours in batches for each in engine_bytes(ours.worlds)]
    return b"".join(struct.pack("<I", len(each)) + each for each in saved)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "emulator"), [("aarch64-linux-gnu-g++", ["qemu-aarch64"]), ("clang++", [])]
)
def test_saved_worlds_go_on_to_the_same_bytes(compiler, emulator, tmp_path):
    require_programs(compiler, *emulator)
    flags = [
        "-std=c++17",
        "-O2",
        "-ffp-contract=off",
        "-Wno-psabi",
        "-static",
        f"-I{SOURCE.parent}",
    ]
    subprocess.run([compiler, *flags, *SOURCES, "-o", tmp_path / "replay"], check=True)

    with contextlib.ExitStack() as stack:
        plans = [Plan(seed) for seed in range(20)]
        batches = [stack.enter_context(Ours(p, [p.changes() for _ in range(3)])) for p in plans]
        command = [*emulator, tmp_path / "replay", str(STEPS)]
        theirs = subprocess.run(command, input=framed(batches), capture_output=True, check=True)
        for ours in batches:
            ours.worlds.step(STEPS)
        assert b"baseline, own sines: 1" in theirs.stderr
        assert theirs.stdout == framed(batches) * len(theirs.stderr.splitlines())
