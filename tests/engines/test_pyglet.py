"""Real windows on a virtual X server, each test in a process of its own."""

import pytest

from tests.support import FLAT, run_python

PRELUDE = """
        import gymnasium as gym, numpy as np, pyglet, leakfree_envs
        from leakfree_envs.engines.pyglet import window_pool

        def make(name):
            env = gym.make(f"LeakFree{name}-v0", render_mode="human")
            env.unwrapped.metadata = {**env.unwrapped.metadata, "render_fps": None}
            env.reset(seed=1)
            return env

        def on_screen(borrowed, draw):
            window, gl = borrowed._window, pyglet.gl
            pixels = np.zeros((window.height, window.width, 4), np.uint8)
            area = (0, 0, window.width, window.height)

            def read_then_flip():
                gl.glReadPixels(*area, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, pixels.ctypes.data)
                del window.flip
                window.flip()

            window.flip = read_then_flip
            draw()
            assert window.visible
            return pixels[::-1, :, :3].astype(int)

        def error(env):
            own = env.unwrapped
            scene = own._scene(own._episode)
            return np.abs(on_screen(own._window, env.render) - scene.paint(scene.size)).mean()
"""


def test_windows_show_their_scenes_outlive_each_other_and_are_reused(display):
    printed = run_python(
        PRELUDE
        + """
        car, lander = make("CarRacing"), make("LunarLander")
        for _ in range(55):
            car.step([0.2, 1, 0])
            lander.step(2)
        print(error(car), error(lander))
        car.close()
        lander.step(0)
        walker = make("BipedalWalkerHardcore")
        walker.step([0, 0, 0, 0])
        print(error(lander), error(walker))
        lander.close()
        walker.close()
        assert window_pool("CarRacing", (1000, 800)).stats.idle == 1
        car.reset()
        print(error(car))
        car.close()
        assert window_pool("CarRacing", (1000, 800)).stats == leakfree_envs.PoolStats(1, 1, idle=1)
        with window_pool("noise", (203, 101)).lease() as window:
            image = np.random.default_rng(0).integers(0, 256, (101, 203, 3), np.uint8)
            print(np.abs(on_screen(window, lambda: window.show_image(image, None)) - image).mean())
        assert not window._window.visible
        """,
        env={"DISPLAY": display},
    )
    errors = list(map(float, printed.split()))
    assert len(errors) == 6
    assert max(errors) < 1.5


@pytest.mark.slow
def test_frames_and_reopened_windows_are_flat_where_undeleted_vertex_lists_leak(display):
    printed = run_python(
        PRELUDE
        + """
        from tests.support import heap_per_op

        for name in ("CarRacing", "LunarLander", "BipedalWalker"):
            with make(name) as env:
                def frames():
                    env.reset(seed=1)
                    env.action_space.seed(1)  # so that every sample is taken on the same scene
                    for _ in range(9):
                        env.step(env.action_space.sample())
                print(heap_per_op(frames, ops=4, rounds=9) / 10)
            print(heap_per_op(lambda: make(name).close(), ops=15, rounds=7))

        with make("LunarLander") as env:
            def leaky_frame():
                env.unwrapped._window._scenes._allocate(3000)
                env.render()
            print(heap_per_op(leaky_frame, ops=32, rounds=1, warmup=0))
        """,
        env={"DISPLAY": display},
    )
    *ours, leaky = map(float, printed.split())
    assert len(ours) == 6
    assert max(ours) < FLAT, ours
    assert leaky > 10_000


def test_no_display_is_a_clear_error():
    printed = run_python(
        PRELUDE
        + """
        for attempt in range(2):
            try:
                make("CarRacing")
            except gym.error.Error as error:
                print(error)
        """,
        env={"DISPLAY": None},
    )
    assert printed.count("needs a display") == 2
    assert "rgb_array" in printed


def test_a_fork_after_a_window_is_an_error_and_not_a_hang(display):
    printed = run_python(
        PRELUDE
        + """
        import os, signal
        env = make("LunarLander")
        if os.fork() == 0:
            signal.alarm(60)
            for attempt in (env.render, lambda: make("LunarLander")):
                try:
                    attempt()
                except gym.error.Error as error:
                    print(error, flush=True)
            env.close()
            os._exit(0)
        assert os.wait()[1] == 0
        env.step(0)
        env.close()
        """,
        env={"DISPLAY": display},
    )
    assert printed.count('"spawn"') == 2
