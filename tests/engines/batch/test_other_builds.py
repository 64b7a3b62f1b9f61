"""The solver as other compilers build it, and for another CPU, gives this build's bytes."""

import struct
import subprocess
from pathlib import Path

import pytest

from tests.engines.batch import table
from tests.engines.batch.scenes import Scene, built
from tests.support import SOURCE, require_programs

SOURCES = [
    Path(__file__).with_name("replay.cpp"),
    *(SOURCE / "engines/batch/solver").glob("*.cpp"),
]
STEPS = 150


def framed(worlds):
    return b"".join(struct.pack("<I", len(saved := world.save())) + saved for world in worlds)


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

    worlds = [built(Scene(seed, [None, 3, 5][seed % 3])) for seed in range(48)]
    command = [*emulator, tmp_path / "replay", str(STEPS)]
    theirs = subprocess.run(command, input=framed(worlds), capture_output=True, check=True)
    for _ in range(STEPS):
        table.step(worlds)
    assert b"baseline, own sines: 1" in theirs.stderr
    assert theirs.stdout == framed(worlds) * len(theirs.stderr.splitlines())
