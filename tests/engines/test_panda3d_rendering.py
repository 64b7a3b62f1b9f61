"""The shared renderer, on both pipes."""

import builtins
import concurrent.futures
import threading

import numpy as np
import pytest

from leakfree_envs.engines import panda3d as engine
from leakfree_envs.engines.panda3d import renderer, rendering
from tests.support import FLAT, heap_per_op, run_python

core = pytest.importorskip("panda3d.core")

both_pipes = pytest.mark.parametrize("pipe", ["software", "egl"])


def camera_on_a_card(color=(1, 0.5, 0, 1)):
    """A camera whose view has a card in exactly its top left quarter."""
    scene = core.NodePath("scene")
    card = core.CardMaker("card")
    card.set_frame(-1, 0, 0, 1)
    scene.attach_new_node(card.generate()).set_color(color)
    lens = core.OrthographicLens()
    lens.set_film_size(2, 2)
    camera = scene.attach_new_node(core.Camera("camera", lens))
    camera.set_y(-5)
    return camera


@both_pipes
@pytest.mark.parametrize("size", [(64, 32), (37, 51)])
def test_an_image_is_rgb_with_its_top_row_first(pipe, size):
    image = engine.render(camera_on_a_card(), size, pipe=pipe, background=(0, 0, 1))
    width, height = size
    assert (image.shape, image.dtype) == ((height, width, 3), np.uint8)
    assert np.abs(image[: height // 2 - 1, : width // 2 - 1] - np.array([255, 128, 0])).max() <= 1
    assert (image[height // 2 + 2 :] == (0, 0, 255)).all()
    assert (image[:, width // 2 + 2 :] == (0, 0, 255)).all()


@both_pipes
@pytest.mark.parametrize("size", [(1, 1), (4096, 2), (2, 4096)])
def test_the_extreme_sizes_draw(pipe, size):
    assert engine.render(camera_on_a_card(), size, pipe=pipe).shape == (*size[::-1], 3)


@both_pipes
def test_the_first_frame_is_right_even_if_no_node_has_moved(pipe):
    engine.shutdown()
    card = core.CardMaker("card")
    card.set_frame((-9, 5, -9), (9, 5, -9), (9, 5, 9), (-9, 5, 9))
    camera = core.NodePath(card.generate()).attach_new_node(core.Camera("camera"))
    assert (engine.render(camera, 8, pipe=pipe) == 255).all()


@both_pipes
def test_scenes_share_one_buffer_but_no_pixels(pipe, monkeypatch):
    engine.shutdown()
    opened, open_buffer = [], renderer.Renderer._add
    monkeypatch.setattr(
        renderer.Renderer, "_add", lambda self, size: opened.append(size) or open_buffer(self, size)
    )
    red, green = (
        engine.render(camera_on_a_card(color), 16, pipe=pipe)
        for color in ((1, 0, 0, 1), (0, 1, 0, 1))
    )
    assert (red[2, 2].tolist(), green[2, 2].tolist()) == ([255, 0, 0], [0, 255, 0])
    assert red.flags.owndata
    assert opened.count((16, 16)) == 1


@both_pipes
def test_any_thread_may_draw(pipe):
    def frames(shade):
        camera = camera_on_a_card((shade, 1 - shade, 0, 1))
        return {engine.render(camera, 16, pipe=pipe).tobytes() for _ in range(20)}

    shades = [0, 0.3, 0.6, 1]
    with concurrent.futures.ThreadPoolExecutor(len(shades)) as threads:
        assert list(threads.map(frames, shades)) == list(map(frames, shades))


@both_pipes
def test_shutdown_frees_the_context_and_render_starts_again(pipe, capfd):
    camera = camera_on_a_card()
    camera.get_parent().set_light(core.NodePath(core.DirectionalLight("sun")))
    before = engine.render(camera, 16, pipe=pipe)
    assert core.GraphicsStateGuardianBase.get_num_gsgs() > 0
    engine.shutdown()
    engine.shutdown()
    assert core.GraphicsStateGuardianBase.get_num_gsgs() == 0
    assert "panda3d-egl" not in [thread.name for thread in threading.enumerate()]
    assert (engine.render(camera, 16, pipe=pipe) == before).all()
    assert "error" not in capfd.readouterr().err


def test_there_is_no_showbase():
    engine.render(camera_on_a_card(), 16)
    assert not {"base", "render", "loader", "taskMgr", "messenger"} & set(vars(builtins))


@pytest.mark.parametrize("collected", [True, False])
def test_a_moving_camera_leaves_no_states_behind(collected, monkeypatch):
    if not collected:
        monkeypatch.setattr(rendering, "collect_states", lambda: None)
    camera, counts = camera_on_a_card(), []
    for frame in range(120):
        camera.set_x(frame / 1000)
        engine.render(camera, 16)
        counts.append(core.TransformState.get_num_states())
    assert (counts[-1] - counts[19] < 10) == collected


def test_reading_a_frame_back_loses_nothing():
    texture = core.Texture()
    texture.setup_2d_texture(4, 4, texture.T_unsigned_byte, texture.F_rgba)
    texture.make_ram_image()
    assert heap_per_op(lambda: renderer._rgb(texture), ops=200, rounds=3) < FLAT
    assert heap_per_op(lambda: memoryview(texture.get_ram_image()), ops=200, rounds=3) > FLAT


def test_ever_new_sizes_keep_few_buffers_and_free_the_rest():
    code = """
        import psutil
        from leakfree_envs.engines.panda3d import render, renderer, shutdown
        from tests.engines.test_panda3d_rendering import camera_on_a_card

        def growth(camera=camera_on_a_card()):
            for batch in range(2):
                before = psutil.Process().memory_info().rss
                for extra in range(40):
                    render(camera, (300 + extra, 300))
            return (psutil.Process().memory_info().rss - before) / 40

        print(growth())
        renderer.Renderer._remove = lambda self, buffer: self._engine.remove_window(buffer)
        shutdown()
        print(growth())
    """
    ours, merely_removed = map(float, run_python(code).split())
    assert ours < 100_000
    assert merely_removed > 500_000


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"camera": None}, TypeError, "NodePath of a Camera"),
        ({"camera": core.NodePath()}, TypeError, "NodePath of a Camera"),
        ({"camera": core.NodePath("scene")}, TypeError, "NodePath of a Camera"),
        ({"pipe": "vulkan"}, ValueError, "'software' or 'egl'"),
        ({"background": "red"}, ValueError, "background"),
        *(
            ({"size": size}, ValueError, "from 1 to 4096")
            for size in (0, -1, 4097, 8.5, "84", (8,), (8, 8, 3), (8, None), True)
        ),
    ],
)
def test_bad_arguments_are_named(changes, error, message):
    with pytest.raises(error, match=message):
        engine.render(**{"camera": camera_on_a_card(), "size": 16, **changes})


@both_pipes
def test_a_pipe_that_cannot_start_says_what_it_needs(pipe, monkeypatch):
    engine.shutdown()
    monkeypatch.setitem(renderer._PLUGINS, pipe, ("NoSuchPipe", "p3absent"))
    monkeypatch.setattr(renderer, "_connect", renderer._connect.__wrapped__)
    for _ in range(2):  # and again: the failure leaves nothing half started
        with pytest.raises(RuntimeError, match=f"could not start its {pipe} pipe.*Debian"):
            engine.render(camera_on_a_card(), 16, pipe=pipe)
