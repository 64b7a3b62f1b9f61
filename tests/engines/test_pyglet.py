"""Real windows on a virtual X server, each test in a process of its own."""

import pytest

from tests.support import FLAT, run_python

PRELUDE = """
        import gymnasium as gym, numpy as np, pyglet, leakfree_envs
        from leakfree_envs.engines.pyglet import acquire_window
        from leakfree_envs.engines.pyglet.window import _pool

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
            scene = own._scene()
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
        assert _pool("CarRacing", (1000, 800)).stats.idle == 1
        car.reset()
        print(error(car))
        car.close()
        assert _pool("CarRacing", (1000, 800)).stats == leakfree_envs.PoolStats(1, 1, idle=1)
        with leakfree_envs.Scope() as scope:
            window = acquire_window(scope, "noise", [203, 101])
            image = np.random.default_rng(0).integers(0, 256, (101, 203, 3), np.uint8)

            def draw_image():
                with window.frame():
                    window.draw_image(image)

            print(np.abs(on_screen(window, draw_image) - image).mean())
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
                env.unwrapped._window._triangles._allocate(3000)
                env.render()
            print(heap_per_op(leaky_frame, ops=32, rounds=1, warmup=0))
        """,
        env={"DISPLAY": display},
    )
    *ours, leaky = map(float, printed.split())
    assert len(ours) == 6
    assert max(ours) < FLAT, ours
    assert leaky > 10_000


def test_a_frame_takes_many_draws_and_refuses_bad_ones(display):
    printed = run_python(
        PRELUDE
        + """
        def draw():
            with window.frame(background=(0, 0, 255)):
                window.draw_triangles([(0, 0), (20, 0), (0, 20)] * 9000, (255, 0, 0))
                window.draw_triangles([(40, 30), (20, 30), (40, 10)], [(0, 255, 0)] * 3)

        def attempt(call, *arguments):
            try:
                call(*arguments)
            except (ValueError, gym.error.Error) as error:
                print(error)

        with leakfree_envs.Scope() as scope:
            window = acquire_window(scope, "two draws", (40, 30))
            pixels = on_screen(window, draw)
            print(pixels[-1, 0].tolist(), pixels[0, -1].tolist(), pixels[0, 0].tolist())
            attempt(window.draw_image, pixels)
            with window.frame():
                attempt(window.draw_triangles, [(0, 0), (1, 1)], (0, 0, 0))
                attempt(window.draw_image, pixels[0])
        """,
        env={"DISPLAY": display},
    )
    colors, outside, corners, image = printed.splitlines()
    assert colors == "[255, 0, 0] [0, 255, 0] [0, 0, 255]"
    assert "draw inside" in outside
    assert "not (2, 2)" in corners
    assert "not (40, 3)" in image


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
