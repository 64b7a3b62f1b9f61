import os
import signal
import subprocess
import sys
import textwrap
import venv

import pytest

from leakfree_envs.cli.main import main
from leakfree_envs.fixes.at_startup import FIX_OF_LIBRARY
from leakfree_envs.fixes.registry import NAMES
from leakfree_envs.processes.starting import python_command
from leakfree_envs.registration import STOCK_TWINS

LEAKFREE = python_command("leakfree_envs.cli.main")
PROBE = """
def is_mended():
    import Box2D
    shape = Box2D.b2CircleShape()
    Box2D.b2FixtureDef(shape=shape)
    return bool(shape.thisown)
"""


@pytest.fixture
def run(tmp_path):
    """Run a script under `leakfree run`, in an empty folder."""

    def run(script, *flags, python=sys.executable, arguments=(), env=None, status=0, **options):
        (tmp_path / "train.py").write_text(PROBE + textwrap.dedent(script))
        finished = subprocess.run(
            [*LEAKFREE, "run", *flags, "--", python, "train.py", *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYGAME_HIDE_SUPPORT_PROMPT": "1", **(env or {})},
            capture_output=True,
            text=True,
            **options,
        )
        assert finished.returncode == status, finished.stderr
        return finished

    return run


def test_the_program_and_every_kind_of_worker_are_mended(run):
    script = """
        import multiprocessing, os, subprocess, sys

        def in_subprocess(env):
            command = [sys.executable, "-c", "import train; print(train.is_mended())"]
            return subprocess.check_output(command, env=env, text=True).strip()

        if __name__ == "__main__":
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(is_mended))
            print(in_subprocess(os.environ), is_mended())
            print(in_subprocess({**os.environ, "PYTHONPATH": ""}))  # the control
    """
    assert run(script).stdout.split() == ["True"] * 5 + ["False"]


def test_stock_ids_stay_stock_and_close_is_mended(run):
    script = """
        import gymnasium
        with gymnasium.make("CarRacing-v3") as env:
            env.reset()
        print(type(env.unwrapped).__module__, env.unwrapped.world.bodyCount)
    """
    assert run(script).stdout.split() == ["gymnasium.envs.box2d.car_racing", "0"]


@pytest.mark.parametrize(
    "first_import", ["gymnasium", "leakfree_envs", "Box2D", "gymnasium.envs.box2d"]
)
def test_replace_makes_our_envs_under_the_stock_ids(run, first_import):
    script = f"""
        import {first_import}, gymnasium
        for env_id in {[*STOCK_TWINS, "CartPole-v1"]}:
            with gymnasium.make(env_id) as env:
                print(type(env.unwrapped).__module__.partition(".")[0])
    """
    finished = run(script, "--replace")
    assert finished.stdout.split() == ["leakfree_envs"] * 5 + ["gymnasium"]
    assert "Gymnasium's own env" not in finished.stderr


def test_replace_reaches_spawned_vector_workers(run):
    script = """
        import gymnasium

        def make():
            env = gymnasium.make("LunarLander-v3", continuous=True)
            env.unwrapped.origin = type(env.unwrapped).__module__.partition(".")[0]
            return env

        if __name__ == "__main__":
            envs = gymnasium.vector.AsyncVectorEnv([make], context="spawn")
            envs.reset(seed=0)
            envs.step(envs.action_space.sample())
            print(*envs.get_attr("origin"), envs.get_attr("spec")[0].id)
            envs.close()
    """
    assert run(script, "--replace").stdout.split() == ["leakfree_envs", "LunarLander-v3"]


def test_the_program_starts_as_it_would_alone(run):
    script = """
        import sys
        assert not {"numpy", "gymnasium", "leakfree_envs"} & set(sys.modules)
        assert not [entry for entry in sys.path if entry.endswith("startup")]
        print(sys.argv[1:], input())
        sys.exit(7)
    """
    finished = run(script, arguments=["--replace", "--", "-I", "a b"], input="typed", status=7)
    assert finished.stdout == "['--replace', '--', '-I', 'a b'] typed\n"
    assert finished.stderr == ""


def test_a_signal_ends_the_command_as_it_ends_the_program():
    command = [*LEAKFREE, "run", "sh", "-c", "kill -PIPE $$"]
    assert subprocess.run(command).returncode == -signal.SIGPIPE


@pytest.mark.parametrize("ending", ["", "raise KeyError('theirs failed')"])
def test_an_existing_sitecustomize_still_runs(run, tmp_path, ending):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(f"import sys; sys.runs = MARK = 1\n{ending}")
    script = """
        import sys
        print(is_mended(), sys.runs, hasattr(sys.modules.get("sitecustomize"), "MARK"))
    """
    finished = run(script, env={"PYTHONPATH": str(tmp_path / "site")})
    assert finished.stdout.split() == ["True", "1", str(not ending)]
    assert ("theirs failed" in finished.stderr) == bool(ending)


def test_an_interpreter_that_cannot_load_the_fixes_says_so_and_runs_on(run, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    (tmp_path / "Box2D.py").touch()
    python = str(tmp_path / "bare/bin/python")
    finished = run("import Box2D; print('ran')", python=python, env={"PYTHONPATH": ""})
    assert finished.stdout == "ran\n"
    assert "runs without the 'box2d' fix" in finished.stderr
    assert "No module named 'gymnasium'" in finished.stderr


def test_every_fix_has_a_library_that_sets_it_off():
    assert tuple(FIX_OF_LIBRARY.values()) == NAMES


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([], "name a program to run"),
        (["--"], "name a program to run"),
        (["--", "no-such-program"], "cannot run no-such-program: No such file"),
        (["--", "train.py", "a b"], "try: leakfree run -- python train.py 'a b'"),
        (["--", "python train.py"], "leave out the quotes"),
        (["--", "/nowhere/python", "-I", "train.py"], "python -I skips the start-up hook"),
        (["--", "/nowhere/python3.12", "-X", "dev", "-uE", "train.py"], "python -E skips"),
        (["--", "/nowhere/python", "-WIgnore", "-c", "-S"], "cannot run"),
        (["--", "/nowhere/python", "-m", "train", "-E"], "cannot run"),
    ],
)
def test_a_command_that_cannot_work_is_one_clear_line(command, message, capsys):
    assert main(["run", *command]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
    assert signal.getsignal(signal.SIGPIPE) == signal.SIG_IGN
