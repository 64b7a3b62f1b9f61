"""Vectors and snapshots of CarRacing."""

import copy
import hashlib
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from tests.envs.car_racing.cars import BATCH, BOX2D, blind, swerves

STORED = Path(__file__).parent.with_name("stored")
TRAINING = {"grayscale": True, "observation_size": (84, 84), "frame_stack": 4, "frame_skip": 4}


def plain(result):
    return [part.tobytes() if isinstance(part, np.ndarray) else part for part in result]


def play(env, actions):
    return [plain(env.step(action)) for action in actions]


def test_a_vector_equals_stock_through_autoresets():
    arguments = {"domain_randomize": True, "max_episode_steps": 420}
    stock = gym.make_vec("CarRacing-v3", 2, "sync", **arguments)
    with closing(stock), closing(gym.make_vec(BATCH, 2, **arguments)) as ours:
        for env in stock.envs:
            blind(env)
        ours.reset(seed=1)
        stock.reset(seed=1)
        endings = np.zeros(2, int)
        for swerve in swerves(600):
            actions = np.array([[0, 0.4, 0], swerve], np.float32)  # the first leaves the field
            (_, *mine, infos), (_, *theirs, same_infos) = ours.step(actions), stock.step(actions)
            assert plain(mine) == plain(theirs)
            assert infos.keys() == same_infos.keys()
            assert all(np.array_equal(infos[key], same_infos[key]) for key in infos)
            endings += np.sum(mine[1:], axis=1)
        assert endings.all()  # by termination and by truncation
        assert list(ours.get_attr("track")) == [env.unwrapped.track for env in stock.envs]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "options", [{"max_episode_frames": 9}, {**TRAINING, "max_episode_frames": 30}]
)
def test_a_vector_sees_what_single_envs_see(options, threads):
    singles = gym.make_vec(BOX2D, 5, "sync", domain_randomize=True, **options)
    vector = gym.make_vec(BATCH, 5, num_threads=threads, domain_randomize=True, **options)
    with closing(singles), closing(vector):
        assert vector.observation_space == singles.observation_space
        for seed, reset_options in ((0, None), (None, {"randomize": False})):
            first, second = (e.reset(seed=seed, options=reset_options) for e in (vector, singles))
            assert plain(first) == plain(second)
            actions = swerves(5 * 22).reshape(22, 5, 3)
            assert play(vector, actions) == play(singles, actions)


def test_worker_threads_report_their_tracks(capsys):
    with closing(gym.make_vec(BATCH, 4, num_threads=2, verbose=True)) as vector:
        vector.reset(seed=0)
    assert capsys.readouterr().out.count("Made a track") == 4


@pytest.mark.parametrize("options", [{}, TRAINING])
def test_a_snapshot_continues_with_the_same_pictures(options):
    arguments = {"render_mode": "rgb_array", "domain_randomize": True, **options}
    with gym.make(BATCH, **arguments) as env, gym.make(BATCH, **arguments) as other:
        env.reset(seed=1, options={"physics": {"track_width": 5.0, "engine_power": 9e4}})
        other.reset(seed=2)
        env.unwrapped.road[9].road_friction = 2.0
        play(env, swerves(70))
        other.unwrapped.restore_state(env.unwrapped.clone_state())
        assert np.array_equal(other.unwrapped.state, env.unwrapped.state)
        assert np.array_equal(other.render(), env.render())  # with its skid marks
        assert other.unwrapped.track == env.unwrapped.track
        with copy.deepcopy(env) as third:
            futures = [(play(e, swerves(40, 1)), plain(e.reset())) for e in (env, other, third)]
        assert futures[0] == futures[1] == futures[2]


def test_a_stack_needs_a_snapshot_that_has_its_frames():
    with gym.make(BATCH, frame_stack=2) as stacked, gym.make(BATCH) as bare:
        stacked.reset(seed=0)
        bare.reset(seed=1)
        before = stacked.unwrapped.clone_state()
        with pytest.raises(ValueError, match="past frames"):
            stacked.unwrapped.restore_state(bare.unwrapped.clone_state())
        assert stacked.unwrapped.clone_state() == before
        bare.unwrapped.restore_state(before)
        assert np.array_equal(bare.step([0, 1, 0])[0], stacked.step([0, 1, 0])[0][-1])


def test_a_snapshot_of_format_1_still_continues():
    """Saved by another process, 60 steps into a skid with these options. Never make it again."""
    options = {"grayscale": True, "observation_size": (32, 32), "frame_stack": 2}
    digest = hashlib.sha256()
    with gym.make(BATCH, **options) as env:
        env = env.unwrapped
        env.restore_state((STORED / "car-1.snapshot").read_bytes())
        for step in range(80):
            observation, reward, *_ = env.step([step % 5 / 4 - 0.5, 0.5, 0])
            digest.update(observation[:, :28].tobytes())  # the score's glyphs are pygame's
            digest.update(np.float32([reward, *env.car.hull.position]).tobytes())
        digest.update(env.reset()[0][:, :28].tobytes())
    assert digest.hexdigest()[:16] == "55d62d77053276ed"
