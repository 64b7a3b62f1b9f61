"""Our pictures, beside Gymnasium's."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

from tests.envs.car_racing.cars import BOX2D, ENGINES, both_engines, swerves
from tests.envs.drivers import race
from tests.envs.twins import pixel_error, twins

# Before 1.4, Gymnasium truncated the score instead of rounding it.
SAME_SCORE = tuple(map(int, gym.__version__.split(".")[:2])) >= (1, 4)


def observation_error(ours, stock):
    if not SAME_SCORE:
        ours, stock = ours.copy(), stock.copy()
        ours[84:, :12] = stock[84:, :12] = 0
    return pixel_error(ours, stock)


@pytest.mark.parametrize(
    ("seed", "randomize", "steps"),
    [
        (0, False, 250),
        (5, True, 90),
        pytest.param(3, False, 1300, marks=pytest.mark.slow),
        pytest.param(4, True, 600, marks=pytest.mark.slow),
    ],
)
def test_observations_match_stock(seed, randomize, steps):
    with twins("CarRacing-v3", domain_randomize=randomize) as (ours, stock):
        errors = [observation_error(ours.reset(seed=seed)[0], stock.reset(seed=seed)[0])]
        for step in range(steps):
            spin_off = step > 0.8 * steps
            action = np.array([1, 1, 0], np.float32) if spin_off else race(stock)
            errors.append(observation_error(ours.step(action)[0], stock.step(action)[0]))
    assert np.mean(errors) <= 0.15
    assert max(errors) <= 0.4


def test_colours_follow_the_randomize_option_as_in_stock():
    with twins("CarRacing-v3", domain_randomize=True) as (ours, stock):
        roads = []
        for seed, options in ((1, None), (None, {"randomize": False}), (None, {"randomize": True})):
            frames = [env.reset(seed=seed, options=options)[0] for env in (ours, stock)]
            assert observation_error(*frames) <= 0.4
            assert ours.unwrapped.grass_color.tolist() == stock.unwrapped.grass_color.tolist()
            roads.append(ours.unwrapped.road_color.tolist())
    assert roads[0] == roads[1] != roads[2]


@pytest.mark.parametrize("mode", ["rgb_array", "state_pixels"])
def test_frames_match_stock_with_skid_marks_only_in_rgb_array(mode):
    with twins("CarRacing-v3", render_mode=mode) as (ours, stock):
        for env in (ours, stock):
            env.reset(seed=1)
            for _ in range(70):
                env.step(np.array([0.1, 1, 0], np.float32))
        frame, theirs = ours.render(), stock.render()
    assert pixel_error(frame, theirs) < 0.4
    mud = [
        np.count_nonzero((f[..., 2] < 60) & (f[..., 1] > 90) & (f[..., 1] < 160))
        for f in (frame, theirs)
    ]
    if mode == "rgb_array":
        assert mud[0] == pytest.approx(mud[1], rel=0.25)
        assert mud[0] > 100


def test_image_wrappers():
    pytest.importorskip("cv2")
    with gym.make(BOX2D) as env:
        env = wrappers.GrayscaleObservation(wrappers.ResizeObservation(env, (64, 64)))
        env = wrappers.FrameStackObservation(wrappers.MaxAndSkipObservation(env, 4), 4)
        env.reset(seed=0)
        stack = env.step([0, 1, 0])[0]
    assert stack.shape == (4, 64, 64)
    assert (stack[-1] != stack[-2]).any()


def test_record_video(tmp_path):
    pytest.importorskip("moviepy")
    with wrappers.RecordVideo(gym.make(BOX2D, render_mode="rgb_array"), str(tmp_path / "v")) as env:
        env.reset(seed=0)
        for _ in range(10):
            env.step([0, 1, 0])
    assert [video.stat().st_size > 1000 for video in tmp_path.glob("v/*.mp4")] == [True]


@pytest.mark.parametrize("mode", ["rgb_array", "state_pixels"])
def test_both_engines_render_the_same(mode):
    frames = []
    for env_id in ENGINES:
        with gym.make(env_id, render_mode=mode) as env:
            env.reset(seed=1)
            for action in swerves(150):
                observation = env.step(action)[0]
            frames.append(env.render())
            assert np.array_equal(env.unwrapped.state, observation)
    assert np.array_equal(*frames)
    if mode == "state_pixels":  # but for the score, which has since paid for the step
        assert np.array_equal(frames[0][:, 13:], observation[:, 13:])


@both_engines
def test_a_changed_colour_shows_at_once_as_in_stock(env_id):
    with gym.make(env_id) as ours, gym.make("CarRacing-v3") as stock:
        frames = []
        for env in (ours.unwrapped, stock.unwrapped):
            env.road_color = np.array([20, 30, 90])
            env.reset(seed=0)
            env.bg_color[0] = 250
            grass = env.grass_color
            grass -= 60
            (grass * 0)[:] = grass.copy()[:] = 1  # which are other arrays
            frames.append(env.step(None)[0])
        assert ours.unwrapped.grass_color.tolist() == [42, 170, 42]
        assert observation_error(*frames) <= 0.4
        with pytest.raises(ValueError, match="bg_color"):
            ours.unwrapped.bg_color = (0, 0, 256)
