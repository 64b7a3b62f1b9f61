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


def framed(ours):
    saved = engine_bytes(ours.worlds)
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
        before, after = [], []
        for plan in map(Plan, range(20)):
            ours = stack.enter_context(Ours(plan, [plan.changes() for _ in range(3)]))
            saved = framed(ours)
            with contextlib.suppress(FloatingPointError):  # its joints contradict each other
                ours.worlds.step(STEPS)
                before.append(saved), after.append(framed(ours))
        assert len(after) > 15
        command = [*emulator, tmp_path / "replay", str(STEPS)]
        theirs = subprocess.run(command, input=b"".join(before), capture_output=True, check=True)
        assert b"baseline, own sines: 1" in theirs.stderr
        assert theirs.stdout == b"".join(after) * len(theirs.stderr.splitlines())
