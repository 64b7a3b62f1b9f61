"""What takes a fresh process to show: imports, forks, and exit."""

import pytest

from tests.support import run_python

pytest.importorskip("panda3d")

NO_DISPLAY = {"DISPLAY": None, "WAYLAND_DISPLAY": None}

FORKING = """
    import os, signal, sys, warnings
    from panda3d import core
    from leakfree_envs.engines.panda3d import render

    warnings.simplefilter("ignore", DeprecationWarning)
    camera = core.NodePath(core.Camera("camera"))

    def draw(pipe):
        try:
            print(render(camera, 8, pipe=pipe, background=(1, 0, 0))[0, 0, 0], flush=True)
        except RuntimeError as error:
            print("spawn" if "spawn" in str(error) else error, flush=True)

    def in_a_child(*pipes):
        if (child := os.fork()) == 0:
            signal.alarm(120)
            for pipe in pipes:
                draw(pipe)
            sys.exit()  # not os._exit: the child's atexit handlers and destructors must not hang
        assert os.waitpid(child, 0)[1] == 0
"""


def test_importing_and_sizing_the_cache_load_nothing_of_panda3d():
    code = """
        import sys, leakfree_envs, leakfree_envs.engines.panda3d
        leakfree_envs.set_terrain_cache_size("256MB")
        print("panda3d" in sys.modules)
    """
    assert run_python(code).split() == ["False"]


def test_without_panda3d_the_error_says_what_to_install():
    code = """
        import sys
        sys.modules["panda3d"] = None
        import gymnasium as gym
        from leakfree_envs.engines import panda3d as engine

        for use in (lambda: gym.make("LeakFreeTerrainDrive-v0"), lambda: engine.render(None, 8)):
            try:
                use()
            except gym.error.DependencyNotInstalled as error:
                print(error)
        engine.shutdown()
    """
    assert run_python(code).count('pip install "leakfree-envs[panda3d]"') == 2


def test_a_fork_may_draw_unless_egl_ran_before_it():
    code = """
    draw("software")
    in_a_child("software", "egl")
    draw("egl")
    in_a_child("egl", "software")
    draw("egl")
    """
    printed = run_python(FORKING + code, env=NO_DISPLAY).split()
    assert printed == ["255", "255", "255", "255", "spawn", "255", "255"]


def test_egl_started_by_another_library_counts_too():
    code = """
    import pyglet
    pyglet.options["headless"] = True
    window = pyglet.window.Window()
    if (child := os.fork()) == 0:
        signal.alarm(120)
        draw("egl")
        os._exit(0)
    os.wait()
    """
    assert run_python(FORKING + code, env=NO_DISPLAY).split() == ["spawn"]


def test_egl_leaves_a_pyglet_windows_context_current(display):
    code = """
    import pyglet
    window = pyglet.window.Window(64, 64)
    for _ in range(2):
        draw("egl")
        pyglet.gl.glClearColor(0, 1, 0, 1)
        window.clear()
        print(*pyglet.image.get_buffer_manager().get_color_buffer().get_image_data().get_data()[:3])
    """
    printed = run_python(FORKING + code, env={"DISPLAY": display}).splitlines()
    assert printed == ["255", "0 255 0"] * 2
