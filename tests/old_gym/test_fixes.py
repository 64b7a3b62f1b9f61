"""`patch()` and `leakfree run` on the real old gym, each beside the unmended twin."""

import os
import subprocess
import sys

import pytest

from tests.old_gym.loops import is_0_21
from tests.support import FLAT, ROOT, run_python

pytestmark = pytest.mark.old_gym

EXACT_HEAP = {"PYTHONMALLOC": "malloc", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
BOX2D = ["CarRacing", "LunarLander", "BipedalWalker"]


def probe(what, name, mended_by=None):
    command = [sys.executable, "-m", "tests.old_gym.probes", what, name]
    if mended_by == "run":
        command = [sys.executable, "-m", "leakfree_envs", "run", "--", *command]
    elif mended_by == "patch":
        command.append("patch")
    variables = {**os.environ, **EXACT_HEAP}
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "did not apply" not in done.stderr
    return done.stdout.splitlines()[-1]


@pytest.mark.parametrize("name", ["CarRacing", "LunarLander"])
def test_resets_are_mended(name):
    assert float(probe("resets", name)) > 1000
    assert float(probe("resets", name, "patch")) < FLAT
    assert float(probe("resets", name, "run")) < FLAT


def test_the_walkers_resets_stay_flat():
    assert float(probe("resets", "BipedalWalker", "patch")) < FLAT


@pytest.mark.parametrize("name", [*BOX2D, "CartPole", "MountainCar", "Acrobot", "Pendulum"])
def test_make_and_close_is_mended(name):
    if is_0_21() or name in BOX2D:  # 0.26's others have neither a pyglet window nor a world
        assert float(probe("make_and_close", name)) > (5000 if is_0_21() else 300)
    assert float(probe("make_and_close", name, "patch")) < 100


def test_leakfree_run_mends_make_and_close():
    assert float(probe("make_and_close", "CarRacing", "run")) < 100


def test_make_and_close_is_flat_in_a_plain_loop():
    assert float(probe("plain_loop", "CarRacing")) > 50_000
    assert float(probe("plain_loop", "CarRacing", "patch")) < 500


@pytest.mark.parametrize("name", [*BOX2D, "CartPole"])
def test_episodes_and_pixels_stay_the_same(name):
    assert probe("episodes", name, "patch") == probe("episodes", name)


def test_the_fix_can_come_and_go_under_open_windows():
    run_python("""
        import gc
        import leakfree_envs
        from tests.old_gym.loops import exact, make, play

        def drawn():
            env = make("CartPole", frames=True)
            return env, exact(play(env, 0, 1, frames=True))

        before, expected = drawn()
        assert leakfree_envs.patch("gym") == ["gym"]
        first, second = drawn(), drawn()
        for env in (before, before, first[0]):
            env.close()
        assert leakfree_envs.unpatch() == ["gym"]
        gc.collect()
        second[0].close()
        assert first[1] == second[1] == drawn()[1] == expected
    """)
