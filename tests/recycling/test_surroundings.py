"""Scripts and processes of the kinds that trainers really are."""

import os
import subprocess
import sys
import textwrap

import pytest

from leakfree_envs import Recycled
from tests.recycling.envs import Walk
from tests.support import run_python

DIE = """
import os
import gymnasium as gym
import leakfree_envs

class Die(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1000)

    def __init__(self, bonus=0):
        self.bonus = bonus

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.integers(1000), {"bonus": self.bonus}

    def step(self, action):
        return self.np_random.integers(1000), 0.0, False, False, {}

def rolls(env):
    with env:
        return [env.reset(seed=None if number else 0) for number in range(4)]
"""


def run_script(folder, code, name="train.py"):
    (folder / name).write_text(DIE + textwrap.dedent(code))
    return subprocess.run(
        [sys.executable, name], cwd=folder, capture_output=True, text=True, timeout=120
    )


def test_a_script_without_a_main_guard_runs_once_and_its_ids_reach_the_worker(tmp_path):
    finished = run_script(
        tmp_path,
        """
        import signal, socket, threading
        print("top of the script")
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        socket.setdefaulttimeout(0.001)
        gym.register("Die-v0", Die, kwargs={"bonus": 3})
        gym.register("Unpicklable-v0", Die, kwargs={"bonus": threading.Lock()})
        assert rolls(leakfree_envs.Recycled(Die, max_episodes=1)) == rolls(Die())

        env = leakfree_envs.Recycled("Die-v0", max_episodes=1)
        assert env.spec.entry_point is Die
        if os.fork() == 0:
            try:
                env.reset()
            except RuntimeError as error:
                os.write(2, str(error).encode())
            env.close()
            os._exit(0)
        os.wait()
        assert rolls(env) == rolls(Die(3))
        """,
    )
    assert finished.stderr == "Recycled(Die-v0) belongs to another process: make it after the fork"
    assert (finished.returncode, finished.stdout) == (0, "top of the script\n")


def test_a_scripts_classes_are_not_overwritten_by_their_copies(tmp_path):
    finished = run_script(
        tmp_path,
        """
        LEVEL = 1

        class Report:
            made = 0

            def __init__(self):
                Report.made += 1

            def level(self):
                return LEVEL

        class Reporting(Die):
            def step(self, action):
                return 0, Report.made, False, False, {"report": Report()}

        gym.register("Reporting-v0", Reporting)
        with leakfree_envs.Recycled("Reporting-v0") as env:
            env.reset()
            Report.made, LEVEL = 100, 2
            for count in range(3):
                _, made_there, _, _, info = env.step(Report())
                assert made_there == count
            assert (type(info["report"]), Report.made, Report().level()) == (Report, 103, 2)
        """,
    )
    assert finished.returncode == 0, finished.stderr


def test_a_module_that_makes_an_env_on_import_is_refused_and_does_not_recurse(tmp_path):
    finished = run_script(
        tmp_path,
        """
        gym.register("Die-v0", "train:Die")
        leakfree_envs.Recycled("Die-v0")
        """,
    )
    assert finished.returncode == 1
    assert 'move that under `if __name__ == "__main__":`' in finished.stderr


@pytest.mark.slow
def test_it_works_inside_daemonic_workers(tmp_path):
    finished = run_script(
        tmp_path,
        """
        import multiprocessing

        def recycled_rolls():
            assert multiprocessing.current_process().daemon
            return rolls(leakfree_envs.Recycled(Die, max_episodes=1))

        if __name__ == "__main__":
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    assert pool.apply(recycled_rolls) == rolls(Die())
        """,
    )
    assert finished.returncode == 0, finished.stderr


@pytest.mark.slow
def test_an_id_that_the_worker_does_not_make_imports_nothing_there(tmp_path):
    (tmp_path / "heavy.py").write_text("def make(): pass")
    finished = run_script(
        tmp_path,
        """
        import sys, heavy
        gym.register("Heavy-v0", heavy.make)
        with leakfree_envs.Recycled(lambda: Die(("heavy" in sys.modules, sys.argv))) as env:
            assert env.bonus == (False, ["train.py"])
        """,
    )
    assert finished.returncode == 0, finished.stderr


def test_a_traceback_shows_the_lines_of_a_module_that_was_loaded_by_path(tmp_path):
    (tmp_path / "broken.py").write_text("def make():\n    return 1 / 0  # here\n")
    finished = run_script(
        tmp_path,
        """
        import importlib.util, sys
        spec = importlib.util.spec_from_file_location("made_up", "broken.py")
        module = sys.modules["made_up"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        leakfree_envs.Recycled(module.make)
        """,
    )
    assert 'broken.py", line 2, in make\n    return 1 / 0  # here' in finished.stderr
    assert finished.stderr.endswith("ZeroDivisionError: division by zero\n")


def test_a_module_that_was_loaded_by_path_keeps_what_was_set_on_it(tmp_path):
    source = "import gymnasium\nID = 'CartPole-v1'\ndef make(): return gymnasium.make(ID)\n"
    (tmp_path / "config.py").write_text(source)
    finished = run_script(
        tmp_path,
        """
        import importlib.util, sys
        spec = importlib.util.spec_from_file_location("made_up", "config.py")
        module = sys.modules["made_up"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        module.ID = "Pendulum-v1"
        with leakfree_envs.Recycled(module.make, prewarm=False) as env:
            print(env.spec.id)
        """,
    )
    assert finished.stdout == "Pendulum-v1\n", finished.stderr


def test_later_workers_get_the_folder_and_variables_of_the_first(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMULATOR_MODE", "first")
    monkeypatch.setenv("OMPI_COMM_WORLD_RANK", "0")
    folder = os.getcwd()
    with Recycled(Walk, max_episodes=1, prewarm=False) as env:
        monkeypatch.setenv("SIMULATOR_MODE", "second")
        monkeypatch.chdir(tmp_path)
        env.reset()
        env.reset()
        seen, variables = env.run(lambda core: (os.getcwd(), dict(os.environ)))
    assert (seen, variables["SIMULATOR_MODE"]) == (folder, "first")
    assert "OMPI_COMM_WORLD_RANK" not in variables


def test_it_works_after_openmp_has_run():
    code = """
        import ctypes, threading
        from leakfree_envs import Recycled
        from tests.recycling.envs import Walk

        def threads_of_a_parallel_region(_=None):
            seen, callback = set(), ctypes.CFUNCTYPE(None, ctypes.c_void_p)
            body = callback(lambda _: seen.add(threading.get_ident()))
            ctypes.CDLL("libgomp.so.1").GOMP_parallel(body, None, 2, 0)
            return len(seen)

        assert threads_of_a_parallel_region() == 2
        with Recycled(Walk, max_episodes=1, reset_timeout=60, max_failures=1) as env:
            print([env.reset() and env.run(threads_of_a_parallel_region) for _ in range(3)])
    """
    assert run_python(code) == "[2, 2, 2]\n"


@pytest.mark.slow
def test_it_works_after_gl_has_run(display):
    code = """
        from leakfree_envs import Recycled
        from tests.recycling.envs import Walk

        def red_of_a_new_window(_=None):
            import pyglet
            window = pyglet.window.Window(8, 8, visible=False)
            pyglet.gl.glClearColor(1, 0, 0, 1)
            window.clear()
            pyglet.gl.glFinish()
            pixels = pyglet.image.get_buffer_manager().get_color_buffer().get_image_data()
            return pixels.get_bytes()[0]

        assert red_of_a_new_window() == 255
        with Recycled(Walk, max_episodes=1, reset_timeout=60, max_failures=1) as env:
            print([env.reset() and env.run(red_of_a_new_window) for _ in range(2)])
    """
    assert run_python(code, env={"DISPLAY": display, "LP_NUM_THREADS": "2"}) == "[255, 255]\n"


@pytest.mark.slow
def test_fixes_that_the_trainer_switched_on_reach_the_workers():
    code = """
        import gymnasium as gym
        import leakfree_envs
        from tests.support import heap_per_op

        def factory():
            env = gym.make("LunarLander-v3").unwrapped
            env.leak = lambda: heap_per_op(lambda: env.reset(seed=0))
            return env

        for _ in range(2):
            with leakfree_envs.Recycled(factory, prewarm=False) as env:
                print(env.leak())
            leakfree_envs.patch("box2d")
    """
    unpatched, patched = map(float, run_python(code).split()[-2:])
    assert unpatched > 1000
    assert patched < 16


@pytest.mark.slow
def test_it_works_with_the_standard_streams_closed(tmp_path):
    finished = run_script(
        tmp_path,
        """
        class Chatty(Die):
            def reset(self, **kwargs):
                os.write(1, b"a line from native code")
                os.write(2, b"and another")
                return super().reset(**kwargs)

        os.closerange(0, 3)
        assert rolls(leakfree_envs.Recycled(Chatty, max_episodes=2)) == rolls(Die())
        """,
    )
    assert finished.returncode == 0


@pytest.mark.slow
def test_a_descriptor_limit_is_refused_with_a_number_that_is_enough(tmp_path):
    finished = run_script(
        tmp_path,
        """
        import re, resource

        def make_under(limit):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, 500))
            return leakfree_envs.RecycledVectorEnv([Die] * 3, max_episodes=1)

        try:
            make_under(44)
        except OSError as error:
            envs = make_under(int(re.search(r"ulimit -n (\\d+)", str(error))[1]))
        for _ in range(6):
            envs.reset()
        print(envs.stats.recycles, envs.stats.failures)
        envs.close()
        """,
    )
    assert finished.stdout == "15 0\n", finished.stderr


def test_other_systems_are_refused_in_a_sentence(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(NotImplementedError, match="recycled workers need a POSIX system"):
        Recycled(Walk)
