import subprocess
import sys
import textwrap
import threading

import gymnasium as gym
import pytest

import leakfree_envs
from leakfree_envs.testing import assert_leak_free, soak
from tests.diagnosis.soak.awkward import Raises, Slow
from tests.diagnosis.soak.specimens import Malloc, Plain

BRIEF = {"scenarios": "reset", "duration": 0.2}


class Local(Plain):
    pass


def test_soak_is_one_function_under_both_names():
    assert soak is leakfree_envs.soak


def test_a_clean_environment_passes():
    (result,) = assert_leak_free(Local, scenarios=["reset"], duration="3s")
    assert (result.target, result.scenario, result.verdict) == ("Local", "reset", "flat")
    assert "smallest leak it could have seen" in result.evidence


def test_a_leak_fails_with_the_evidence():
    leak = True
    with pytest.raises(AssertionError, match=r"reset: leak.* 48 B per reset \(99% interval"):
        assert_leak_free(lambda: Malloc(leak), scenarios="reset", duration=3)


@pytest.mark.parametrize(("env", "message"), [(Slow, "inconclusive"), (Raises, "diverged")])
@pytest.mark.slow
def test_what_is_not_cleared_fails(env, message):
    with pytest.raises(AssertionError, match=message):
        assert_leak_free(env, **BRIEF)


@pytest.mark.parametrize("target", ["OnlyHere-v0", "OnlyHere", lambda: gym.make("OnlyHere-v0")])
def test_an_id_registered_only_in_this_process(target, monkeypatch):
    spec = gym.envs.registration.EnvSpec("OnlyHere-v0", lambda: Local())
    monkeypatch.setitem(gym.registry, spec.id, spec)
    (result,) = soak(target, **BRIEF)
    assert result.verdict != "error", result.evidence


def test_a_stock_id_that_this_process_has_replaced(monkeypatch):
    spec = gym.envs.registration.EnvSpec("CartPole-v1", Raises)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert "diverged" in soak(spec.id, **BRIEF)[0].evidence


SCRIPT = """
    import ctypes
    import gymnasium as gym
    from leakfree_envs.testing import soak

    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    libc.free.argtypes = [ctypes.c_void_p]

    class Env(gym.Env):
        action_space = observation_space = gym.spaces.Discrete(1)
        def reset(self, *, seed=None, options=None):
            libc.free(libc.malloc(40))
            return 0, {}
        def step(self, action):
            return 0, 0.0, False, False, {}

    def test_it():
        gym.register("Mine-v0", f"{__name__}:Env")
        for target in (lambda: Env(), "Mine-v0"):
            (result,) = soak(target, scenarios="reset", duration=0.2)
            assert result.verdict != "error", result.evidence

    if __name__ == "__main__":
        test_it()
"""


@pytest.mark.parametrize(
    "launcher", [[], ["-m", "pytest", "--import-mode=importlib"]], ids=["script", "pytest"]
)
@pytest.mark.slow
def test_a_class_in_a_file_that_cannot_be_imported_by_name(tmp_path, launcher):
    file = tmp_path / ".hidden" / "my-checks" / "test_env.py"
    file.parent.mkdir(parents=True)
    file.write_text(textwrap.dedent(SCRIPT))
    command = [sys.executable, *launcher, str(file)]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_mistakes_are_refused_before_anything_runs():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot send the target"):
        soak(lambda: lock)
    with pytest.raises(TypeError, match="not Local"):
        soak(Local())
    with pytest.raises(ValueError, match="choose from reset, step"):
        soak(Local, scenarios="rest")
    with pytest.raises(ValueError, match="no scenario"):
        assert_leak_free(Local, scenarios=[])
    with pytest.raises(ValueError, match="not a duration"):
        soak(Local, duration="soon")
