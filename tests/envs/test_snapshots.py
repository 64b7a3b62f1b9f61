"""A snapshot continues an episode exactly, anywhere, and a bad one changes nothing."""

import copy
import hashlib
import inspect
import pickle
import random
import struct
import zlib
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded

from tests.envs.drivers import land
from tests.envs.vectors import BATCH_IDS, assert_equal, play, vector

LANDER, WALKER = "LeakFreeBatch/LunarLander-v3", "LeakFreeBatch/BipedalWalkerHardcore-v3"
STORED = Path(__file__).with_name("stored")
every_env = pytest.mark.parametrize("env_id", BATCH_IDS)


def some_actions(env, steps):
    """From Python's own generator, whose stream never changes."""
    dice, space = random.Random(steps), env.action_space
    if isinstance(space, gym.spaces.Discrete):
        return [int(dice.random() * space.n) for _ in range(steps)]
    shares = np.array([[dice.random() for _ in space.low] for _ in range(steps)])
    return (space.low + shares * (space.high - space.low)).astype(np.float32)


def future(env, steps=40):
    """What follows, in this episode and in the next."""
    env = env.unwrapped
    return [play(env, some_actions(env, steps)), env.reset()[0], env.np_random.random()]


def under_way(env_id, steps=50, **arguments):
    env = gym.make(env_id, **arguments)
    env.reset(seed=1)
    play(env, some_actions(env, steps))
    return env


def resealed(content):
    return bytes(content) + struct.pack("<I", zlib.crc32(content))


@every_env
def test_a_snapshot_continues_in_the_same_env_or_a_new_one(env_id):
    with under_way(env_id, render_mode="rgb_array") as env:
        state, frame = env.unwrapped.clone_state(), env.render()
        expected = future(env)
        with gym.make(env_id, render_mode="rgb_array") as new:
            for target in (env.unwrapped, new.unwrapped):
                target.restore_state(state)
                assert target.clone_state() == state
                assert_equal(target.render(), frame)
                assert_equal(future(target), expected)


def test_restoring_before_every_step_changes_no_landing():
    with gym.make(LANDER) as plain, gym.make(LANDER) as one, gym.make(LANDER) as other:
        one, other = one.unwrapped, other.unwrapped
        result = plain.reset(seed=1)
        one.reset(seed=1)
        while not any(result[2:4]):
            other.restore_state(one.clone_state())
            one, other, action = other, one, land(result[0], continuous=False)
            assert_equal(one.step(action), result := plain.step(action))
        assert result[1] == 100


def test_a_snapshot_carries_the_physics_and_what_views_changed():
    arguments = {"enable_wind": True, "gravity": -6.0, "physics": {"side_engine_power": 2}}
    with under_way(LANDER, 10, **arguments) as env, gym.make(LANDER) as plain:
        lander = env.unwrapped
        lander.world.gravity, lander.helipad_y, lander.lander.linearDamping = (1, -7), 4.0, 0.2
        lander.lander.fixtures[0].density = 9
        lander.lander.ResetMassData()
        lander.lander.ApplyTorque(30, True)
        plain.unwrapped.restore_state(lander.clone_state())
        assert plain.unwrapped.physics == lander.physics
        assert_equal(future(plain, 150), future(env, 150))


@pytest.mark.parametrize("kind", ["MT19937", "PCG64DXSM", "Philox", "SFC64"])
def test_a_snapshot_carries_any_of_numpys_generators(kind):
    with gym.make(WALKER) as env, under_way(WALKER, 1) as other:
        env.np_random = np.random.Generator(getattr(np.random, kind)(0))
        env.reset()
        other.unwrapped.restore_state(env.unwrapped.clone_state())
        assert_equal(future(other, 2), future(env, 2))


@every_env
def test_deepcopy_and_pickle_continue_the_episode(env_id):
    with under_way(env_id, 20, max_episode_steps=25) as env:
        clones = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
        expected = play(env, some_actions(env, 5))
        assert expected[3].tolist() == [False] * 4 + [True]
        for clone in clones:
            with clone:
                assert_equal(play(clone, some_actions(env, 5)), expected)
                assert (clone.spec.id, clone.np_random_seed) == (env_id, 1)


@every_env
def test_a_copy_made_before_any_reset_keeps_what_was_set(env_id):
    with gym.make(env_id) as env:
        env.unwrapped.world.gravity = (0.5, -4.0)
        env.unwrapped.np_random = np.random.default_rng(3)
        env.unwrapped.visits = [1]
        inspect.getmembers(env.unwrapped)  # as a debugger does
        env.action_space.seed(0)
        with copy.deepcopy(env) as clone:
            assert clone.unwrapped.visits == [1]
            assert_equal(*((e.reset(), e.step(e.action_space.sample())) for e in (env, clone)))


def test_a_copy_of_a_vector_keeps_what_was_set():
    with vector("LunarLander-v3", 2) as envs:
        envs.set_attr("gravity", [-3.0, -4.0])
        envs.set_attr("np_random", [np.random.default_rng(seed) for seed in range(2)])
        envs.set_attr("label", ["a", "b"])
        envs.mine = 3
        clone = pickle.loads(pickle.dumps(envs))
        assert (clone.get_attr("label"), clone.mine) == (("a", "b"), 3)
        assert_equal(clone.reset(), envs.reset())
        clone.close()


def test_one_state_fans_out_over_a_vector_with_its_time_limit():
    with under_way(LANDER, 10) as env, vector("LunarLander-v3", 4, max_episode_steps=15) as envs:
        state = env.unwrapped.clone_state()
        envs.restore_state(state)
        observations, _, _, truncated = play(envs, [np.arange(4)] * 5)
        assert truncated.all(axis=1).tolist() == [False] * 4 + [True]
        for action in range(4):
            env.unwrapped.restore_state(state)
            assert_equal(play(env, [action] * 5)[0], observations[:, action])


def test_a_vector_gives_and_takes_chosen_envs():
    with vector("LunarLander-v3", 4) as envs:
        envs.reset(seed=0)
        a, b, c, d = envs.clone_state()
        envs.restore_state(envs.clone_state([3, 0]), np.array([0, 2]))
        assert envs.clone_state() == [d, b, a, d]
        for states, indices, message in [
            ([c, c[:-1]], [0, 1], "snapshot for env 1: it is damaged"),
            ([c, c], None, "a list of 4, not of 2"),
            (None, None, "must be the bytes"),
            (c, [4], "no env 4"),
            (c, [True, False], "whole numbers"),
        ]:
            with pytest.raises(ValueError, match=message):
                envs.restore_state(states, indices)
        assert envs.clone_state() == [d, b, a, d]


def test_damaged_foreign_and_newer_bytes_leave_the_env_as_it_was():
    with under_way(LANDER) as env, under_way(WALKER, 1) as walker:
        lander = env.unwrapped
        state, body = lander.clone_state(), lander.lander
        content = state[:-4]
        for bad, message in [
            (b"", "not from clone_state"),
            (pickle.dumps(env.spec), "not from clone_state"),
            (state.hex(), "must be the bytes"),
            (state[:-9], "damaged"),
            (state[:300] + bytes([state[300] ^ 1]) + state[301:], "damaged"),
            (walker.unwrapped.clone_state(), "of 'BipedalWalker', and this env is 'LunarLander'"),
            (resealed(content[:8] + b"\3\0" + content[10:]), "format is 3"),
            (resealed(content.replace(b"PCG64", b"PCG65")), "header is damaged"),
            (resealed(content[:300]), "ends too soon"),
            (resealed(content[:-1]), "cannot restore"),
        ]:
            with pytest.raises(ValueError, match=message):
                lander.restore_state(bad)
        assert lander.clone_state() == state
        assert body.mass > 0


@pytest.mark.parametrize("env_id", [LANDER, WALKER])
def test_damage_under_a_right_checksum_is_refused_or_harmless(env_id):
    dice, refused = random.Random(0), 0
    with under_way(env_id) as env:
        env = env.unwrapped
        state, actions = env.clone_state(), some_actions(env, 3)
        for _ in range(400):
            content = bytearray(state[:-4])
            start = dice.randrange(len(content) - 4)
            content[start : start + 4] = dice.choice([b"\xff" * 4, b"\x7f" * 4, dice.randbytes(4)])
            env.restore_state(state)
            try:
                env.restore_state(resealed(content))
                play(env, actions)
            except ValueError:
                refused += 1
                assert env.clone_state() == state
            except FloatingPointError:
                env.reset()
    assert refused > 20


def test_a_snapshot_needs_an_episode_and_an_open_env():
    with under_way(LANDER, 1) as env, gym.make(LANDER) as new:
        state = env.unwrapped.clone_state()
        with pytest.raises(ResetNeeded, match="has no episode"):
            new.unwrapped.clone_state()
    with pytest.raises(ResetNeeded, match="was closed"):
        env.unwrapped.restore_state(state)


def digest(env):
    # As doubles, since NumPy 1 and 2 give stock's walker different torques for single precision.
    actions = [np.asarray(action).tolist() for action in some_actions(env, 80)]
    observations, rewards, *_ = play(env, actions)
    parts = (observations, rewards, env.reset()[0], env.np_random.random())
    return hashlib.sha256(b"".join(np.float32(part).tobytes() for part in parts)).hexdigest()[:16]


@pytest.mark.parametrize(
    ("env_id", "file", "expected"),
    [
        (LANDER, "lander-1.snapshot", "70c1e3c15ba5b49b"),
        (WALKER, "walker-1.snapshot", "2f57f4f318de79a0"),
    ],
)
def test_a_snapshot_of_format_1_still_continues(env_id, file, expected):
    """Each is `under_way(env_id)`, saved by another process. Never make them again."""
    with gym.make(env_id) as env:
        env.unwrapped.restore_state((STORED / file).read_bytes())
        assert digest(env.unwrapped) == expected
