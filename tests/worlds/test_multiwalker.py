"""Multiwalker beside PettingZoo's own."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

from tests.support import run_python

stock = pytest.importorskip("pettingzoo.sisl.multiwalker_v10")
from pettingzoo.test import parallel_api_test, parallel_seed_test  # noqa: E402

from leakfree_envs.pettingzoo import multiwalker  # noqa: E402

ID = "LeakFreeBatch/Multiwalker-v10"
GO_ON = {"terminate_on_fall": False}
ARGUMENTS = {
    "defaults": {},
    "falls are removed": GO_ON | {"n_walkers": 5},
    "falls lie there": GO_ON | {"n_walkers": 4, "remove_on_fall": False, "shared_reward": False},
    "one walker": {"n_walkers": 1, "position_noise": 0, "angle_noise": 0.1, "terrain_length": 75},
    "many": GO_ON
    | {"n_walkers": 9, "forward_reward": 2.5, "fall_reward": -3, "shared_reward": 0.3},
    "truncated": {"max_cycles": 20, "terminate_reward": -7.0, "terrain_length": 40},
    "arrives": {"n_walkers": 2, "terrain_length": 20},
}


def assert_same(ours, theirs):
    for mine, other in zip(ours, theirs, strict=True):
        assert list(mine) == list(other)
        for agent in mine:
            found, wanted = np.asarray(mine[agent]), np.asarray(other[agent])
            assert found.dtype == wanted.dtype
            assert found.tobytes() == wanted.tobytes() or mine[agent] == other[agent] == {}


def play_beside_stock(arguments, steps, seed=0):
    """Gives how many episodes ended, and how many steps had only some of the walkers."""
    ours, theirs = multiwalker(**arguments), stock.parallel_env(**arguments)
    dice, endings, thinned = np.random.default_rng(seed), 0, 0
    assert_same(ours.reset(seed=seed), theirs.reset(seed=seed))
    for _ in range(steps):
        # The first walker flails and the others stand, so that one can fall alone.
        actions = {agent: dice.uniform(-1, 1, 4).astype(np.float32) for agent in ours.agents}
        for agent in list(actions)[1:] if endings % 2 == 0 else ():
            actions[agent] = np.array([0.02, 0.9, -0.02, 0.9], np.float32)
        assert_same(ours.step(actions), theirs.step(actions))
        assert ours.agents == theirs.agents
        if all(walker.hull is not None for walker in theirs.unwrapped.env.walkers):
            np.testing.assert_array_equal(ours.state(), theirs.state(), strict=True)
        thinned += 0 < len(ours.agents) < len(ours.possible_agents)
        if not ours.agents:
            endings += 1
            again = {"seed": endings} if endings % 3 == 0 else {}
            assert_same(ours.reset(**again), theirs.reset(**again))
    ours.close()
    return endings, thinned


@pytest.mark.parametrize("name", ARGUMENTS)
def test_episodes_equal_pettingzoos(name):
    endings, thinned = play_beside_stock(ARGUMENTS[name], steps=250)
    assert endings > 0 or thinned > 0
    assert (thinned > 0) == ("terminate_on_fall" in ARGUMENTS[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", ARGUMENTS)
def test_many_more_episodes_equal_pettingzoos(name):
    assert play_beside_stock(ARGUMENTS[name], steps=4000, seed=1)[0] > 5


def test_it_has_pettingzoos_agents_and_spaces():
    ours, theirs = multiwalker(n_walkers=4), stock.parallel_env(n_walkers=4)
    assert ours.possible_agents == theirs.possible_agents
    assert (ours.metadata, ours.state_space) == (theirs.metadata, theirs.state_space)
    for agent in ours.possible_agents:
        assert ours.observation_space(agent) == theirs.observation_space(agent)
        assert ours.action_space(agent) == theirs.action_space(agent)
    ours.close()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_it_passes_pettingzoos_own_tests():
    parallel_api_test(multiwalker(), num_cycles=200)
    parallel_api_test(multiwalker(**GO_ON), num_cycles=200)
    parallel_seed_test(multiwalker, num_cycles=100)


@pytest.mark.parametrize("name", ["defaults", "falls are removed", "falls lie there"])
def test_a_vector_plays_the_parallel_envs_episodes(name):
    count, arguments = 5, ARGUMENTS[name]
    envs, each = (
        gym.make_vec(ID, count, **arguments),
        [multiwalker(**arguments) for _ in range(count)],
    )
    envs.action_space.seed(0)
    envs.reset(seed=3)
    for i, env in enumerate(each):
        env.reset(seed=3 + i)
    endings = 0
    for _ in range(200):
        actions = envs.action_space.sample()
        observations, rewards, terminated, truncated, infos = envs.step(actions)
        for i, env in enumerate(each):
            rows = {agent: row for row, agent in enumerate(env.possible_agents)}
            if env.agents:
                seen, paid, out, _, _ = env.step({a: actions[i, rows[a]] for a in env.agents})
                assert rewards[i].tolist() == [paid.get(agent, 0) for agent in rows]
                assert infos["terminated"][i].tolist() == [out.get(agent, True) for agent in rows]
                assert (terminated[i] or truncated[i]) == (not env.agents)
            else:
                seen, endings = env.reset()[0], endings + 1
            for agent, observation in seen.items():
                np.testing.assert_array_equal(observations[i, rows[agent]], observation)
    assert endings > 0
    for env in (envs, *each):
        env.close()


def test_a_copy_goes_on_with_the_episode():
    env = multiwalker(**GO_ON)
    env.reset(seed=0)
    actions = dict.fromkeys(env.agents, (1, -1, 0.5, 0))
    for _ in range(10):
        env.step(actions)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    while env.agents:
        expected = env.step(actions)
        for each in copies:
            assert_same(each.step(actions), expected)
    for each in (env, *copies):
        each.close()


@pytest.mark.parametrize("action", [None, [0, 0, 0], [0, 0, 0, np.nan], "walk"])
def test_a_bad_action_names_its_walker_and_changes_nothing(action):
    env = multiwalker(n_walkers=2)
    env.reset(seed=0)
    before = env.state()
    with pytest.raises(ValueError, match="walker_1"):
        env.step({"walker_0": np.ones(4)} | ({} if action is None else {"walker_1": action}))
    np.testing.assert_array_equal(env.state(), before)
    env.close()


def test_the_vector_needs_neither_pettingzoo_nor_box2d():
    program = f"""
        import sys
        sys.modules.update(pettingzoo=None, Box2D=None, pygame=None)
        import gymnasium as gym, leakfree_envs
        envs = gym.make_vec("{ID}", 2, render_mode="rgb_array")
        envs.reset(seed=0)
        observations, rewards, *_ = envs.step(envs.action_space.sample())
        print(observations.shape, rewards.shape, envs.render()[0].shape)
    """
    assert run_python(program).strip() == "(2, 3, 31) (2, 3) (400, 600, 3)"
