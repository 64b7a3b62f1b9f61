"""No use after free and no double free, whatever is shared or dropped first."""

import os
import re
import subprocess
import sys

import pytest

from tests.support import ROOT, require_programs, run_python

# glibc overwrites every block as it is freed, so a stale pointer reads garbage at once.
SCRIBBLE = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


@pytest.mark.parametrize("examples", [200, pytest.param(1000, marks=pytest.mark.slow)])
def test_any_order_of_sharing_and_dropping_is_safe(examples):
    code = f"""
        from hypothesis import HealthCheck, given, settings, strategies as st
        from tests.fixes.box2d_playground import MOVES, play

        moves = st.tuples(st.sampled_from(MOVES), st.integers(0, 5), st.integers(0, 5))

        @given(st.lists(moves, min_size=20, max_size=60))
        @settings(max_examples={examples}, deadline=None, database=None, derandomize=True,
                  suppress_health_check=list(HealthCheck))
        def check(moves):
            play(moves)

        check()
        print("safe")
    """
    assert run_python(code, env=SCRIBBLE).split() == ["safe"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc")
def test_the_playground_sees_a_shape_that_was_freed_too_early():
    code = """
        from tests.fixes.box2d_playground import free_shapes_carelessly
        print(free_shapes_carelessly())
    """
    assert float(run_python(code, env=SCRIBBLE)) != 0.5


@pytest.mark.slow
def test_valgrind_finds_no_invalid_access():
    require_programs("valgrind")
    code = """
import random, sys
from tests.fixes.box2d_playground import MOVES, free_shapes_carelessly, play

print("FIX", file=sys.stderr, flush=True)
pick = random.Random(0)
for _ in range(100):
    play([(pick.choice(MOVES), pick.randrange(6), pick.randrange(6)) for _ in range(50)])
print("CONTROL", file=sys.stderr, flush=True)
free_shapes_carelessly()
"""
    finished = subprocess.run(
        ["valgrind", "-q", "--undef-value-errors=no", sys.executable, "-c", code],
        env={**os.environ, "PYTHONMALLOC": "malloc"},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    _, fix, control = re.split(r"^(?:FIX|CONTROL)$", finished.stderr, flags=re.MULTILINE)
    assert not fix.strip()
    assert "Invalid read" in control
