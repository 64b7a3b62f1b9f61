"""`grayscale`, `observation_size`, `frame_stack` and `frame_skip`, against wrappers."""

import itertools
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

from tests.envs.car_racing.cars import BATCH, BOX2D, both_engines, swerves

OPTIONS = {"grayscale": True, "observation_size": (84, 72), "frame_stack": 4, "frame_skip": 3}
EVERY_CHOICE = [
    dict(chosen) for n in range(1, 5) for chosen in itertools.combinations(OPTIONS.items(), n)
]


class Skipping(gym.Wrapper):
    def __init__(self, env, frames):
        super().__init__(env)
        self.frames = frames

    def step(self, action):
        total = 0.0
        for _ in range(self.frames):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


def wrapped(env, grayscale=False, observation_size=None, frame_stack=None, frame_skip=1):
    env = Skipping(env, frame_skip)
    if grayscale:
        env = wrappers.GrayscaleObservation(env)
    if observation_size:
        pytest.importorskip("cv2")
        env = wrappers.ResizeObservation(env, observation_size)
    return wrappers.FrameStackObservation(env, frame_stack) if frame_stack else env


def compare(ours, theirs, seed, actions, within=0):
    """Play one episode, or what `actions` last of it. Gives its length and last outcome."""
    pair = ours.reset(seed=seed), theirs.reset(seed=seed)
    for steps, action in enumerate([*actions, None]):
        (mine, *outcome), (expected, *same_outcome) = pair
        assert mine.shape == expected.shape
        assert np.abs(mine - expected.astype(int)).max() <= within
        assert outcome == same_outcome
        if action is None or any(outcome[1:3]):
            return steps, outcome
        pair = ours.step(action), theirs.step(action)
    raise AssertionError


@both_engines
@pytest.mark.parametrize("options", [*EVERY_CHOICE, {"frame_stack": 1}], ids="+".join)
def test_options_give_what_the_wrappers_give(env_id, options):
    with gym.make(env_id, domain_randomize=True, **options) as ours:
        theirs = wrapped(gym.make(BATCH, domain_randomize=True), **options)
        with theirs:
            assert ours.observation_space == theirs.observation_space
            for seed in (3, None):
                compare(ours, theirs, seed, swerves(10), within="observation_size" in options)


@both_engines
def test_skipping_stops_where_the_episode_ends(env_id):
    with gym.make(env_id, frame_skip=6) as ours, wrapped(gym.make(BATCH), frame_skip=6) as theirs:
        _, outcome = compare(ours, theirs, 1, [[0, 0.4, 0]] * 200)
        assert outcome[1:] == [True, False, {"lap_finished": False}]
        assert round(ours.unwrapped.t * 50 - 1) % 6  # so it ended in the middle of a step
        steps, outcome = compare(ours, theirs, 1, [[0, 0, 0]] * 200)
        assert (steps, outcome[2]) == (167, True)  # at stock's 1,000 frames


def test_the_limit_on_frames_can_be_changed():
    with gym.make(BATCH, frame_skip=4, max_episode_frames=10) as env:
        env.reset(seed=0)
        assert [env.step([0, 0, 0])[3] for _ in range(3)] == [False, False, True]
        assert env.unwrapped.t == pytest.approx(11 / 50)
        assert env.metadata["render_fps"] == 12.5


def test_a_stack_is_the_callers_own():
    with gym.make(BOX2D, frame_stack=2) as env:
        first = env.reset(seed=0)[0]
        kept = first.copy()
        first[:] = 0
        assert np.array_equal(env.step([0, 1, 0])[0][0], kept[1])


@both_engines
def test_a_pickled_env_keeps_its_options(env_id):
    with gym.make(env_id, **OPTIONS) as env, pickle.loads(pickle.dumps(env.unwrapped)) as again:
        assert compare(env, again, 0, swerves(3))[0] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grayscale": "no"}, "grayscale must be True or False"),
        *[
            ({"observation_size": size}, "a height and a width")
            for size in (84, (84,), (0, 84), (84.0, 84), (84, 84, 3), (84, 513), "84", None)
        ],
        *[
            ({name: count}, f"{name} must be a whole number")
            for name in ("frame_stack", "frame_skip", "max_episode_frames")
            for count in (0, 2.0, True, 2**40)
        ],
        ({"frame_stack": 1000}, "more than 16 MB"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gym.make(BOX2D, **options)
