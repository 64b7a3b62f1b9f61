"""Recycled looks like the env that it holds."""

import copy
import functools
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.error import ClosedEnvironmentError, NameNotFound, ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence

from leakfree_envs import Recycled
from leakfree_envs.recycling import RecyclingStats, WorkerError
from tests.recycling.envs import Echo, Walk, episodes, play

EVERY_SPACE = spaces.Dict(
    box=spaces.Box(-1, 1, (2, 3), np.float64),
    image=spaces.Box(0, 255, (200, 300, 3), np.uint8),
    discrete=spaces.Discrete(5, start=-2),
    binary=spaces.MultiBinary(4),
    multi=spaces.MultiDiscrete([2, 7]),
    text=spaces.Text(9),
    pair=spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, ())]),
    sequence=spaces.Sequence(spaces.Box(0, 1, (2,))),
    graph=spaces.Graph(spaces.Box(0, 1, (2,)), spaces.Discrete(3)),
    either=spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
)


@pytest.mark.filterwarnings("ignore:.*Box observation space")
def test_an_id_passes_gymnasiums_checker_while_it_is_recycled():
    stock = gym.make("CartPole-v1")
    with Recycled("CartPole-v1", max_episodes=2) as env:
        check_env(env, skip_render_check=True)
        assert (env.spec, env.metadata) == (stock.spec, stock.metadata)
        assert env.observation_space == stock.observation_space
        assert env.action_space == stock.action_space


def test_spaces_of_every_kind_pass_through():
    EVERY_SPACE.seed(0)
    with Recycled(lambda: Echo(EVERY_SPACE), max_episodes=1) as env:
        assert env.observation_space == EVERY_SPACE
        for _ in range(2):
            assert env.reset(seed=1)[0] in EVERY_SPACE
            whole = EVERY_SPACE.sample()
            for action in (whole, *whole.values()):
                observation, *_, info = env.step(action)
                assert data_equivalence(observation, action, exact=True)
                assert data_equivalence(info["action"], action, exact=True)


def test_arrays_keep_their_values_and_dtypes_whatever_their_size_and_layout():
    big = np.arange(3_000_000, dtype=np.int32).reshape(1000, 3000)
    frozen = np.ones(5000)
    frozen.flags.writeable = False
    arrays = [big[:2, :2], big, big.T, big[::-2], frozen, np.empty((0, 3)), np.array(2.5)]
    arrays += [np.arange(3, dtype=">f4"), np.array(["a"]), np.array([None]), np.ones(2, np.float16)]
    arrays += [np.zeros(size, np.uint8) for size in range(3900, 4120, 3)]
    with Recycled(lambda: Echo(spaces.Discrete(1))) as env:
        env.reset()
        kept = [env.step(array)[0] for array in arrays]
    for sent, received in zip(arrays, kept, strict=True):
        assert (received.dtype, received.shape) == (sent.dtype, sent.shape)
        assert np.array_equal(received, sent)
        assert received.flags.writeable


def bytes_written(pid):
    with open(f"/proc/{pid}/io") as counters:
        return int(counters.read().split("wchar:")[1].split()[0])


def test_large_observations_bypass_the_pipe():
    def factory():
        space = spaces.Box(0, 255, (1000, 1000), np.uint8)
        return gym.wrappers.TransformObservation(Walk(), lambda _: space.high, space)

    with Recycled(factory) as env:
        env.reset(seed=0)
        before = bytes_written(env.pid)
        assert env.step(0)[0].sum() == 255 * 1000 * 1000
        assert bytes_written(env.pid) - before < 10_000


def test_attributes_and_methods_are_reached_through_wrappers_on_both_sides():
    def factory():
        return gym.wrappers.TimeLimit(Walk(render_mode="rgb_array"), 50)

    with Recycled(factory) as env:
        outer = gym.wrappers.RecordEpisodeStatistics(env)
        _, info = outer.reset(seed=0)
        assert env.render_mode == "rgb_array"
        assert np.array_equal(outer.render(), np.full((48, 64, 3), info["steps"]))
        assert env._max_episode_steps == 50
        assert outer.get_wrapper_attr("stride") == 1.0
        outer.set_wrapper_attr("stride", 2.0)
        outer.unwrapped.brand_new = [1]
        env._max_episode_steps = 1
        assert env.run(lambda core: (core.stride, core.brand_new)) == (2.0, [1])
        assert env.step(0)[3]
        assert outer.has_wrapper_attr("level")
        assert not outer.has_wrapper_attr("absent")
        assert not env.set_wrapper_attr("absent", 1, force=False)
        with pytest.raises(AttributeError, match=r"Walk.*absent"):
            _ = env.absent

        env.run(lambda core: setattr(core, "lock", threading.Lock()))
        assert env.has_wrapper_attr("lock")
        with pytest.raises(TypeError, match="'lock' can't leave the env's worker"):
            _ = env.lock


class Scored(Walk):
    def reset(self, **kwargs):
        self.stats = {"wins": 3}
        return super().reset(**kwargs)


def test_the_real_envs_stats_come_before_ours():
    with Recycled(lambda: gym.wrappers.TimeLimit(Scored(), 9), prewarm=False) as env:
        outer = gym.Wrapper(env)
        assert isinstance(env.stats, RecyclingStats)
        assert not outer.has_wrapper_attr("stats")
        env.reset(seed=0)
        assert env.stats == outer.get_wrapper_attr("stats") == {"wins": 3}
        env.stats = {"wins": 4}
        assert env.run(lambda core: core.stats) == {"wins": 4}
        env.arm("kill")
        assert "worker_failure" in env.step(0)[4]
        assert outer.get_wrapper_attr("recycling_stats").failures == 1
        assert env.stats == {"wins": 4}
    assert env.recycling_stats.workers_started == 2


def test_reading_our_stats_starts_no_worker():
    with Recycled(Walk, prewarm=False) as env:
        env.reset(seed=0)
        env.arm("kill")
        env.step(0)
        assert env.stats == RecyclingStats(workers_started=1, failures=1)
    assert env.stats == env.recycling_stats


class Sticky(gym.ActionWrapper):
    def action(self, action):
        return action if self.np_random.random() < 0.5 else 0


def test_a_wrapper_outside_shares_the_envs_random_stream():
    with Sticky(Recycled(Walk, max_episodes=2)) as env:
        assert episodes(env, 7) == episodes(Sticky(Walk()), 7)
        assert env.np_random_seed == 5
        plain = Walk()
        env.np_random, plain.np_random = np.random.default_rng(3), np.random.default_rng(3)
        assert play(env) == play(Sticky(plain))


def test_it_can_be_the_entry_point_of_an_id():
    spec = gym.envs.registration.EnvSpec("RecycledWalk-v0", lambda: Recycled(Walk, max_episodes=1))
    with gym.make(spec) as env:
        assert env.spec.id == "RecycledWalk-v0"
        assert episodes(env, 3) == episodes(Walk(), 3)


class Picky(Exception):
    def __init__(self, code, *, lock=None):
        super().__init__(f"code {code}")
        self.lock = lock


class Mute(Exception):
    def __str__(self):
        return "beyond pickling"


def throw(core, make_error):
    raise make_error()


def test_an_exception_reaches_the_caller_with_its_traceback_and_the_worker_lives():
    with Recycled(Walk) as env:
        env.reset(seed=0)
        worker = env.pid
        env.arm("raise")
        with pytest.raises(ZeroDivisionError, match="the simulator objects") as caught:
            env.step(0)
        printed = "".join(traceback.format_exception(caught.value))
        assert "in strike" in printed
        assert 'raise ZeroDivisionError("the simulator objects")' in printed

        with pytest.raises(Picky, match=r"^code 7$"):
            env.run(throw, lambda: Picky(7, lock=threading.Lock()))
        with pytest.raises(WorkerError, match="Mute: beyond pickling"):
            env.run(throw, lambda: Mute(threading.Lock()))
        with pytest.raises(TypeError, match="pickle"):
            env.step(threading.Lock())
        with pytest.raises(ZeroDivisionError):
            env.reset(options={"fault": "raise"})
        assert play(env, seed=1) == play(Walk(), seed=1)
        assert env.pid == worker


def test_stop_iteration_reaches_the_caller_as_itself():
    class Scenarios(Walk):
        def reset(self, **kwargs):
            return next(iter([]))

    with Recycled(Scenarios, prewarm=False) as env, pytest.raises(StopIteration) as caught:
        env.reset()
    assert "return next(iter([]))" in "".join(traceback.format_exception(caught.value))


def test_threads_take_turns():
    with Recycled(Walk, max_episodes=20) as env, ThreadPoolExecutor(1) as pool:
        env.reset()
        strides = pool.submit(lambda: {env.stride for _ in range(300)})
        assert episodes(env, 50) == episodes(Walk(), 50)
        assert strides.result() == {1.0}


def test_misuse_is_refused():
    with Recycled(Walk) as env:
        with pytest.raises(ResetNeeded):
            env.step(0)
        with pytest.raises(TypeError, match="can't be pickled or copied"):
            copy.deepcopy(env)
    env.close()
    with pytest.raises(ClosedEnvironmentError):
        env.reset()


@pytest.mark.parametrize(
    ("factory", "options", "error", "message"),
    [
        (Walk(), {}, TypeError, "needs an id, a class or a function"),
        (functools.partial(Walk, threading.Lock()), {}, TypeError, "cannot send the env factory"),
        ("NoSuchEnv-v0", {}, NameNotFound, "NoSuchEnv"),
        (lambda: None, {}, TypeError, "returned None"),
        (lambda: Recycled(Walk), {}, RuntimeError, "inside the worker of another"),
        (Walk, {"max_memory": "lots"}, ValueError, "max_memory: 'lots' is not a size"),
        (Walk, {"max_memory": "5MB"}, ValueError, r"is 5 MB, but a new worker already uses \d"),
        (Walk, {"max_episodes": 0}, ValueError, "max_episodes must be above zero"),
        (Walk, {"max_episodes": 2.5}, ValueError, "not a whole number"),
        (Walk, {"step_timeout": -1}, ValueError, "step_timeout"),
        (Walk, {"save_state": repr}, TypeError, "both save_state"),
    ],
)
def test_bad_arguments_are_explained(factory, options, error, message):
    with pytest.raises(error, match=message):
        Recycled(factory, **options)
