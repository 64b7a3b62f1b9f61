"""What all our Box2D envs promise."""

import copy
import gc
import inspect
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import InvalidAction, ResetNeeded

from leakfree_envs.registration import STOCK_TWINS
from tests.envs.twins import assert_same, motion, twins
from tests.support import run_python

ALL_IDS = [*STOCK_TWINS.values(), *(f"LeakFreeBatch/{stock_id}" for stock_id in STOCK_TWINS)]
every_env = pytest.mark.parametrize("env_id", ALL_IDS)


def hull(env):
    env = env.unwrapped
    return env.car.hull if hasattr(env, "car") else getattr(env, "lander", None) or env.hull


def episode(env, seed, steps=120, between=lambda: None):
    env.action_space.seed(seed)
    results = [env.reset(seed=seed)[0].tobytes()]
    for _ in range(steps):
        between()
        observation, *outcome = env.step(env.action_space.sample())
        results.append((observation.tobytes(), outcome))
    return results


@pytest.mark.parametrize("stock_id", STOCK_TWINS)
def test_the_interface_is_stocks(stock_id):
    def interface(env):
        arguments = inspect.signature(type(env.unwrapped)).parameters.values()
        return (
            [(each.name, each.default) for each in arguments if each.kind != each.KEYWORD_ONLY],
            (env.observation_space, env.action_space, env.metadata),
            (env.spec.max_episode_steps, env.spec.reward_threshold, env.spec.kwargs),
        )

    with twins(stock_id) as (ours, stock):
        assert interface(ours) == interface(stock)


def test_check_env_passes_in_every_render_mode(display):
    printed = run_python(
        """
        import gymnasium as gym, leakfree_envs
        from gymnasium.utils.env_checker import check_env

        for env_id in leakfree_envs.registration.STOCK_TWINS.values():
            check_env(gym.make(env_id).unwrapped)
            print(env_id)
        """,
        env={"DISPLAY": display},
    )
    assert printed.split() == list(STOCK_TWINS.values())


@every_env
def test_an_episode_depends_on_nothing_but_its_seed_and_actions(env_id):
    with gym.make(env_id) as fresh, gym.make(env_id, render_mode="rgb_array") as busy:
        expected = episode(fresh, 1)
        episode(busy, 2)

        def distract():
            busy.render()
            fresh.step(fresh.action_space.sample())

        assert episode(busy, 1, between=distract) == expected
        busy.close()
        assert episode(busy, 1) == expected


@every_env
def test_callers_own_their_observations_and_frames(env_id):
    with gym.make(env_id, render_mode="rgb_array") as env:
        kept = [env.reset(seed=0)[0], env.render()]
        copies = copy.deepcopy(kept)
        episode(env, 1, steps=3, between=env.render)
    for array, twin in zip(kept, copies, strict=True):
        assert array.flags.writeable
        assert array.flags.c_contiguous
        np.testing.assert_array_equal(array, twin)


@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [(env_id, {}) for env_id in ALL_IDS] + [("LeakFreeCarRacing-v0", {"continuous": False})],
)
def test_a_bad_action_is_refused_and_leaves_the_episode_intact(env_id, arguments):
    if "Lander" in env_id:
        arguments = {"enable_wind": True}
    with gym.make(env_id, **arguments) as env:
        if isinstance(env.action_space, gym.spaces.Box):
            good = np.zeros(env.action_space.shape)
            bad = [good + np.nan, good - np.inf, good[1:], good[None], 0.5, [[1], [1, 2]], "go"]
        else:
            bad = [-1, env.action_space.n, 1.5, np.nan, [1], np.array([1, 2]), "1"]

        def misbehave():
            for action in bad:
                with pytest.raises(InvalidAction, match="the action must"):
                    env.unwrapped.step(action)

        assert episode(env, 0, 10, between=misbehave) == episode(env, 0, 10)


@every_env
def test_lists_and_plain_numbers_are_actions(env_id):
    with gym.make(env_id) as env, gym.make(env_id) as twin:
        env.reset(seed=0)
        twin.reset(seed=0)
        shape = env.action_space.shape
        action = np.full(shape, 0.7) if shape else np.array(2)
        assert_same(env.step(action.tolist()), twin.step(action))


@every_env
def test_step_and_render_need_an_episode(env_id):
    env = gym.make(env_id, render_mode="rgb_array").unwrapped
    for state in ("has no episode", "was closed"):
        for call in (env.render, lambda: env.step(env.action_space.sample())):
            with pytest.raises(ResetNeeded, match=state):
                call()
        env.reset()
        env.close()
        env.close()


@every_env
@pytest.mark.parametrize("ending", ["reset", "close", "drop"])
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_view_kept_past_its_episode_raises(env_id, ending):
    env = gym.make(env_id)
    env.reset(seed=0)
    view = hull(env)
    position, copied, x = view.position, view.position.copy(), view.position.x
    env.step(env.action_space.sample())
    assert len(motion(view)) == 6
    if ending != "drop":
        getattr(env, ending)()
    del env
    gc.collect()
    assert copied.x == x
    with pytest.raises(ReferenceError, match=r"take its copy\(\)"):
        tuple(position)
    with pytest.raises(ReferenceError, match="episode that is over"):
        motion(view)


@every_env
def test_what_the_episode_would_not_follow_cannot_be_assigned(env_id):
    with gym.make(env_id).unwrapped as core:
        core.reset(seed=0)
        views = ("lander", "legs", "hull", "joints", "car", "track", "world")
        for name in [name for name in views if hasattr(core, name)]:
            before = getattr(core, name)
            with pytest.raises(AttributeError, match=f"{name} cannot be assigned"):
                setattr(core, name, None)
            assert getattr(core, name) is before


@pytest.mark.parametrize("env_id", ["LeakFreeCarRacing-v0", "LeakFreeBatch/CarRacing-v3"])
def test_a_wheels_tiles_are_those_of_the_road(env_id):
    def pairs(env):
        return [[tile.idx for tile in env.road if tile in wheel.tiles] for wheel in env.car.wheels]

    with gym.make("CarRacing-v3").unwrapped as stock, gym.make(env_id).unwrapped as ours:
        stock.reset(seed=0)
        ours.reset(seed=0)
        assert pairs(ours) == pairs(stock) != [[]] * 4
        of_the_last_episode = ours.road[0]
        ours.reset(seed=0)
        assert of_the_last_episode != ours.road[0]


@every_env
def test_a_pickled_env_has_the_same_arguments(env_id):
    with gym.make(env_id, render_mode="rgb_array") as env:
        expected = episode(env, 0, steps=10)
        for clone in (pickle.loads(pickle.dumps(env)), copy.deepcopy(env)):
            gc.collect()
            with clone:
                assert episode(clone, 0, steps=10) == expected
                assert clone.render().shape == (400, 600, 3)


@every_env
@pytest.mark.filterwarnings("ignore:.*not in the possible render_modes")
def test_render_modes_are_checked(env_id):
    with pytest.raises(ValueError, match="render_mode must be"):
        gym.make(env_id, render_mode="ascii")
    with gym.make(env_id) as env, pytest.warns(UserWarning, match="without a render_mode"):
        assert env.unwrapped.render() is None


@pytest.mark.slow
def test_vector_envs_agree_in_any_kind_of_worker():
    printed = run_python("""
        import gymnasium as gym, hashlib

        ways = [("sync", {}), ("async", {"context": "fork"}), ("async", {"context": "spawn"})]
        for name in ("CarRacing", "BipedalWalker"):
            for mode, options in ways:
                envs = gym.make_vec(f"leakfree_envs:LeakFree{name}-v0", 2, mode, options)
                envs.action_space.seed(0)
                digest = hashlib.sha256(envs.reset(seed=0)[0])
                for _ in range(80):
                    digest.update(envs.step(envs.action_space.sample())[0])
                envs.close()
                print(name, digest.hexdigest())
    """)
    lines = printed.splitlines()
    assert (len(lines), len(set(lines))) == (6, 2)


def test_our_envs_load_neither_stock_nor_a_window_nor_the_tools():
    loaded = run_python(
        """
        import sys, gymnasium as gym, leakfree_envs
        assert "Box2D" not in sys.modules
        for env_id in leakfree_envs.registration.STOCK_TWINS.values():
            with gym.make(env_id, render_mode="rgb_array") as env:
                env.reset()
                env.render()
        print(*sys.modules)
        """,
        env={"DISPLAY": None},
    ).split()
    assert "Box2D" in loaded
    assert not {"gymnasium.envs.box2d", "pyglet", "rich", "psutil", "panda3d"} & set(loaded)
