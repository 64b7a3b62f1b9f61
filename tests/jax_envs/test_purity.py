"""A step depends on its arguments alone, under any transformation and whatever ran before."""

import pickle
import threading

import numpy as np
import pytest

from tests.envs.vectors import assert_equal
from tests.jax_envs.support import (
    CAR,
    CONTINUOUS,
    HARDCORE,
    LANDER,
    WALKER,
    actions_for,
    jax,
    keys,
    make,
    scan,
    start,
    step_all,
)
from tests.support import run_python

pytestmark = pytest.mark.jax

STACKED = {"grayscale": True, "observation_size": (24, 24), "frame_stack": 3, "frame_skip": 3}


def leaves(tree):
    return [np.asarray(leaf) for leaf in jax.tree.leaves(tree)]


@pytest.mark.parametrize(
    ("stock_id", "arguments", "count", "steps"),
    [
        (LANDER, {"enable_wind": True, "max_episode_steps": 150}, 24, 200),
        (HARDCORE, {"max_episode_steps": 120}, 12, 200),
        (CAR, {"domain_randomize": True, "max_episode_steps": 70}, 2, 90),
        (CAR, {"max_episode_steps": 50, **STACKED}, 2, 70),
    ],
)
def test_every_old_state_steps_as_it_did_in_any_order(stock_id, arguments, count, steps):
    env, _ = make(stock_id, **arguments)
    step, actions = jax.jit(lambda *given: step_all(env, *given)), actions_for(env, steps, count)
    states, visited, results = start(env, range(count))[1], [], []
    for row in actions:
        visited.append(states)
        results.append(step(states, row))
        states = results[-1][1]

    def flat(trees):
        return jax.tree.map(lambda *each: np.concatenate(each), *trees)

    visited, results, actions = flat(visited), flat(results), np.concatenate(actions)
    rng = np.random.default_rng(0)
    for chosen in rng.permutation(len(actions)).reshape(-1, count):
        if rng.random() < 0.1:
            env._kind.empty_cache()
        given, expected = jax.tree.map(lambda rows: rows[chosen], ((visited, actions), results))  # noqa: B023
        assert_equal(leaves(step(*given)), leaves(expected))


def test_a_lander_comes_to_rest_from_states_that_were_each_loaded_anew():
    from tests.envs.drivers import land

    env, _ = make(LANDER)
    observation, state = env.reset(jax.random.key(0))
    done = False
    while not done:
        action = land(np.asarray(observation), False)
        kept = env.step(None, state, action)
        observation, state, reward, done, _ = again = env.step(None, state, action)
        assert_equal(leaves(kept), leaves(again))
    assert reward == 100


def test_a_reset_keeps_nothing_of_an_earlier_episode():
    env, params = make(LANDER)
    env._kind.empty_cache()
    first = env.reset(jax.random.key(0))
    windy = params.replace(physics={"enable_wind": True, "leg_down": 25})
    env.step(None, env.reset(jax.random.key(1), windy)[1], 2, windy)
    assert_equal(leaves(env.reset(jax.random.key(0))), leaves(first))


def test_nested_maps_are_one_call_and_equal_single_steps():
    env, params = make(CONTINUOUS)
    powers, actions = np.float32([5, 13, 26]), actions_for(env, 1, 4)[0]

    def trial(key, power, action):
        own = params.replace(physics={"main_engine_power": power})
        return env.step(key, env.reset(key, own)[1], action, own)

    mapped = jax.vmap(jax.vmap(jax.vmap(trial, (None, None, 0)), (None, 0, None)), (0, None, None))
    program = jax.jit(mapped).lower(keys([0, 1]), powers, actions).compile()
    assert program.as_text().count('custom_call_target="leakfree_envs_step') == 1
    assert " while(" not in program.as_text()
    together = program(keys([0, 1]), powers, actions)
    for index in np.ndindex(2, 3, 4):
        alone = trial(keys([0, 1])[index[0]], powers[index[1]], actions[index[2]])
        assert_equal([leaf[index] for leaf in leaves(together)], leaves(alone))


def test_an_empty_map_gives_empty_arrays():
    env, _ = make(LANDER)
    observations, states = jax.vmap(env.reset)(np.zeros((0, 2), np.uint32))
    assert step_all(env, states, np.zeros(0, int))[0].shape == observations.shape == (0, 8)


def test_gradients_stop_at_the_env():
    env, _ = make(CONTINUOUS)
    _, state = env.reset(jax.random.key(0))
    slope = jax.grad(lambda action: (env.step(None, state, action)[2] * action).sum())
    action = np.float32([0.7, 0])
    assert slope(action).tolist() == [env.step(None, state, action)[2]] * 2


def test_threads_may_step_at_once():
    env, _ = make(WALKER)
    actions, states = actions_for(env, 100, 8), start(env, range(8))[1]
    play = jax.jit(lambda: jax.lax.scan(lambda s, a: step_all(env, s, a)[1:3], states, actions))
    expected, found = leaves(play()), []

    def work():
        for _ in range(3):
            found.append(leaves(play()))
            env._kind.empty_cache()

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_equal(found, [expected] * 9)


def test_a_pickle_goes_on_in_another_process_and_over_several_devices(tmp_path):
    env, params = make(HARDCORE, physics={"friction": 1 / 3}, separate_truncation=False)
    actions = actions_for(env, 60, 2)
    states, _ = scan(env, start(env, [0, 1])[1], actions[:30])
    (tmp_path / "saved").write_bytes(pickle.dumps((env, params, states, actions[30:])))
    printed = run_python(
        f"""
        import jax, pickle, numpy as np
        env, params, states, actions = pickle.load(open({str(tmp_path / "saved")!r}, "rb"))
        def play(state, own):
            return jax.lax.scan(lambda s, a: env.step(None, s, a, params)[1:3], state, own)[1]
        print(np.asarray(jax.pmap(play, in_axes=(0, 1))(states, actions)).T.tolist())
        """,
        env={"XLA_FLAGS": "--xla_force_host_platform_device_count=2"},
    )
    assert printed == f"{scan(env, states, actions[30:])[1][1].tolist()}\n"
