"""What the two cameras and the window show."""

import math

import numpy as np
import pytest

from tests.support import run_python

both_pipes = pytest.mark.parametrize("pipe", ["software", "egl"])


def channels(image):
    return np.moveaxis(image.astype(int), -1, 0)


@both_pipes
def test_the_chase_camera_shows_sky_hills_and_an_orange_car(make, pipe):
    env = make(render_mode="rgb_array", pipe=pipe)
    env.reset(seed=0)
    frame = env.render()
    assert (frame.shape, frame.dtype) == ((400, 600, 3), np.uint8)
    red, green, blue = channels(frame)
    assert (blue > red + 30)[:40].mean() > 0.8
    assert ((green > red) & (green > blue + 30))[200:].mean() > 0.5
    assert len(np.unique(green[200:, :200])) > 20  # the slopes are shaded
    rows, columns = np.nonzero((red > 150) & (green > 60) & (green < red * 0.6) & (blue < 30))
    assert len(rows) > 300
    assert (columns.mean(), rows.mean()) == pytest.approx((300, 290), abs=25)


def test_both_pipes_draw_the_same_picture(make):
    def frame(pipe, seed):
        env = make(render_mode="rgb_array", pipe=pipe)
        env.reset(seed=seed)
        return env.render().astype(int)

    assert np.abs(frame("software", 0) - frame("egl", 0)).mean() < 3
    assert np.abs(frame("software", 0) - frame("egl", 1)).mean() > 10


@both_pipes
@pytest.mark.parametrize("size", [(200, 100), (161, 161)])
def test_the_flag_appears_at_the_bearing_that_the_state_gives(make, pipe, size):
    env = make(observation="camera", image_size=size, pipe=pipe, roughness=0, terrain_size=60)
    checked = 0
    for seed in range(8):
        observation, _ = env.reset(seed=seed)
        assert observation in env.observation_space
        bearing = math.atan2(*observation["state"][9:11])
        if abs(bearing) < math.radians(30):
            red, green, _ = channels(observation["image"])
            columns = np.nonzero((red > 200) & (green < 60))[1]
            across = (2 * np.median(columns) / size[0] - 1) * math.tan(math.radians(40))
            assert math.atan(across) == pytest.approx(bearing, abs=math.radians(5))
            checked += 1
    assert checked >= 2


def test_an_observation_is_the_callers_own(make):
    env = make(observation="camera")
    first, _ = env.reset(seed=0)
    copies = {name: array.copy() for name, array in first.items()}
    later = [env.step([1, 1])[0] for _ in range(10)][-1]
    for name, copy in copies.items():
        assert (first[name] == copy).all()
        assert (later[name] != copy).any()


@pytest.mark.parametrize(
    "options", [{"terrain_size": 40, "roughness": 2}, {"terrain_size": 500, "num_rocks": 0}]
)
def test_the_extreme_maps_draw(make, options):
    image = make(observation="camera", **options).reset(seed=0)[0]["image"]
    red, _, blue = channels(image)
    assert (blue > red)[0].mean() > 0.5
    assert (blue < red + 10)[-1].all()


def test_render_without_a_mode_warns(make):
    env = make()
    env.reset()
    with pytest.warns(UserWarning, match="render_mode"):
        assert env.render() is None


def test_the_window_shows_the_chase_camera_and_is_reused(display):
    pytest.importorskip("panda3d")
    code = """
        import gymnasium as gym, numpy as np, pyglet, leakfree_envs
        from gymnasium.utils.env_checker import check_env
        from leakfree_envs.engines.pyglet.window import _pool

        shown, flip = [], pyglet.window.Window.flip

        def read_then_flip(window):
            image = pyglet.image.get_buffer_manager().get_color_buffer().get_image_data()
            pixels = np.frombuffer(image.get_data("RGBA"), np.uint8)
            shown.append(pixels.reshape(image.height, image.width, 4)[::-1, :, :3])
            flip(window)

        pyglet.window.Window.flip = read_then_flip
        for pipe in ("software", "egl"):
            for mode in ("human", "rgb_array"):
                with gym.make("LeakFreeTerrainDrive-v0", render_mode=mode, pipe=pipe) as env:
                    env.reset(seed=0)
                    env.step([1, 1])
                    frame = env.render()
            print(len(shown), (shown[-1] == frame).all())
        check_env(gym.make("LeakFreeTerrainDrive-v0", render_mode="rgb_array").unwrapped)
        print(_pool("TerrainDrive", (600, 400)).stats.created)
    """
    assert run_python(code, env={"DISPLAY": display}).split() == ["3", "True", "6", "True", "1"]


def test_human_with_no_display_says_what_to_do():
    pytest.importorskip("panda3d")
    code = """
        import gymnasium as gym, leakfree_envs
        try:
            gym.make("LeakFreeTerrainDrive-v0", render_mode="human").reset()
        except gym.error.Error as error:
            print(error)
    """
    assert "needs a display" in run_python(code, env={"DISPLAY": None})
