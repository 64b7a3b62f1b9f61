import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

from tests.envs.drivers import race
from tests.envs.twins import motion, pixel_error, twins

OURS = "LeakFreeCarRacing-v0"
# Before 1.4, Gymnasium truncated the score instead of rounding it.
SAME_SCORE = tuple(map(int, gym.__version__.split(".")[:2])) >= (1, 4)


class Choice(int):
    """Gymnasium 1.0 casts a discrete action to float and then refuses it. This one stays whole."""

    def astype(self, dtype):
        return self


def blind(stock):
    """Skip stock's drawing, which is nearly all of its time and none of its physics."""
    frame = np.zeros((96, 96, 3), np.uint8)
    stock.unwrapped._render = lambda mode: frame.copy()


def state(env):
    env = env.unwrapped
    wheels = [
        (motion(w), w.omega, w.phase, w.gas, w.brake, w.steer, w.joint.angle, len(w.tiles))
        for w in env.car.wheels
    ]
    return motion(env.car.hull), wheels, env.reward, env.tile_visited_count, env.t


def drive_both(ours, stock, seed, policy, steps=3000):
    blind(stock)
    ours.reset(seed=seed)
    stock.reset(seed=seed)
    assert ours.unwrapped.track == stock.unwrapped.track
    for _ in range(steps):
        action = policy(stock)
        _, *outcome = stock.step(action)
        assert list(ours.step(action)[1:]) == outcome
        assert state(ours) == state(stock)
        if outcome[1] or outcome[2]:
            break
    return outcome


def observation_error(ours, stock):
    if not SAME_SCORE:
        ours, stock = ours.copy(), stock.copy()
        ours[84:, :12] = stock[84:, :12] = 0
    return pixel_error(ours, stock)


def test_whole_laps_equal_stock_across_unseeded_resets():
    with twins("CarRacing-v3", max_episode_steps=3000) as (ours, stock):
        endings = [drive_both(ours, stock, seed, race)[3] for seed in (0, None, None, 7)]
    assert endings.count({"lap_finished": True}) >= 3


def test_leaving_the_field_equals_stock():
    with twins("CarRacing-v3") as (ours, stock):
        outcome = drive_both(ours, stock, 1, lambda env: np.array([0, 0.4, 0], np.float32))
    assert outcome == [-100, True, False, {"lap_finished": False}]


@pytest.mark.parametrize("continuous", [True, False])
def test_random_driving_equals_stock_up_to_the_time_limit(continuous):
    with twins("CarRacing-v3", continuous=continuous) as (ours, stock):
        stock.action_space.seed(0)
        as_action = np.asarray if continuous else Choice
        assert drive_both(ours, stock, 2, lambda env: as_action(env.action_space.sample()))[2]


def test_actions_beyond_the_bounds_and_no_action_equal_stock():
    rng = np.random.default_rng(0)

    def wild(env):
        return rng.normal((0, 1, -1), 2) if rng.random() < 0.9 else None

    with twins("CarRacing-v3") as (ours, stock):
        drive_both(ours.unwrapped, stock.unwrapped, 3, wild, steps=400)
        assert ours.unwrapped.tile_visited_count > 2


@pytest.mark.parametrize("percent", [0.001, 0.005])
def test_a_tiny_lap_percent_ends_the_lap_at_once_as_in_stock(percent):
    with twins("CarRacing-v3", lap_complete_percent=percent) as (ours, stock):
        assert drive_both(ours, stock, 0, race, steps=1)[3] == {"lap_finished": True}


def test_tracks_and_kerbs_equal_stock():
    with twins("CarRacing-v3") as (ours, stock):
        blind(stock)
        for seed in range(40):
            ours.reset(seed=seed)
            stock.reset(seed=seed)
            assert ours.unwrapped.track == stock.unwrapped.track
            polygons = [list(map(list, corners)) for corners, _ in stock.unwrapped.road_poly]
            assert ours.unwrapped._episode.scenery._road.points.tolist() == polygons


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
    with gym.make(OURS) as env:
        env = wrappers.GrayscaleObservation(wrappers.ResizeObservation(env, (64, 64)))
        env = wrappers.FrameStackObservation(wrappers.MaxAndSkipObservation(env, 4), 4)
        env.reset(seed=0)
        stack = env.step([0, 1, 0])[0]
    assert stack.shape == (4, 64, 64)
    assert (stack[-1] != stack[-2]).any()


def test_record_video(tmp_path):
    pytest.importorskip("moviepy")
    with wrappers.RecordVideo(gym.make(OURS, render_mode="rgb_array"), str(tmp_path / "v")) as env:
        env.reset(seed=0)
        for _ in range(10):
            env.step([0, 1, 0])
    assert [video.stat().st_size > 1000 for video in tmp_path.glob("v/*.mp4")] == [True]


def test_verbose_reports_the_track(capsys):
    with gym.make(OURS, verbose=True) as env:
        env.reset(seed=0)
        assert f"{len(env.unwrapped.track)} tiles" in capsys.readouterr().out
