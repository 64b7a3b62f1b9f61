"""What a script's env may rely on, in the children of both soak() and Recycled."""

import subprocess
import sys

import pytest

import leakfree_envs
from tests.support import run_python

SCRIPT = """
import ctypes, multiprocessing, sys
import gymnasium as gym
import leakfree_envs

libm = ctypes.CDLL("libm.so.6")
libm.cos.restype, libm.cos.argtypes = ctypes.c_double, [ctypes.c_double]
frexp = ctypes.CDLL("libm.so.6").frexp
frexp.restype, frexp.argtypes = ctypes.c_double, [ctypes.c_double, ctypes.POINTER(ctypes.c_int)]

class Answer:
    value = 42

def serve(pipe):
    pipe.send(Answer())

class Env(gym.Env):
    action_space = observation_space = gym.spaces.Discrete(1)

    def __init__(self, method):
        context = multiprocessing.get_context(method)
        ours, theirs = context.Pipe()
        server = context.Process(target=serve, args=[theirs])
        server.start()
        theirs.close()
        answer = ours.recv()
        server.join()
        assert (type(answer), answer.value) == (Answer, 42)

    def reset(self, *, seed=None, options=None):
        assert (libm.cos(0), frexp(6, ctypes.c_int())) == (1.0, 0.75)
        return 0, {}

    def step(self, action):
        return 0, 0.0, False, False, {}

if __name__ == "__main__":
    gym.register("Mine-v0", "__main__:Env", kwargs={"method": sys.argv[1] or None})
    with leakfree_envs.Recycled("Mine-v0", prewarm=False, max_failures=1) as env:
        assert env.reset() == (0, {})
    (result,) = leakfree_envs.soak("Mine-v0", scenarios="reset", duration=0.2)
    assert result.verdict != "error", result.evidence
"""


@pytest.mark.parametrize("start_method", ["", pytest.param("forkserver", marks=pytest.mark.slow)])
def test_a_script_with_c_libraries_an_id_and_a_process_of_its_own(tmp_path, start_method):
    """The default method is forkserver from Python 3.14 on."""
    (tmp_path / "train.py").write_text(SCRIPT)
    command = [sys.executable, "train.py", start_method]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.slow
def test_a_script_that_runs_under_a_made_up_name_is_not_run_again(tmp_path):
    (tmp_path / "job.py").write_text(
        "import gymnasium as gym, leakfree_envs\n"
        "def make(): return gym.make('CartPole-v1')\n"
        "print('running')\n"
        "leakfree_envs.Recycled(make, prewarm=False).close()\n"
    )
    code = f"""
        import importlib.util, sys
        spec = importlib.util.spec_from_file_location("made_up", {str(tmp_path / "job.py")!r})
        sys.modules["made_up"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["made_up"])
    """
    assert run_python(code) == "running\n"


@pytest.mark.slow
def test_a_soak_runs_with_the_fixes_in_force():
    def soak():
        return leakfree_envs.soak("LunarLander-v3", scenarios="reset", duration="3s")[0]

    assert soak().verdict == "leak"
    leakfree_envs.patch("box2d")
    try:
        result = soak()
    finally:
        leakfree_envs.unpatch("box2d")
    assert result.verdict == "flat"
