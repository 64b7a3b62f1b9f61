"""A batch gives what Gymnasium's own vector of the same envs gives."""

import copy
import pickle
import threading

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.error import ClosedEnvironmentError, InvalidAction, ResetNeeded

from leakfree_envs.pooling.pool import stats_by_name
from tests.envs.drivers import land
from tests.envs.vectors import BATCH_IDS, assert_equal, closing, play, vector
from tests.support import run_python

LANDER, WALKER = "LunarLander-v3", "BipedalWalkerHardcore-v3"
HAS_MODES = hasattr(gym.vector, "AutoresetMode")  # since Gymnasium 1.1


def synced(stock_id, count, mode="NextStep", **arguments):
    """Gymnasium's vector. Stock's walker remembers its last episode, so ours stands in for it."""
    env_id = stock_id if "Lander" in stock_id else f"LeakFree{stock_id[:-3]}-v0"
    settings = {"autoreset_mode": mode} if HAS_MODES else {}
    return closing(gym.make_vec(env_id, count, "sync", settings, **arguments))


def assert_alike(ours, theirs, steps, policy=None):
    """Return the rewards of the steps that terminated, and how many were truncated."""
    theirs.action_space.seed(0)
    assert_equal(ours.reset(seed=7), result := theirs.reset(seed=7))
    last_rewards, truncations = [], 0
    for _ in range(steps):
        actions = policy(result[0]) if policy else theirs.action_space.sample()
        assert_equal(ours.step(actions), result := theirs.step(actions))
        _, rewards, terminated, truncated, _ = result
        last_rewards += rewards[terminated].tolist()
        truncations += truncated.sum()
        if not ours._autoreset and (ended := terminated | truncated).any():
            result = theirs.reset(options={"reset_mask": ended})
            assert_equal(ours.reset(options={"reset_mask": ended}), result)
    return last_rewards, truncations


@pytest.mark.parametrize(
    "mode", ["NextStep", "SameStep", "Disabled"] if HAS_MODES else ["NextStep"]
)
@pytest.mark.parametrize("stock_id", ["LunarLanderContinuous-v3", WALKER])
def test_autoresets_and_time_limits_equal_gymnasiums(stock_id, mode):
    arguments = {"max_episode_steps": 90}
    with (
        vector(stock_id, 5, autoreset_mode=mode, **arguments) as ours,
        synced(stock_id, 5, mode, **arguments) as theirs,
    ):
        last_rewards, truncations = assert_alike(ours, theirs, 200)
        assert last_rewards
        assert truncations
        for name in ("single_observation_space", "observation_space", "action_space"):
            assert getattr(ours, name) == getattr(theirs, name)
        assert ours.metadata.get("autoreset_mode") == theirs.metadata.get("autoreset_mode", mode)


def test_landings_in_the_wind_equal_stock():
    def pilots(observations):
        return np.array([land(each, continuous=False) for each in observations])

    weather = {"enable_wind": True, "wind_power": 4.0, "gravity": -9.0}
    with vector(LANDER, 9, **weather) as ours, synced(LANDER, 9, **weather) as theirs:
        assert 100 in assert_alike(ours, theirs, 400, pilots)[0]


def test_same_step_gives_the_final_observation_on_any_gymnasium():
    with (
        vector(LANDER, 2, autoreset_mode="SameStep", max_episode_steps=1) as same,
        vector(LANDER, 2, max_episode_steps=1) as following,
    ):
        assert_equal(same.reset(seed=0), following.reset(seed=0))
        first, *_, infos = same.step([2, 1])
        assert_equal(np.stack(infos["final_obs"]), following.step([2, 1])[0])
        assert_equal(first, following.step([0, 0])[0])


@pytest.mark.parametrize("stock_id", [LANDER, WALKER])
def test_results_depend_on_neither_the_size_nor_the_threads(stock_id):
    count, steps = (600, 110) if stock_id == LANDER else (40, 110)
    with vector(stock_id, count) as envs:
        envs.action_space.seed(0)
        actions = np.array([envs.action_space.sample() for _ in range(steps)])
        envs.reset(seed=0)
        expected = play(envs, actions)
    for first, size, threads in ((0, count, 3), (11, 17, 2), (count - 1, 1, 4)):
        with vector(stock_id, size, num_threads=threads) as envs:
            envs.reset(seed=first)
            part = slice(first, first + size)
            assert_equal(play(envs, actions[:, part]), [each[:, part] for each in expected])


def test_seeding_is_gymnasiums():
    with vector(LANDER, 3) as ours, synced(LANDER, 3) as theirs:
        for seed in (5, None, [9, None, 2]):
            assert_equal(ours.reset(seed=seed), theirs.reset(seed=seed))
            assert ours.np_random_seed == theirs.get_attr("np_random_seed")
        assert [rng.random() for rng in ours.np_random] == [
            rng.random() for rng in theirs.get_attr("np_random")
        ]
    with vector(LANDER, 3) as unseeded:
        assert len(np.unique(unseeded.reset()[0], axis=0)) == 3


def test_physics_can_differ_between_envs():
    powers, actions = [6.0, 13.0, 26.0], np.full((30, 3), 2)
    with vector(LANDER, 3, physics={"main_engine_power": powers, "initial_random": 10}) as envs:
        envs.reset(seed=[1, 1, 1])
        observations = play(envs, actions)[0]
        for index, power in enumerate(powers):
            with vector(LANDER, 1) as one:
                physics = {"main_engine_power": power, "initial_random": 10}
                one.reset(seed=1, options={"physics": physics})
                assert_equal(play(one, actions[:, :1])[0][:, 0], observations[:, index])
        mask = np.array([True, False, True])
        envs.reset(options={"reset_mask": mask, "physics": {"main_engine_power": np.arange(3)}})
        assert [each["main_engine_power"] for each in envs.get_attr("physics")] == [0, 13, 2]


def test_each_envs_attributes_and_picture_are_its_own():
    arguments = {"render_mode": "rgb_array"}
    with vector(WALKER, 3, **arguments) as ours, synced(WALKER, 3, **arguments) as theirs:
        for _ in range(2):
            assert_alike(ours, theirs, 5)
            assert_equal(ours.render(), theirs.render())
            assert ours.get_attr("terrain_y") == theirs.get_attr("terrain_y")
            for envs in (ours, theirs):
                envs.set_attr("hardcore", [False, True, False])
        assert [len(terrain) > 199 for terrain in ours.get_attr("terrain")] == [False, True, False]
        with pytest.raises(ValueError, match="vector's own reset"):
            ours.call("reset")


@pytest.mark.parametrize("flag", [True, 1])
def test_an_env_whose_kind_of_action_was_changed_takes_only_that_kind(flag):
    with vector(LANDER, 2) as envs:
        envs.reset(seed=0)
        envs.set_attr("continuous", [False, flag])
        envs.step([2, np.zeros(2)])
        with pytest.raises(InvalidAction, match="env 1"):
            envs.step(np.array([2, 2]))


@pytest.mark.slow
@pytest.mark.parametrize("stock_id", [LANDER, WALKER, "CarRacing-v3"])
def test_the_engine_allocates_nothing_once_warm(stock_id, tmp_path):
    memray = pytest.importorskip("memray")

    def allocations(capture):
        envs.reset(seed=0)
        with memray.Tracker(capture, native_traces=True):
            for action in actions:
                envs.step(action)
        callers = (
            {function for function, _, _ in record.native_stack_trace(3)}
            for record in memray.FileReader(capture).get_allocation_records()
            if record.size
        )
        return sum("operator new(unsigned long)" in functions for functions in callers)

    with vector(stock_id, 4) as envs:
        envs.action_space.seed(0)
        actions = [envs.action_space.sample() for _ in range(200)]
        assert allocations(tmp_path / "cold") > 0
        assert allocations(tmp_path / "warm") == 0


def test_gymnasiums_vector_wrappers_give_the_same():
    def wrapped(envs):
        wrappers = gym.wrappers.vector
        envs = wrappers.RecordEpisodeStatistics(wrappers.ClipAction(envs))
        return wrappers.NormalizeReward(wrappers.NormalizeObservation(envs))

    stock_id, returns = "LunarLanderContinuous-v3", []
    actions = np.random.default_rng(0).normal(0, 1, (150, 3, 2)).astype(np.float32)
    with vector(stock_id, 3) as ours, synced(stock_id, 3) as theirs:
        ours, theirs = wrapped(ours), wrapped(theirs)
        assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
        for action in actions:
            mine, expected = ours.step(action), theirs.step(action)
            assert_equal(mine[:4], expected[:4])
            if "episode" in expected[4]:
                returns.append(expected[4]["episode"]["r"])
                assert_equal(mine[4]["episode"]["r"], returns[-1])
    assert returns


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        list,
        np.asfortranarray,
        lambda actions: actions.astype(np.float16),
        lambda actions: actions.astype(">f4"),
        lambda actions: (actions * 2).astype(np.int8),
        lambda actions: actions.astype(np.float64)[::-1],
    ],
)
def test_actions_of_any_type_and_layout_equal_gymnasiums(convert):
    rng = np.random.default_rng(0)
    with vector(WALKER, 3) as ours, synced(WALKER, 3) as theirs:
        assert_alike(ours, theirs, 15, lambda _: convert(rng.normal(0, 1, (3, 4)).astype("f")))


@pytest.mark.parametrize(
    ("stock_id", "actions", "message"),
    [
        (LANDER, np.array([0, 1, 4]), "env 2: the action must be a whole number from 0 to 3"),
        (LANDER, np.array([0, -1, 1], np.int8), "env 1"),
        (LANDER, [0, None, 1], "env 1"),
        (LANDER, np.array([0.0, 1.0, 2.0]), "env 0"),
        (LANDER, np.zeros((3, 1), int), "env 0"),
        (LANDER, np.zeros(4, int), "3 actions, one for each env, not 4"),
        (LANDER, 1, "an action for each env"),
        (WALKER, np.array([[0] * 4, [0, 0, np.nan, 0], [0] * 4], "f"), "env 1: .* must be finite"),
        (WALKER, [[0] * 4, [0] * 4, [0] * 3], r"env 2: .* shape \(4,\)"),
        (WALKER, np.zeros((4, 3)), "3 actions"),
    ],
)
def test_one_bad_action_names_its_env_and_touches_none(stock_id, actions, message):
    with vector(stock_id, 3) as envs:
        envs.reset(seed=0)
        before = envs.clone_state()
        with pytest.raises(InvalidAction, match=message):
            envs.step(actions)
        assert envs.clone_state() == before


@pytest.mark.parametrize(
    "arguments",
    [
        {"seed": [1, 2]},
        {"seed": [1, -2, 3]},
        {"seed": 1.5},
        {"options": {"reset_mask": np.ones(2, bool)}},
        {"options": {"reset_mask": [0, 1, 2]}},
        {"seed": 3, "options": {"physics": {"initial_random": [1, 2, np.nan]}}},
    ],
)
def test_a_bad_reset_touches_no_env(arguments):
    with vector(LANDER, 3) as envs:
        envs.reset(seed=0)
        before = envs.clone_state()
        with pytest.raises((ValueError, gym.error.Error), match=r"(?i)seed|reset_mask|initial"):
            envs.reset(**arguments)
        assert envs.clone_state() == before


@pytest.mark.parametrize(
    "arguments",
    [
        *({"num_envs": count} for count in (0, -1, 10**12, 65_537, 2.5, "8")),
        *({"num_threads": count} for count in (0, 10**6)),
        {"autoreset_mode": "never"},
        {"max_episode_steps": 0},
    ],
    ids=str,
)
def test_absurd_arguments_are_refused_before_storage_is_taken(arguments):
    before = stats_by_name()
    with pytest.raises(ValueError, match=f"{next(iter(arguments))} must be"):
        gym.make_vec(f"LeakFreeBatch/{LANDER}", **arguments)
    assert stats_by_name().get("batch storage") == before.get("batch storage")


def test_calls_out_of_order_say_what_is_needed():
    with vector(LANDER, 2, autoreset_mode="Disabled", max_episode_steps=1) as envs:
        for call in (
            lambda: envs.step([0, 0]),
            envs.clone_state,
            lambda: envs.reset(options={"reset_mask": np.array([False, True])}),
        ):
            with pytest.raises(ResetNeeded, match="env 0 has no episode"):
                call()
        envs.reset()
        envs.step([0, 0])
        with pytest.raises(ResetNeeded, match="env 0 has ended"):
            envs.step([0, 0])
    for call in (envs.reset, envs.render, envs.clone_state, lambda: envs.step([0, 0])):
        with pytest.raises(ClosedEnvironmentError):
            call()


def test_a_call_during_another_threads_step_is_refused():
    refusals = []

    class Interrupting:
        def __index__(self):
            for call in (envs.close, envs.reset, envs.clone_state, lambda: body.position.x):
                thread = threading.Thread(target=attempt, args=[call])
                thread.start()
                thread.join()
            return 2

    def attempt(call):
        try:
            call()
        except RuntimeError as error:
            refusals.append(str(error))

    with vector(LANDER, 2) as envs, vector(LANDER, 2) as undisturbed:
        assert_equal(envs.reset(seed=0), undisturbed.reset(seed=0))
        body = envs.get_attr("lander")[0]
        assert_equal(envs.step([0, Interrupting()]), undisturbed.step([0, 2]))
    assert refusals == ["another thread is in the middle of a call on this env"] * 4


def test_close_ends_the_threads_and_returns_the_storage():
    def native_threads():
        return {thread.id for thread in psutil.Process().threads()}

    before = native_threads()
    with vector(LANDER, 8, num_threads=4) as envs:
        envs.reset()
        started, lent = native_threads() - before, stats_by_name()["batch storage"].live
        assert len(started) == 3
    assert stats_by_name()["batch storage"].live == lent - 1
    # A joined thread may stay listed for a moment.
    assert any(not started & native_threads() for _ in range(10_000))


def test_callers_own_what_a_step_returns():
    with vector(LANDER, 2) as envs:
        kept = [envs.reset(seed=0), envs.step([2, 2])]
        copies = copy.deepcopy(kept)
        play(envs, np.ones((100, 2), int))
    assert_equal(kept, copies)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))]
)
def test_a_copy_of_a_vector_continues(duplicate):
    arguments = {"physics": {"main_engine_power": [9, 20]}, "max_episode_steps": 30}
    with vector(LANDER, 2, autoreset_mode="SameStep", **arguments) as envs:
        with closing(duplicate(envs)) as early:
            assert_equal(early.reset(seed=0), envs.reset(seed=0))
        actions = np.arange(100).reshape(50, 2) % 4
        play(envs, actions)
        with closing(duplicate(envs)) as late:
            assert_equal(play(late, actions), play(envs, actions))


def test_a_forked_child_carries_on_with_threads_of_its_own():
    printed = run_python("""
        import hashlib, os, warnings
        import gymnasium as gym, numpy as np

        warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
        envs, idle = (
            gym.make_vec("leakfree_envs:LeakFreeBatch/LunarLander-v3", 16, num_threads=3)
            for _ in range(2)
        )
        envs.reset(seed=0), idle.reset()
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        digest = hashlib.sha256()
        for step in range(150):
            digest.update(envs.step(np.full(16, step % 4))[0])
        envs.close(), idle.close()
        print(digest.hexdigest(), flush=True)
    """)
    child, parent = printed.split()
    assert child == parent


def test_the_batch_ids_need_neither_box2d_nor_a_window():
    loaded = run_python(
        f"""
        import sys, gymnasium as gym, leakfree_envs, pytest

        sys.modules["Box2D"] = None
        for env_id in {BATCH_IDS}:
            for make in (gym.make, gym.make_vec):
                env = make(env_id, render_mode="rgb_array")
                env.reset()
                env.step(env.action_space.sample())
                env.render()
                env.unwrapped.restore_state(env.unwrapped.clone_state())
                env.close()
        with pytest.raises(gym.error.DependencyNotInstalled, match="LeakFreeBatch/LunarLander-v3"):
            gym.make("LeakFreeLunarLander-v0")
        print(*sys.modules)
        """,
        env={"DISPLAY": None},
    ).split()
    assert not {"gymnasium.envs.box2d", "pyglet", "rich", "psutil"} & set(loaded)


def test_the_box2d_backed_ids_still_take_wrappers():
    wrappers = [gym.wrappers.TimeAwareObservation]
    with closing(gym.make_vec("LeakFreeLunarLander-v0", 2, wrappers=wrappers)) as envs:
        assert envs.reset()[0].shape == (2, 9)
