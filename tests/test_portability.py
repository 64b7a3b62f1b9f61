"""The package where POSIX, Box2D or pyglet 2 is missing. These hide names: they run on Linux."""

import pytest

from tests.support import run_python

AS_ON_WINDOWS = """
        # The libraries load first, since each has its own code for each system.
        import asyncio, multiprocessing.connection, multiprocessing.shared_memory, tempfile
        import cloudpickle, gymnasium, psutil, rich.console, rich.live
        import mmap, os, select, signal, socket, sys

        for name in "fcntl grp pty pwd resource termios tty".split():
            sys.modules[name] = None
        for module, names in {
            os: "O_CLOEXEC O_NONBLOCK WNOHANG fork getpgid getpgrp getuid killpg memfd_create "
                "pidfd_open pipe2 register_at_fork sched_getaffinity setpgid setsid sysconf wait "
                "waitid",
            mmap: "MAP_ANONYMOUS MAP_PRIVATE MAP_SHARED PROT_READ PROT_WRITE",
            select: "PIPE_BUF POLLHUP POLLIN POLLOUT epoll poll",
            signal: "SIG_BLOCK alarm pthread_sigmask setitimer sigtimedwait sigwait",
            socket: "AF_UNIX SCM_RIGHTS recv_fds send_fds",
        }.items():
            for name in names.split():
                vars(module).pop(name, None)
        for number in signal.Signals:
            if number.name not in "SIGABRT SIGFPE SIGILL SIGINT SIGSEGV SIGTERM":
                vars(signal).pop(number.name)
        sys.platform = "win32"
"""


def test_every_module_imports_and_every_help_prints_without_posix():
    printed = run_python(
        AS_ON_WINDOWS
        + """
        import importlib, pkgutil, leakfree_envs
        from leakfree_envs.cli.main import _COMMANDS, main

        # These import another library, which would look for the real system.
        others = ("jax", "sb3", "pettingzoo", "metadrive", "painters", "terrain_drive")
        for module in pkgutil.walk_packages(leakfree_envs.__path__, "leakfree_envs.", repr):
            if not module.name.endswith("__main__") and not any(n in module.name for n in others):
                try:
                    importlib.import_module(module.name)
                except Exception as error:
                    print("failed:", module.name, repr(error))
        for command in _COMMANDS:
            try:
                main([command, "--help"])
            except SystemExit as end:
                print("status", end.code)
        """
    )
    assert [line for line in printed.splitlines() if line.startswith("failed:")] == []
    assert printed.count("status 0") == 4


def test_what_needs_posix_is_refused_in_one_sentence():
    printed = run_python(
        AS_ON_WINDOWS
        + """
        import leakfree_envs
        from leakfree_envs.cli.main import main

        sys.stderr = sys.stdout
        for command in ("run -- python", "watch -- python", "soak CartPole-v1"):
            assert main(command.split()) == 2
        for call in (leakfree_envs.Recycled, leakfree_envs.soak, leakfree_envs.Checkpoints):
            try:
                call("CartPole-v1")
            except NotImplementedError as error:
                print(error)
        """
    )
    assert ["Windows" in line for line in printed.splitlines()] == [True] * 6, printed


def test_only_human_mode_needs_pyglet_2():
    printed = run_python("""
        import sys, types, gymnasium as gym, leakfree_envs

        for pyglet in (None, types.SimpleNamespace(version="1.5.31")):
            sys.modules["pyglet"] = pyglet
            with gym.make("LeakFreeCarRacing-v0", render_mode="rgb_array") as env:
                env.reset()
                assert env.render().shape == (400, 600, 3)
            try:
                gym.make("LeakFreeLunarLander-v0", render_mode="human").reset()
            except gym.error.DependencyNotInstalled as error:
                print(error)
    """)
    assert "needs pyglet 2.1, and none is installed" in printed
    assert "needs pyglet 2.1, and 1.5.31 is installed" in printed


def test_the_batch_ids_need_no_box2d():
    assert "It works" in run_python("import tests.without_box2d")


@pytest.mark.slow
def test_the_tools_need_no_box2d(tmp_path):
    for library in ("Box2D", "pyglet"):
        (tmp_path / f"{library}.py").write_text(f"raise ModuleNotFoundError(name={library!r})")
    printed = run_python(
        """
        import leakfree_envs
        lander = "LeakFreeBatch/LunarLander-v3"
        with leakfree_envs.Recycled(lander) as env:
            print(env.reset()[0].shape)
        print(leakfree_envs.soak(lander, scenarios="reset", duration=0.5)[0].verdict)
        """,
        env={"PYTHONPATH": str(tmp_path)},
    )
    shape, verdict = printed.split()
    assert shape == "(8,)"
    assert verdict != "error"
